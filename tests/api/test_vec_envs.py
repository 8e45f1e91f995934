"""Stable-Baselines3's own stacks."""

import shutil
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
    sync_envs_normalization,
)

import rlhp
from rlhp.config.run import EnvSettings
from rlhp.core import imports
from rlhp.envs.describing import describe
from rlhp.policy.starts.start_policy import StartPolicy
from tests.support.runs import ROOT
from tests.support.toys import Line, longer_bar

STORED = ROOT / "tests" / "stored_runs"


def taught_by_ppo(seed, folder, steps=100_000):
    """The true return of the policy, and the run."""
    torch.set_num_threads(1)
    envs = VecNormalize(make_vec_env("Pendulum-v1", 4, seed=seed), gamma=0.95)
    envs = rlhp.PreferenceReward(envs, steps, synthetic_prefs=True, n_prefs=100, gamma=0.95, seed=seed, log_dir=folder)
    model = PPO("MlpPolicy", envs, n_steps=512, batch_size=256, gamma=0.95, learning_rate=2e-3, seed=seed)
    model.learn(steps)
    envs.close()
    plain = VecNormalize(make_vec_env("Pendulum-v1", 20, seed=1000), training=False)
    sync_envs_normalization(envs, plain)  # as EvalCallback does
    return evaluate_policy(model, plain, n_eval_episodes=40)[0], rlhp.load(envs.path)


def test_ppo_on_four_environments_learns_pendulum_through_one_reward(tmp_path):
    true_return, run = taught_by_ppo(0, tmp_path)
    assert true_return > -500  # random play returns about -1,200
    assert [run.summary[name] for name in ("env", "status", "labels")] == ["Pendulum-v1", "finished", 100]


def test_clips_of_workers_under_wrappers_show_their_steps(tmp_path):
    """The teacher compares every frame with its observation. No id makes this environment, and it does not render."""
    inner = SubprocVecEnv([lambda: gym.wrappers.TimeLimit(Line(), 45)] * 2, "spawn")
    given = VecNormalize(VecFrameStack(VecMonitor(inner), 3))
    quick = {"n_prefs": 20, "n_rounds": 2, "initial_share": 0.5, "segment_length": 10}
    envs = rlhp.PreferenceReward(given, 1800, teacher=longer_bar, log_dir=tmp_path, **quick)
    rng, true_returns = np.random.default_rng(0), np.zeros(2)
    envs.reset()
    for _ in range(910):
        before, actions = envs.get_original_obs()[:, -1:], rng.integers(2, size=2)
        _, _, dones, infos = envs.step(actions)
        true_returns += [info["true_reward"] for info in infos]
        if dones.all():
            np.testing.assert_allclose([info["episode"]["r"] for info in infos], true_returns, atol=1e-3)
            true_returns[:] = 0
    learned = envs.reward(before, actions, envs.get_original_obs()[:, -1:])
    envs.close()
    assert envs is given and envs.version >= 2
    np.testing.assert_allclose(envs.get_original_reward(), learned, atol=1e-5)  # which off-policy learners store
    places = np.float32([[-0.5], [0], [0.5]])
    assert (np.diff(envs.reward(places, [0, 0, 0], places)) > 0).all()
    assert [rlhp.load(tmp_path).summary[name] for name in ("status", "labels")] == ["finished", 20]


@pytest.mark.parametrize("limit", [3, 500], ids=["cut short", "ended"])
@pytest.mark.parametrize("wrap", [lambda envs: envs, lambda envs: VecNormalize(VecMonitor(envs), norm_reward=False)])
def test_a_vec_env_is_paid_as_its_parts_would_be(tmp_path, wrap, limit):
    run = rlhp.load(shutil.copytree(STORED / "format_2_cart_pole", tmp_path / "run"))

    def make():
        return gym.wrappers.TimeLimit(run.make_env(), limit)

    together = rlhp.LearnedReward(wrap(DummyVecEnv([make] * 2)), run)
    apart = DummyVecEnv([lambda: rlhp.LearnedReward(make(), run)] * 2)
    rows = []
    for envs in (together, apart):
        envs.seed(0)
        envs.reset()
        rows.append([envs.step(np.zeros(2, int))[1:3] for _ in range(12)])
    assert np.array(rows)[0, :, 1].any()
    np.testing.assert_allclose(*rows, rtol=1e-4, atol=1e-6)


def test_a_start_policy_gets_its_observations_normalised(tmp_path):
    envs = VecNormalize(make_vec_env("Pendulum-v1", 1))
    envs.obs_rms.mean, envs.obs_rms.var = np.array([3.0, -2, 1]), np.array([0.1, 0.2, 4])
    model, spec = PPO("MlpPolicy", envs, seed=0), describe(EnvSettings(env="Pendulum-v1"))
    seen = np.float32([[1, 0, 0], [0, 1, -3]])
    wanted = model.predict(envs.normalize_obs(seen), deterministic=True)[0]
    assert not np.allclose(wanted, model.predict(seen, deterministic=True)[0], rtol=0.1)
    _, sent = imports.start_policy("python:PPO", imports.Supplied(start_policy=model))
    for policy in (model, imports.cloudpickle.loads(sent)):  # as `module:name` gives it, and as Python does
        np.testing.assert_allclose(StartPolicy("PPO", policy, spec)(seen, None), wanted, rtol=1e-4)


def test_rlhp_does_not_load_stable_baselines_by_itself():
    code = "import sys, rlhp; rlhp.PreferenceReward, rlhp.LearnedReward; sys.exit('stable_baselines3' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
