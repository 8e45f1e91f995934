"""Whole runs of the off-policy learner. On Glide a random policy scores about 0, and the best about 30."""

import json

import numpy as np

from rlhp.storage import checkpoints
from rlhp.storage.experience import ExperienceFolder
from tests.support.runs import TRAIN, assert_no_doubled_step, here, labels, metrics, summary
from tests.support.toys import GLIDE, LEAN

SMALL = [GLIDE, "--algo", "sac", "--hidden_sizes", 32, 32, "--sac_batch_size", 32, "--segment_length", 10]
SHORT = [*SMALL, "--million_timesteps", 0.006, "--n_prefs", 40, "--n_rounds", 3, "--initial_share", 0.4]


def experience(folder):
    steps = summary(folder)["steps"]
    return list(ExperienceFolder(folder / "experience", steps).read(steps, warn=print))


def test_a_killed_run_resumes_with_its_experience_and_learns(start, tmp_path):
    run = start(TRAIN, *SHORT, "--synthetic_prefs", "--policy_ckpt_interval", 8, "--log_dir", tmp_path)
    run.until(lambda: (tmp_path / "policy_checkpoints" / "0000002048").exists(), "a checkpoint")
    run.kill()
    first = min((tmp_path / "experience").glob("*.npz"))
    before = first.read_bytes()
    here("resume", tmp_path)

    result = summary(tmp_path)
    assert result["true_return"] > 20 and len(labels(tmp_path)) == 40
    assert first.read_bytes() == before
    assert sum(part.terminated.size for part in experience(tmp_path)) == result["steps"]
    assert all(part.task_rewards is None for part in experience(tmp_path))
    # With an empty buffer it would have warmed up again, and so have taken 1,000 steps fewer.
    state = checkpoints.read(tmp_path / "policy_checkpoints" / "last").arrays
    assert state["optimiser/critic_adam/steps"] > result["steps"] - 1500
    assert_no_doubled_step(tmp_path)
    assert json.loads(here("evaluate", tmp_path, "--json"))["mean"] == result["true_return"]
    here("audit", tmp_path)
    assert (tmp_path / "audit.html").exists()


def test_it_fails_with_the_inverted_teacher_even_where_episodes_can_end(tmp_path):
    cliff = ["--env_kwargs", '{"cliff": true}']
    here(TRAIN, *SHORT, *LEAN, *cliff, "--teacher", "inverted", "--log_dir", tmp_path)
    assert summary(tmp_path)["true_return"] < -20


def test_pebbles_preset_explores_before_it_asks(tmp_path):
    small = ["--hidden_sizes", 8, "--reward_hidden_sizes", 8, "--n_envs", 4, "--steps_per_update", 25]
    here(TRAIN, GLIDE, "--preset", "pebble", *small, "--synthetic_prefs", "--test_mode", *LEAN, "--log_dir", tmp_path)
    assert (summary(tmp_path)["steps"], summary(tmp_path)["labels"]) == (2000, 12)
    events = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    updates = [i for i, event in enumerate(events) if event["event"] == "policy_update" and event["steps"] <= 400]
    assert max(updates) < [event["event"] for event in events].index("label")
    # The critics were reset after step 400, and each later rollout but the running one gave them 4 steps.
    state = checkpoints.read(tmp_path / "policy_checkpoints" / "last").arrays
    assert (state["optimiser/critic_adam/steps"], state["optimiser/actor_adam/steps"]) == (4 * 15, 4 * 18)
    assert np.isfinite([value for _, value in metrics(tmp_path)["policy/value_loss"]]).all()
