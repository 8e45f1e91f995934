"""A lockstep run that is stopped and resumed ends as an unbroken one does, to the last bit."""

import math

import numpy as np
import pytest

import rlhp
from rlhp.runtime import lockstep
from rlhp.storage import checkpoints
from tests.support.datasets import collected, gliding
from tests.support.runs import final_state, labels, metrics
from tests.support.telling import TELLING
from tests.support.toys import GLIDE, LINE

# As small as --test_mode, but with the drift and stall checks. No rollout ends where an episode or a segment does.
SMALL = {"million_timesteps": 0.002, "n_envs": 4, "steps_per_update": 17, "segment_length": 10, "eval_episodes": 2}
SMALL |= {"n_prefs": 16, "n_rounds": 3, "min_segments_to_test": 12, "pool_sample": 12, "max_segs": 40}
SMALL |= {"log_interval": 2, "policy_ckpt_interval": 3}
SMALL |= {"synthetic_prefs": True, "lockstep": True, "video": False}
NETWORK = {"reward_network": "mlp", "n_initial_epochs": 2, "reward_batches": 2, "n_preds": 1, "dropout": 0.2}
SAC = {"algo": "sac", "warm_up_steps": 200, "replay_ratio": 0.06, "sac_batch_size": 16, "replay_steps": 600}
REMEMBERING = {"term": ["ever(obs[0] > 0.5) * obs[0]", "swing(obs[0], 0.5)"]}  # they come into use in mid-episode


class StopError(Exception):
    pass


def stopping_at(step):
    def callback(event):
        nonlocal step
        if event["event"] == "policy_update" and event["steps"] >= step:
            step = math.inf
            raise StopError

    return callback


def forwards(observation):
    return np.float32([1])


def outcome(run):
    curves = {name: points for name, points in metrics(run.path).items() if "per_second" not in name}
    best = checkpoints.read(run.path / "policy_checkpoints" / "best").values["rank"]
    return [(x.clips, x.choice) for x in labels(run.path)], curves, best, final_state(run.path)


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """However busy the machine is."""
    monkeypatch.setattr(lockstep, "_SETTLING_SECONDS", math.inf)
    monkeypatch.setattr("rlhp.policy.starts.cloning._BATCHES", 10)


@pytest.mark.parametrize(
    ("env", "options"),
    [
        (LINE, NETWORK | {"algo": "ppo", "task_reward_weight": 0.5, "scale_rewards": True}),
        (TELLING, {"algo": "a2c", "start_policy": forwards, "env_kwargs": {"cliff": True}, "term": "since(info.far)"}),
        (GLIDE, SAC | REMEMBERING | {"exploration_steps": 400, "demonstrations": True}),
    ],
    ids=["ppo beside the task's reward", "a2c from a start policy", "sac from demonstrations"],
)
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, env, options):
    options = SMALL | options
    if "demonstrations" in options:
        options["demonstrations"] = collected(tmp_path, "shown-v0", gliding(1))
    unbroken = rlhp.train(env, log_dir=tmp_path / "unbroken", **options)
    with pytest.raises(StopError):
        rlhp.train(env, log_dir=tmp_path / "broken", callback=stopping_at(700), **options)
    broken = rlhp.load(tmp_path / "broken")
    assert 700 <= checkpoints.read(broken.path / "policy_checkpoints" / "last").values["progress"]["steps"] < 1500
    assert len(labels(broken.path)) < 16
    for ours, theirs in zip(outcome(broken.resume()), outcome(unbroken), strict=True):
        assert ours == theirs
