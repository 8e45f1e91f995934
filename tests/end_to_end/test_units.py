"""Runs learn alike in any units, with faulty sensors, and from text."""

import functools
import json

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest

import rlhp
from tests.support.runs import here, summary
from tests.support.units import DOCK, Errand, units

BRIEF = {"lockstep": True, "video": False, "eval_episodes": 32, "stage_episodes": 0}
STEPS = {"ppo": 0.02, "sac": 0.012}  # with fewer, runs of SAC differ by over a tenth even in the same units
STANDING_STILL = -30
WORDS = ("--lockstep", "--no_video", "--eval_episodes", 32, "--stage_episodes", 0)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """The folder of a run on the dock, by its learner and its sensors."""

    @functools.cache
    def train(algo, kwargs):
        folder, sensors = tmp_path_factory.mktemp("dock") / "run", json.loads(kwargs)
        options = {"algo": algo, "million_timesteps": STEPS[algo], "env_kwargs": sensors, "log_dir": folder}
        rlhp.train(DOCK, synthetic_prefs=True, n_prefs=100, seed=0, **options, **BRIEF)
        return folder

    return lambda algo, **kwargs: train(algo, json.dumps(kwargs))


def assert_learned_as_well(folder, plain):
    """Runs that differ only by chance lie within a tenth of what they gain."""
    gain, plain_gain = (summary(run)["true_return"] - STANDING_STILL for run in (folder, plain))
    assert plain_gain > 24 and gain > 0.9 * plain_gain


@pytest.mark.parametrize(
    ("algo", "seed", "dtype"), [("ppo", 0, "float64"), ("ppo", 1, "float32"), ("sac", 3, "float64")]
)
def test_a_run_learns_as_well_when_each_number_is_rescaled_and_shifted(taught, algo, seed, dtype):
    assert_learned_as_well(taught(algo, **units(seed, dtype)), taught(algo))


def test_a_run_learns_as_well_with_a_sensor_that_glitches(taught):
    assert_learned_as_well(taught("ppo", fault=9999, period=70), taught("ppo"))


def test_far_and_infinite_readings_take_every_route(taught, tmp_path):
    folder = taught("ppo", **units(0, "float64"))
    run = rlhp.load(folder)
    env = run.make_env()
    seen = np.stack([env.reset(seed=seed)[0] for seed in range(8)])
    seen[:2, 0], seen[2:4, 0] = [np.inf, -np.inf], [1e300, -1e300]
    seen[2:4, 1:] = seen[:2, 1:]
    actions = run.act(seen, deterministic=True)
    rewards = run.reward(seen, actions, seen)
    np.testing.assert_array_equal(actions[:2], actions[2:4])
    np.testing.assert_allclose(rewards[:2], rewards[2:4])
    assert np.ptp(actions[4:, 0]) > 0.5

    here("export_policy", folder, tmp_path / "policy.onnx")
    here("export_reward", folder, tmp_path / "reward.onnx")
    policy, reward = (onnxruntime.InferenceSession(tmp_path / f"{name}.onnx") for name in ("policy", "reward"))
    np.testing.assert_allclose(policy.run(None, {"observation": seen})[0], actions, atol=1e-4)
    step = {"observation": seen, "action": actions.astype(np.float32), "next_observation": seen}
    np.testing.assert_allclose(reward.run(None, step)[0], rewards, atol=1e-3)

    seen[5, 2] = np.nan
    with pytest.raises(rlhp.UsageError, match=r"observation\[2\] is NaN"):
        run.act(seen)


def test_infinite_readings_are_trained_on_stored_and_exchanged(tmp_path):
    folder, sensors = tmp_path / "run", {"fault": "inf", "period": 9}
    options = {"test_mode": True, "synthetic_prefs": True, "n_prefs": 8, "million_timesteps": 0.002}
    run = rlhp.train(DOCK, env_kwargs=sensors, log_dir=folder, **options, **BRIEF)
    assert np.isfinite(summary(folder)["true_return"])
    here("export_prefs", folder, tmp_path / "labels.npz")
    assert np.isposinf(np.load(tmp_path / "labels.npz")["observations"][..., 0]).any()
    assert "Imported 0 labels" in here("import_prefs", folder, tmp_path / "labels.npz")
    env = rlhp.LearnedReward(run.make_env(), run)
    env.reset(seed=0)
    steps = [env.step(np.zeros(2, np.float32)) for _ in range(10)]
    assert np.isposinf([step[0][0] for step in steps]).any() and np.isfinite([step[1] for step in steps]).all()


@pytest.mark.parametrize("command", ["check", "train"])
def test_nan_in_a_rare_state_names_its_entry_before_a_run_starts(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    sensors = json.dumps({"faulty": 2, "fault": "nan", "period": 250})
    assert "observation[2] is NaN" in here(command, DOCK, "--env_kwargs", sensors, status=2)
    assert not list(tmp_path.iterdir())


def test_a_baseline_learns_from_tiny_rewards_with_a_wild_one_and_from_actions_far_from_zero(tmp_path):
    sensors = json.dumps({"pay": [0, 1e-9], "wild_pay": 1, "push": [1e3, 1e-6], "dtype": "float64"})
    words = "--env_kwargs", sensors, "--million_timesteps", 0.02, "--log_dir", tmp_path, *WORDS
    here("train_policy_with_original_rewards", DOCK, *words)
    run, env, total = rlhp.load(tmp_path), gym.make(DOCK, push=[1e3, 1e-6], dtype="float64"), 0
    for seed in range(10):
        seen = env.reset(seed=seed)[0]
        for _ in range(40):
            seen, reward, *_ = env.step(run.policy(seen))
            total += reward / 10
    assert total > -7


def test_an_order_that_differs_between_episodes_is_followed(tmp_path):
    errand = DOCK.replace("Dock", "Errand")
    here("train_policy_with_original_rewards", errand, "--million_timesteps", 0.008, "--log_dir", tmp_path, *WORDS)
    policy = rlhp.load(tmp_path).policy
    assert [policy({"order": order, "step": np.float32([3])}) for order in Errand.ORDERS] == [0, 1]
