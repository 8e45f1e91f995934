"""A run's end moves with the policy's gain."""

import json

import numpy as np
import pytest

import rlhp
from rlhp.policy.evaluation.gain import GainWatch
from rlhp.runs.setup.settings import layered, resolve
from tests.support.runs import here, summary
from tests.support.toys import LINE

PLAN, MOST, ROLLOUT = 100_000, 300_000, 1000


def end_of(level, labelled_until=0, noise=0.05, reopens=False, length=lambda steps: 100, offset=0):
    """Ten episodes end in each rollout, and each of their steps is paid `level` of the steps so far."""
    watch, rng, total, steps = GainWatch(MOST, 10), np.random.default_rng(0), PLAN, 0
    while steps < total:
        began, steps = steps, steps + ROLLOUT
        if began >= labelled_until:
            episodes = [((rng.normal(level(steps), noise) + offset) * length(steps), length(steps)) for _ in range(10)]
            total = watch.add(episodes, offset + np.array([-1.5, 0, 0, 1.5]), began, steps, total) or total
        if reopens:
            state, watch = json.loads(json.dumps(watch.state())), GainWatch(MOST, 10)
            watch.restore(state)
    return steps


def test_a_run_that_gains_for_ever_ends_at_the_limit():
    assert end_of(lambda steps: steps / PLAN, labelled_until=0.55 * PLAN) == MOST


def test_one_that_has_learned_ends_soon_after_its_labels_are_in():
    assert end_of(lambda steps: min(steps, 10_000) / PLAN, noise=0.01) == 55_000
    assert end_of(lambda steps: 1, labelled_until=0.55 * PLAN) == PLAN


@pytest.mark.parametrize("reopens", [False, True])
def test_one_that_stops_gaining_late_ends_a_little_later(reopens):
    assert 160_000 < end_of(lambda steps: min(steps, 150_000) / PLAN, reopens=reopens) <= 250_000


@pytest.mark.parametrize("offset", [-3, 3])
def test_a_game_that_lasts_longer_is_a_gain_only_if_it_scores_meanwhile(offset):
    longer = {"length": lambda steps: steps // 100, "offset": offset, "labelled_until": 55_000, "noise": 0.01}
    assert end_of(lambda steps: 0.2, **longer) == MOST and end_of(lambda steps: 0, **longer) == PLAN


def test_neither_noise_nor_a_trifle_is_a_gain():
    assert end_of(lambda steps: 0, noise=5) == PLAN  # which could also hide one
    assert end_of(lambda steps: 0.01 * steps / PLAN, noise=0) < PLAN


@pytest.mark.parametrize(
    ("given", "lengths"),
    [
        ({}, (200_000, 400_000)),
        ({"n_prefs": 20, "env_kwargs": {"max_episode_steps": 160}}, (200_000, 400_000)),
        ({"n_prefs": 20}, (100_000, 200_000)),
        ({"million_timesteps": 0.05}, (50_000, None)),
        ({"max_million_timesteps": 0.05}, (50_000, 50_000)),
        ({"million_timesteps": 0.05, "max_million_timesteps": 0.2}, (50_000, 200_000)),
        ({"preset": "paper"}, (700_000, None)),
        ({"test_mode": True}, (2000, None)),
    ],
)
def test_only_a_length_that_was_not_given_can_change(given, lengths):
    training = resolve(layered({"env": LINE, **given}, None))[0].training
    assert (training.total_steps, training.most_steps) == lengths


SLOW_LEARNER = {"n_envs": 8, "steps_per_update": 50, "lr": 2e-4, "lockstep": True, "video": False, "eval_episodes": 2}
SLOW_LEARNER |= {"million_timesteps": 0.024, "max_million_timesteps": 0.03, "ppo_epochs": 2, "ent_coef": 0}


@pytest.mark.slow
def test_a_taught_run_grows_while_it_gains_and_is_then_finished(tmp_path):
    events, taught = [], {"terms": tmp_path / "terms.toml", "only_terms": True, "n_prefs": 0}
    taught["terms"].write_text('[[term]]\nformula = "action[0]"\nweight = 1')
    run = rlhp.train(LINE, **SLOW_LEARNER, **taught, log_dir=(folder := tmp_path / "run"), callback=events.append)
    assert [event["total_steps"] for event in events if event["event"] == "new_end"] == [30_000]
    assert run.summary["steps"] == 30_000 and "is finished" in here("resume", folder)
    here("resume", folder, "--million_timesteps", 0.06)
    assert summary(folder)["steps"] == 60_000


@pytest.mark.slow
def test_a_baseline_that_has_learned_ends_early_and_is_then_finished(tmp_path):
    flags = "--lr 0.003 --max_million_timesteps 0.08 --stage_episodes 0 --lockstep --no_video"
    here("train_policy_with_original_rewards", "tests.support.toys:Match-v0", *flags.split(), "--log_dir", tmp_path)
    assert summary(tmp_path)["steps"] < 80_000 and summary(tmp_path)["true_return"] > 95
    assert "is finished" in here("resume", tmp_path)
