"""`PreferenceReward`, under a learner that knows nothing of rlhp."""

import threading

import gymnasium as gym
import numpy as np
import psutil
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import rlhp
from rlhp.config.run import EnvSettings
from rlhp.envs.own import describe_own
from rlhp.storage.run_folder import RunFolder
from tests.support.runs import here, labels, metrics, wait_for
from tests.support.runs import rlhp as command
from tests.support.toys import LINE, Line, longer_bar

QUICK = {"n_prefs": 20, "n_rounds": 2, "initial_share": 0.5, "segment_length": 10}
SCRIPT = """
import sys, gymnasium as gym, rlhp
env = rlhp.PreferenceReward(gym.make("CartPole-v1"), 4000, n_prefs=30, synthetic_prefs=True, log_dir="run")
print("opened with version", env.version)
env.reset(seed=0)
for step in range(int(sys.argv[1])):
    if any(env.step(env.action_space.sample())[2:4]):
        env.reset()
print("stepped", "with" if "tensorflow" in sys.modules else "without", "TensorFlow", flush=True)
if sys.argv[2] == "close":
    env.close()
elif sys.argv[2] == "hang":
    input()
"""


def wander(env, steps):
    """Rows of (observation, action, next observation, reward, true reward, version)."""
    rng, rows, (seen, _) = np.random.default_rng(0), [], env.reset(seed=0)
    for _ in range(steps):
        following, reward, terminated, truncated, info = env.step(action := rng.integers(2))
        rows.append((seen, action, following, reward, info["true_reward"], env.version))
        seen = env.reset()[0] if terminated or truncated else following
    return list(map(np.array, zip(*rows, strict=True)))


def test_it_pays_the_newest_reward_and_leaves_a_run_folder(tmp_path):
    events = []
    env = rlhp.PreferenceReward(
        gym.make(LINE), 2000, teacher="inverted", callback=events.append, log_dir=tmp_path, **QUICK
    )
    before, actions, after, paid, true, versions = wander(env, 2000)
    latest = versions == env.version
    assert (np.diff(versions) >= 0).all() and env.version >= 2 and not paid[versions == 0].any()
    np.testing.assert_allclose(env.reward(before, actions, after)[latest], paid[latest], atol=1e-4)
    assert np.corrcoef(paid[latest], true[latest])[0, 1] < -0.8
    env.close()
    env.close()

    run = rlhp.load(tmp_path)
    assert [run.summary[name] for name in ("status", "steps", "labels")] == ["finished", 2000, 20]
    assert run.summary["true_return"] == pytest.approx(true[-1000:].sum() / 20, abs=1e-3)
    np.testing.assert_allclose(run.reward(before, actions, after), env.reward(before, actions, after), atol=1e-5)
    assert {"policy/true_return_mean", "policy/predicted_return_mean"} <= metrics(tmp_path).keys()
    assert {"label", "metrics", "shutdown"} <= {event["event"] for event in events}
    assert "The reward goes against" in here("audit", tmp_path)
    assert len(RunFolder(tmp_path).stages.scores().stages) > 1
    for refused in (lambda: run.act(before), run.resume):
        with pytest.raises(rlhp.UsageError, match="your own"):
            refused()
    with pytest.raises(rlhp.UsageError, match="has segment_length=10, which cannot change"):
        rlhp.PreferenceReward(gym.make(LINE), 2000, log_dir=tmp_path, segment_length=5)


def test_a_killed_learner_loses_no_label_and_carries_on(tmp_path, start):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    first = start(1500, "hang", script=script, cwd=tmp_path, stdin=-1)
    first.says("stepped without TensorFlow")
    first.until(lambda: list(tmp_path.glob("run/reward_predictor_checkpoints/last/*.npz")), "a checkpoint")
    children, given = psutil.Process(first.process.pid).children(recursive=True), labels(tmp_path / "run")
    first.kill()
    wait_for(lambda: not any(c.is_running() and c.status() != psutil.STATUS_ZOMBIE for c in children), "its children")
    assert 3 < len(given) < 30

    assert "version 0" not in command(1000, "leave", script=script, cwd=tmp_path)
    assert [rlhp.load(tmp_path / "run").summary[name] for name in ("status", "steps")] == ["interrupted", 1000]
    assert "Finished: 4,000 steps and 30 labels" in command(3000, "close", script=script, cwd=tmp_path)
    assert {(one.id, one.choice) for one in given} < {(one.id, one.choice) for one in labels(tmp_path / "run")}


