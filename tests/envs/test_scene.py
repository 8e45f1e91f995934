"""A MuJoCo scene's signals, and the camera that frames it."""

import json
import runpy
from contextlib import closing

import gymnasium as gym
import mujoco
import numpy as np
import pytest

import rlhp
from examples.teach_from_videos import Client
from rlhp.core.errors import UsageError
from rlhp.envs.make import make_env
from rlhp.envs.mujoco import bodies
from rlhp.envs.mujoco.framing import Framing
from rlhp.envs.mujoco.physics import Physics
from rlhp.envs.mujoco.scene import Scene
from tests.envs.test_robots import ANT
from tests.support.parts import spec_of
from tests.support.robots import ARM, OWN_ARM, mjcf
from tests.support.runs import here
from tests.support.runs import rlhp as command

BIRD = """<geom type="plane" size="1 1 1"/><body name="Bird" pos="0 0 1"><freejoint/><geom size=".1"/>
    <body name="wing" pos="0 .2 0"><joint name="if" axis="1 0 0"/>
    <geom type="box" size=".05 .2 .01" pos="0 .2 0"/></body></body>"""


def read(model, qpos, qvel):
    data = mujoco.MjData(model)
    data.qpos, data.qvel = qpos, qvel
    mujoco.mj_forward(model, data)
    return dict(zip((scene := Scene(model)).names, scene.read(Physics(model, data)), strict=True))


