"""Environments from robots' files."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import rlhp
from rlhp.core.errors import RunError, UsageError
from rlhp.envs.batch import Past
from rlhp.envs.gym_batch import GymBatch
from rlhp.envs.make import make_batch, make_env
from rlhp.envs.metrics import with_scene
from rlhp.envs.robot.batch import RobotBatch
from rlhp.video import mp4
from tests.support.parts import spec_of
from tests.support.robots import ARM, TETRAHEDRON, crane_urdf, mjcf, table_urdf
from tests.support.runs import here, summary

ANT = Path(gym.__file__).parent / "envs/mujoco/assets/ant.xml"
ROD = """<body name="rod" pos="0 0 1"><joint name="pivot" axis="0 1 0" {}/>
    <geom size=".02" fromto="0 0 0 .3 0 0" type="capsule"/></body>"""


def saved(folder, text, name="robot.xml"):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def held(spec, action, steps=40):
    """The signals after that long."""
    with closing(make_env(spec)) as env:
        env.reset(seed=0)
        return [env.step(np.float32(action))[4] for _ in range(steps)][-1]["mujoco_scene"]


def test_a_bare_model_gets_servos_that_hold_it_anywhere_within_its_limits():
    spec = spec_of(str(ARM))
    assert (spec.robot, spec.fps, spec.max_episode_steps) == ((False, "3 motors, a floor, a light"), 20, 200)
    for action, degrees in ([0, 0, 0], [0, 0, 0]), ([1, 1, -1], [90, 120, -60]), ([-0.5, 0.5, 1], [-20, 60, 60]):
        signals = held(spec, action)
        assert np.degrees([signals[name] for name in ("shoulder", "elbow", "wrist")]) == pytest.approx(degrees, abs=7)
    level = held(spec, [0, 0, 0])
    assert [level["hand_x"], level["hand_tip_x"], level["hand_z"]] == pytest.approx([0.44, 0.54, 0.45], abs=0.06)


def test_it_starts_from_its_keyframe_and_no_action_holds_that(tmp_path):
    more = """<actuator><position joint="pivot" kp="50" kv="2"/></actuator>
        <keyframe><key name="odd" qpos="-1"/><key name="home" qpos="0.7" ctrl="0.7"/></keyframe>"""
    spec = spec_of(str(saved(tmp_path, mjcf(ROD.format('range="-90 90" armature=".05"'), more))))
    with closing(make_env(spec)) as env:
        starts = [env.reset(seed=seed)[0][0] for seed in range(5)]
    assert starts == pytest.approx([0.7] * 5, abs=0.1) and len({*starts}) == 5
    assert [held(spec, [action])["pivot"] for action in (0, -1)] == pytest.approx([0.7, -np.pi / 2], abs=0.05)


def test_a_urdf_with_legs_stands_free_on_a_floor_unless_it_is_said_to_be_fixed(tmp_path):
    path = str(saved(tmp_path, table_urdf(), "table.urdf"))
    spec = spec_of(path)
    signals = held(spec, [0] * 4)
    assert spec.robot.travels and signals["top_upright"] > 0.99 and not signals["top_contact"]
    assert signals["front_left_leg_contact"] == 1 and signals["front_left_leg_tip_x"] == pytest.approx(0.2, abs=0.1)
    assert {"front_left_hip", "front_left_hip_speed", "top_z", "top_forward_speed"} <= {*spec.names.observations}
    assert "front_left_leg_x" in spec.scene  # it drifts as the body travels, so a policy does not see it
    assert not spec_of(path, {"base": "fixed"}).robot.travels


@pytest.mark.parametrize("mesh", ["package://crane/meshes/boom.obj", "../meshes/boom.obj", "/home/me/meshes/boom.obj"])
def test_a_urdfs_meshes_are_found_in_its_package(tmp_path, mesh):
    saved(tmp_path, TETRAHEDRON, "crane/meshes/boom.obj")
    spec = spec_of(str(saved(tmp_path, crane_urdf(mesh), "crane/urdf/crane.urdf")))
    assert not spec.robot.travels and held(spec, [0])["boom_tip_x"] > 0.1


@pytest.mark.parametrize(
    ("name", "text", "says"),
    [
        ("a.xml", "<mujoco>\n<worldbody>\n<bdy/></worldbody></mujoco>", r"(?s)cannot read .*a\.xml.*bdy.*line 3"),
        ("a.xml", "<html/>", "must begin with <mujoco> or <robot>"),
        ("a.xml", "", "cannot read"),
        ("a.xml", mjcf("", '<include file="legs.xml"/>'), r"legs\.xml.*Put that file"),
        ("a.xml", mjcf('<geom size="1"/>'), "no joint that a motor could move"),
        ("a.xml", mjcf("<body><joint/></body>"), "Give that body a shape or an inertia"),
        ("a.urdf", crane_urdf("package://crane/meshes/gone.stl"), r"mesh .*gone\.stl, which is missing\. Put it at"),
        ("a.urdf", crane_urdf("boom.dae"), "reads only STL and OBJ"),
        ("a.urdf", '<robot><xacro:include filename="b"/></robot>', "Expand them first"),
    ],
)
def test_a_broken_file_is_named_with_its_mend(tmp_path, name, text, says):
    with pytest.raises(UsageError, match=says):
        spec_of(str(saved(tmp_path, text, name)))


def test_a_missing_file_and_wrong_options_are_named(tmp_path):
    with pytest.raises(UsageError, match=r"There is no file .*none\.urdf"):
        spec_of(str(tmp_path / "none.urdf"))
    for options, says in ({"g": 1}, "takes base"), ({"timestep": 0}, "above 0"), ({"base": True}, '"fixed" or "free"'):
        with pytest.raises(UsageError, match=says):
            spec_of(str(ARM), options)


def test_an_unstable_model_is_refused_with_a_timestep_that_works(tmp_path):
    more = '<option timestep=".01"/><actuator><position joint="pivot" kp="2000"/></actuator>'
    path = str(saved(tmp_path, mjcf(ROD.format('damping=".5"'), more)))
    with pytest.raises(UsageError, match=r"unstable .* the joint pivot\. It is stable with") as refusal:
        spec_of(path)
    spec = spec_of(path, json.loads(str(refusal.value).split("'")[1]))
    assert abs(held(spec, [0.2])["pivot"]) < 2

    spec.recipe.kwargs["timestep"] = 0.01  # as if it became unstable only once the agent had learned
    with closing(make_batch(spec, 4, 0)) as envs, pytest.raises(RunError, match="episodes blew up"):
        envs.reset(range(4))
        for _ in range(200):
            assert np.abs(envs.step(np.ones((4, 1))).outcomes).max() < 1e5


@pytest.mark.parametrize("threads", [1, 3])
def test_the_native_batch_gives_the_steps_of_single_environments_and_resumes(threads):
    spec = with_scene(spec_of(str(ANT), {"max_episode_steps": 7}, metric=("torso_z", "aux_1_x")))
    native, single = make_batch(spec, 3, 0, threads=threads), GymBatch(spec, 3, None, 0, False)
    assert isinstance(native, RobotBatch) and np.array_equal(native.reset([4, 5, 6]), single.reset([4, 5, 6]))
    for actions in (taken := np.random.default_rng(0).uniform(-1, 1, (17, 3, 8)).astype(np.float32)):
        ours, theirs = native.step(actions), single.step(actions)
        for name in ("outcomes", "observations", "truncated", "terminated"):
            assert np.allclose(getattr(ours, name), getattr(theirs, name), atol=1e-6)
        assert native.episode_seeds == single.episode_seeds and len(ours.named) == len(ours.metrics) == 3
        assert [*ours.named, *ours.metrics] == [*map(pytest.approx, [*theirs.named, *theirs.metrics])]
    pasts = [Past(seed, 2, taken[14:, i]) for i, seed in enumerate([4, 5, 6])]
    assert np.array_equal(make_batch(spec, 3, 0).resume(pasts), ours.observations)


def test_a_run_reopens_after_its_files_have_gone_and_takes_another_camera(tmp_path, monkeypatch):
    saved(tmp_path, TETRAHEDRON, "files/parts/hook.obj")
    saved(tmp_path, '<mujoco><asset><mesh file="hook.obj"/></asset></mujoco>', "files/shared/assets.xml")
    body = """<body name="hook" pos="0 0 .5"><joint name="tilt" range="-60 60" axis="0 1 0"/>
        <geom type="mesh" mesh="hook"/></body>"""
    saved(tmp_path, mjcf(body, '<compiler meshdir="parts"/><include file="shared/assets.xml"/>'), "files/hook.xml")
    monkeypatch.chdir(tmp_path)
    small = {"test_mode": True, "lockstep": True, "eval_episodes": 1, "env_kwargs": {"max_episode_steps": 40}}
    (terms := tmp_path / "terms.toml").write_text('[[term]]\nformula = "hook_tip_z"\nweight = 1')
    run = rlhp.train(Path("files/hook.xml"), terms=terms, n_prefs=0, teacher="oracle", **small)
    assert run.path.name.startswith("hook_")
    shutil.rmtree("files")

    before, steps = mp4.decode((run.path / "policy.mp4").read_bytes()), run.summary["steps"]
    here("resume", run.path, "--camera", "-20,-80", "--million_timesteps", 2 * steps / 1e6)
    after = mp4.decode((run.path / "policy.mp4").read_bytes())
    assert summary(run.path)["steps"] > steps and np.abs(before[0].astype(int) - after[0]).mean() > 5
    assert rlhp.load(run.path).make_env().reset(seed=0)[0].shape == run.make_env().observation_space.shape
    again = spec_of(str(run.path / "robot.zip"))
    assert again.names == rlhp.load(run.path)._stored.spec.names


@pytest.mark.parametrize(("name", "encoding"), [("a.xml", "utf-16"), ("a.XML", "utf-8-sig"), ("a.mjcf", "cp1252")])
def test_a_file_is_read_however_it_was_saved(tmp_path, name, encoding):
    saved(tmp_path, mjcf(ROD.format('range="-90 90"')), "parts/rod.xml")
    text = '<!-- Its <robot> turns 90°. -->\r\n<mujoco><include file="parts/rod.xml"/></mujoco>'
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert held(spec_of(str(tmp_path / name)), [0.5])["pivot"] == pytest.approx(np.pi / 4, abs=0.1)


@pytest.mark.parametrize(("joint", "place", "base"), [("", "", "free"), ("<freejoint/>", "0 0 2 1 0 0 0", "fixed")])
def test_a_keyframe_outlasts_a_change_of_base(tmp_path, joint, place, base):
    body = f'<body name="box" pos="0 0 2">{joint}<geom size=".1"/>{ROD.format("")}</body>'
    path = saved(tmp_path, mjcf(body, f'<keyframe><key qpos="{place} 0.7"/></keyframe>'))
    spec = spec_of(str(path), {"base": base})
    with closing(make_env(spec)) as env:
        first = dict(zip(spec.names.observations, env.reset(seed=0)[0], strict=True))
    assert spec.robot.travels == (base == "free")
    assert [first["pivot"], first["rod_z"]] == pytest.approx([0.7, 3], abs=0.11)


def test_a_base_that_has_a_joint_cannot_be_set_free(tmp_path):
    with pytest.raises(UsageError, match="cannot have a free base"):
        spec_of(str(saved(tmp_path, mjcf(ROD.format("")))), {"base": "free"})


def test_what_lies_beside_a_robot_is_not_taken_for_it_and_stays_where_its_keyframe_has_it(tmp_path):
    ball = '<body name="ball" pos="2 0 0"><freejoint/><geom size=".1"/></body>'
    target = '<body name="target" mocap="true"><geom size=".05"/></body>'
    key = '<keyframe><key mpos="0 2 3"/></keyframe>'
    spec = spec_of(str(saved(tmp_path, mjcf(ball + ROD.format("") + target, key))))
    assert not spec.robot.travels and held(spec, [0], 2)["target_z"] == 3
    cloth = """<flexcomp name="cloth" type="grid" count="2 2 1" spacing=".1 .1 .1" dim="2" pos="1 0 1">
        <edge equality="true"/></flexcomp>"""
    assert spec_of(str(saved(tmp_path, mjcf(ROD.format("") + cloth)))).action_size == 1


def test_attached_models_bring_their_own_meshes(tmp_path):
    hook = mjcf(
        '<body name="hook"><joint/><geom type="mesh" mesh="hook"/></body>', '<asset><mesh file="hook.obj"/></asset>'
    )
    for name, mesh in ("small", TETRAHEDRON), ("large", TETRAHEDRON.replace(".2", ".8")):
        saved(tmp_path, hook, f"{name}/hook.xml")
        saved(tmp_path, mesh, f"{name}/hook.obj")
    models = "".join(f'<model name="{name}" file="{name}/hook.xml"/>' for name in ("small", "large"))
    both = "".join(
        f'<body pos="0 {y} 1"><attach model="{name}" body="hook" prefix="{name}_"/></body>'
        for y, name in enumerate(("small", "large"))
    )
    with closing(make_env(spec_of(str(saved(tmp_path, mjcf(both, f"<asset>{models}</asset>")))))) as env:
        small, large = (env.unwrapped.model.body(f"{name}_hook").mass for name in ("small", "large"))
    assert large == pytest.approx(4 * small)
