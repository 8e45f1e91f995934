import shutil
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import rlhp
from tests.support.runs import ROOT

CART_POLE = ROOT / "tests" / "stored_runs" / "format_2_cart_pole"


@pytest.fixture
def run(tmp_path):
    return rlhp.load(shutil.copytree(CART_POLE, tmp_path / "run"))


def episode(run, seed):
    """Of pushing left: (observations, actions, next observations, terminated, what LearnedReward paid)."""
    env, rows = rlhp.LearnedReward(run.make_env(), run), []
    seen, terminated = env.reset(seed=seed)[0], False
    while not terminated:
        following, reward, terminated, _, _ = env.step(0)
        rows.append((seen, 0, following, terminated, reward))
        seen = following
    return map(np.array, zip(*rows, strict=True))


def test_batches_agree_with_single_steps(run):
    before, actions, after, ends, paid = episode(run, 0)
    np.testing.assert_allclose(run.reward(before, actions, after, ends), paid, rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(run.reward(list(before), list(actions), after)[:-1], paid[:-1], rtol=1e-4, atol=1e-6)
    assert run.reward(before, actions, after)[-1] != pytest.approx(paid[-1])
    assert run.act(before).tolist() == [run.policy(seen) for seen in before]
    assert run.act(before, masks=[[1, 0]] * len(before)).tolist() == [0] * len(before)
    assert run.act(before, masks=[[0, 1]] * len(before)).tolist() == [1] * len(before)
    assert len(run.reward(before[:0], actions[:0], after[:0])) == 0


def test_batches_that_do_not_fit_are_refused(run):
    before, actions, after, _, _ = episode(run, 0)
    for call, cause in [
        (lambda: run.act(before[0]), "act takes a batch"),
        (lambda: run.act(before, masks=[[1, 0]]), "mask"),
        (lambda: run.reward(before, actions[:3], after), "3 rows"),
        (lambda: run.reward(before, actions + 2, after), "outside Discrete"),
        (lambda: run.reward(before, actions, after * np.nan), "NaN"),
    ]:
        with pytest.raises(rlhp.UsageError, match=cause):
            call()


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_vector_environment_is_paid_as_its_parts_would_be(run, mode):
    envs = gym.vector.SyncVectorEnv([run.make_env] * 2, autoreset_mode=mode)
    envs = rlhp.LearnedReward(envs, run)
    assert isinstance(envs, gym.vector.VectorEnv)
    envs.reset(seed=[0, 1])
    rows = []
    for _ in range(14):
        _, rewards, terminated, _, info = envs.step(np.zeros(2, int))
        rows.append((rewards, info["true_reward"]))
        if mode is AutoresetMode.DISABLED and terminated.any():
            envs.reset(options={"reset_mask": terminated})
    rewards, true_rewards = map(np.array, zip(*rows, strict=True))
    for seed in (0, 1):
        *_, paid = episode(run, seed)
        np.testing.assert_allclose(rewards[: len(paid), seed], paid, rtol=1e-4, atol=1e-6)
        assert (
            (rewards[len(paid), seed] == 0) == (mode is AutoresetMode.NEXT_STEP) == (not true_rewards[len(paid), seed])
        )


def test_a_reward_on_vectors_needs_no_tensorflow(run):
    code = (
        f"import sys, rlhp; run = {run!r}; env = rlhp.LearnedReward(run.make_env(), run); env.reset(); env.step(0); "
        "sys.exit('tensorflow' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