def test_a_free_bodys_signals_are_those_worked_out_on_paper():
    model, half = mujoco.MjModel.from_xml_string(mjcf(BIRD)), np.sqrt(0.5)
    facing_y = read(model, [3, 4, 1, half, 0, 0, half, 0], [1, 2, 0, 0, 0, 5, 0])
    expected = {"bird_x": 3, "bird_forward_speed": 2, "bird_leftward_speed": -1, "bird_turn_speed": 5}
    expected |= {"bird_heading_sin": 1, "bird_upright": 1, "bird_contact": 0, "wing_x": 2.8, "wing_tip_x": 2.4}
    expected |= {
        "wing_tip_y_speed": 2 - 5 * 0.6,
        "wing_tip_x_speed": 1,
        "bird_origin_ahead": -4,
        "bird_origin_leftward": 3,
        "part_if": 0,
    }
    assert {name: facing_y[name] for name in expected} == pytest.approx(expected, abs=1e-9)
    nose_up = read(model, [0, 0, 0.09, np.cos(0.3), 0, -np.sin(0.3), 0, 0.5], [0, 0, 0, 0, -2, 0, 7])
    expected = {"bird_pitch": np.sin(0.6), "bird_upright": np.cos(0.6), "bird_pitch_speed": 2, "bird_contact": 1}
    expected |= {"wing_contact": 0, "part_if": 0.5, "if_speed": 7}
    assert {name: nose_up[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_a_robots_sensors_agree_with_reading_its_data():
    with closing(make_env(spec_of(str(ANT)))) as env:
        observation, physics = env.reset(seed=3)[0], Physics.of(env)
        scene = Scene(physics.model)
        assert observation == pytest.approx(scene.read(physics)[scene.observed], abs=1e-6)


@pytest.mark.parametrize(
    ("env", "names"),
    [
        (OWN_ARM, "elbow elbow_speed hand_z hand_tip_x hand_tip_z_speed hand_upright hand_contact"),
        ("Hopper-v5", "leg_joint torso_x torso_upright foot_contact"),
        ("dm_control/walker-walk-v0", "right_knee torso_z torso_upright left_foot_contact"),
    ],
)
def test_any_scenes_signals_are_listed_and_offered_to_a_model(env, names):
    listed = {one["name"]: one for one in json.loads(command("check", env, "--json").splitlines()[-1])["signals"]}
    prompt = here("suggest", env, "--instructions", "Jump.")
    for name in names.split():
        assert f"  {name}: " in prompt or name.endswith("_speed")
        assert listed[name]["low"] < listed[name]["high"] or name == "hand_contact"


def test_the_library_finds_a_signal_that_is_not_observed_and_exports_read_it_from_the_wrapper(tmp_path):
    settings = {"teacher": "oracle", "n_prefs": 60, "million_timesteps": 0.02, "lockstep": True, "video": False}
    run = rlhp.train(OWN_ARM, scene_signals=True, no_memory=True, eval_episodes=4, log_dir=tmp_path / "run", **settings)
    assert "hand_z" in json.loads(here("explain", run.path, "--json"))["terms"][0]["formula"]
    assert run.summary["true_return"] > 60 * 0.7  # its shoulder is at 0.45

    here("export_reward", run.path, tmp_path / "paid.py")
    exported, env = runpy.run_path(str(tmp_path / "paid.py"))["Reward"](), rlhp.SceneSignals(gym.make(OWN_ARM))
    before, action = env.reset(seed=0)[0], np.float32([1, 0, 0])
    after, *_, info = env.step(action)
    expected = run.reward([before], [action], [after], info=[info])[0]  # in float32, and the terms all but cancel
    assert exported(before, action, after, info) == pytest.approx(expected, abs=1e-5)
    bare = rlhp.LearnedReward(gym.make(OWN_ARM), run)
    bare.reset(seed=0)
    with pytest.raises(UsageError, match=r"Wrap each environment in rlhp\.SceneSignals"):
        bare.step(action)


def test_a_reward_that_names_none_of_the_recorded_scene_needs_none(tmp_path):
    (terms := tmp_path / "terms.toml").write_text('[[term]]\nformula = "obs[0]"\nweight = 1')
    settings = {"n_prefs": 0, "test_mode": True, "lockstep": True, "video": False, "only_terms": True}
    run = rlhp.train(OWN_ARM, terms=terms, scene_signals=True, teacher="oracle", log_dir=tmp_path / "run", **settings)
    assert json.loads((run.path / "run.json").read_text())["info_keys"]
    low, high = run.reward(np.zeros((2, 6)), np.zeros((2, 3)), [np.zeros(6), np.full(6, 0.2)])
    assert low < high
    with closing(rlhp.LearnedReward(gym.make(OWN_ARM), run)) as env:
        env.reset(seed=0)
        assert np.isfinite(env.step(np.zeros(3))[1])


class InDegrees(gym.ObservationWrapper):
    """It gives an `info` of its own, too."""

    observation_names = ("shoulder", "b", "c", "d", "e", "f")

    def observation(self, observation):
        return np.degrees(observation)

    def step(self, action):
        return *super().step(action)[:4], {}


def test_a_pose_reads_the_joint_itself_where_an_observation_of_its_name_is_in_other_units(start, tmp_path):
    run = start("train", OWN_ARM, "--wrapper", f"{__name__}:InDegrees", "--ui", "web", "--log_dir", tmp_path / "run")
    client = Client(run.link)
    assert next(client.queries("a script"))
    status, body = client.send("POST", "/api/poses", {"poses": [{"shoulder": 1}]})
    assert status == 201 and "(shoulder_in_scene - 1)" in body.decode()


def test_explain_copes_with_a_reward_that_reads_only_the_scene(tmp_path):
    (terms := tmp_path / "terms.toml").write_text('[[term]]\nformula = "hand_upright"\nweight = 1')
    settings = {"n_prefs": 0, "test_mode": True, "lockstep": True, "video": False, "only_terms": True}
    run = rlhp.train(ARM, terms=terms, teacher="oracle", log_dir=tmp_path / "run", **settings)
    assert "hand_upright" in here("explain", run.path) and (run.path / "explanation.png").exists()


@pytest.mark.parametrize("path", [ARM, ANT, ANT.with_name("hopper.xml"), ANT.with_name("pusher_v5.xml")])
@pytest.mark.parametrize("angles", [None, (200, -70)])
def test_the_whole_body_stays_in_view_in_extreme_poses_and_is_not_tiny(path, angles):
    model = mujoco.MjModel.from_xml_path(str(path))
    framing, camera, widest = Framing(model, bodies.start_of(model)), mujoco.MjvCamera(), 0
    own = np.flatnonzero((model.body_rootid[model.geom_bodyid] == bodies.robot_root(model)) & (model.geom_bodyid > 0))
    for qpos in bodies.extreme_poses(model, bodies.start_of(model))[::10]:
        qpos[0] += 50 * (bodies.walker(model) is not None)
        framing.aim(camera, data := bodies.at_rest(model, qpos), angles or framing.angles)
        mujoco.mjv_updateCamera(model, data, camera, scene := mujoco.MjvScene(model, 1))
        eye = mujoco.mjv_averageCamera(*scene.camera)
        seen = (bodies.corners(model, data, own).reshape(-1, 3) - eye.pos) @ np.c_[
            np.cross(eye.forward, eye.up), eye.up, eye.forward
        ]
        widest = max(
            widest, (np.abs(seen[:, :2]).max(1) / seen[:, 2]).max() / np.tan(np.radians(model.vis.global_.fovy / 2))
        )
    assert 0.55 < widest <= 1


@pytest.mark.parametrize(
    ("place", "is_used"), [("0.25 -1.7 0.55", True), ("0.25 -0.7 0.55", False), ("0.25 -9 0.55", False)]
)
def test_the_models_own_camera_is_used_if_it_shows_all_that_the_body_reaches(place, is_used):
    text = ARM.read_text().replace("<worldbody>", f'<worldbody><camera pos="{place}" xyaxes="1 0 0 0 0 1"/>')
    framing = Framing(model := mujoco.MjModel.from_xml_string(text), model.qpos0)
    assert (framing.own == 0) is is_used and framing.angles.azimuth == 90