def unpicklable(**options):
    env = gym.wrappers.TimeLimit(Line(**options), 45)
    env.lock = threading.Lock()
    return env


@pytest.mark.parametrize(
    ("make", "mode"),
    [
        (lambda: gym.make(LINE, max_episode_steps=45), AutoresetMode.NEXT_STEP),
        (lambda: gym.wrappers.TimeLimit(Line(), 45), AutoresetMode.SAME_STEP),
        (lambda: unpicklable(render_mode="rgb_array"), AutoresetMode.DISABLED),
    ],
    ids=["by its id", "by a copy", "by filming"],
)
def test_a_vector_environments_clips_show_its_steps(tmp_path, make, mode):
    """The teacher compares every frame with its observation."""
    envs = SyncVectorEnv([make] * 3, autoreset_mode=mode)
    envs = rlhp.PreferenceReward(envs, total_steps=2400, teacher=longer_bar, log_dir=tmp_path, **QUICK)
    rng = np.random.default_rng(0)
    envs.reset(seed=0)
    for _ in range(850):
        _, paid, _, truncated, info = envs.step(rng.integers(2, size=3))
        if mode is AutoresetMode.DISABLED and truncated.any():
            envs.reset(options={"reset_mask": truncated})
    envs.close()
    places = np.float32([[-0.5], [0], [0.5]])
    assert (np.diff(envs.reward(places, [0, 0, 0], places)) > 0).all() and paid.shape == info["true_reward"].shape
    assert [rlhp.load(tmp_path).summary[name] for name in ("status", "labels")] == ["finished", 20]


def test_an_environment_is_named_by_its_id_where_that_makes_the_same():
    def named(env):
        own = describe_own(env, EnvSettings())
        return own.spec.id, own.spec.recipe.kwargs, own.spec.max_episode_steps, own.replays

    pendulum = gym.make("Pendulum-v1", g=3.0, max_episode_steps=70, render_mode="rgb_array")
    assert named(gym.wrappers.RecordEpisodeStatistics(pendulum)) == (
        "Pendulum-v1",
        {"g": 3, "max_episode_steps": 70},
        70,
        True,
    )
    assert named(gym.make(LINE)) == (LINE, {}, 50, True)
    assert named(gym.wrappers.RescaleAction(pendulum, -1, 1)) == ("python:PendulumEnv", {}, 70, True)
    assert named(gym.make_vec("CartPole-v1", 2)) == ("CartPole-v1", {}, 500, False)
    assert named(unpicklable()) == ("python:Line", {}, 45, False)


def test_bad_input_is_refused_before_any_folder_is_made(tmp_path):
    for env, steps, settings, cause in [
        (LINE, 100, {}, "not a str"),
        (gym.make(LINE), 0, {}, "total_steps cannot be 0"),
        (gym.make(LINE), 100, {"lr": 0.1}, "does not take lr"),
        (gym.make(LINE), 100, {"n_pref": 1}, "Did you mean n_prefs"),
        (gym.make(LINE), 100, {"task_reward_weight": 1}, "true_reward"),
        (unpicklable(), 100, {"ui": "web"}, "render_mode='rgb_array'"),
    ]:
        with pytest.raises(rlhp.UsageError, match=cause):
            rlhp.PreferenceReward(env, steps, log_dir=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


def test_a_failing_teacher_is_raised_from_step(tmp_path):
    env = rlhp.PreferenceReward(gym.make(LINE), 2000, teacher=lambda a, b: 1 / 0, log_dir=tmp_path, **QUICK)
    with pytest.raises((rlhp.RunError, rlhp.UsageError), match="ZeroDivisionError"):
        wander(env, 2000)
    env.close()
