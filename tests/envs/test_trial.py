"""What random play finds out about an environment."""

import random

import numpy as np
import pytest

from rlhp.envs import instances
from rlhp.envs.make import make_batch
from rlhp.envs.trial import tried_out
from rlhp.policy.evaluation.scoring import evaluate
from rlhp.runtime.component import finish
from tests.support.awkward import named
from tests.support.parts import settings_for, spec_of
from tests.support.toys import AWKWARD, LINE


@pytest.mark.parametrize(
    ("env", "kwargs", "expected"),
    [
        (LINE, {}, "many"),
        (AWKWARD, {"drift": 0}, "many"),
        (named("Reusing"), {}, "many"),
        (named("Shared"), {}, "isolated"),
        (named("Shared"), {"repeatable": False}, "isolated"),
    ],
)
def test_instances_that_disturb_each_other_are_noticed(env, kwargs, expected):
    spec = tried_out(spec_of(env, kwargs))
    assert spec.traits.instances == expected
    envs = make_batch(spec, 2, 0)
    first = envs.reset([0, 1])
    moved = envs.step(np.array([1, 0])).outcomes - first
    envs.close()
    assert moved[0, 0] > 0 > moved[1, 0] and np.abs(moved).max() < 0.06


@pytest.mark.parametrize("waits", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_where_one_instance_excludes_others_it_takes_all_their_steps(tmp_path, monkeypatch, waits):
    monkeypatch.setattr(instances, "_PATIENCE_SECONDS", 1)
    kwargs = {"lock": str(tmp_path / "lock"), "waits": waits}
    settings, spec = settings_for(named("Exclusive"), env_kwargs=kwargs)
    assert (spec.traits.instances, settings.acting.n_envs, settings.acting.steps_per_update) == ("one", 1, 1600)


def test_an_own_time_limit_is_measured_and_success_counts_at_any_step():
    settings, spec = settings_for(named("Timed"))
    assert (spec.episode_steps, settings.labels.segment_length, settings.acting.train_episode_steps) == (37, 37, None)
    result = finish(evaluate(spec, lambda observations, masks: np.zeros(len(observations), int), 3, 0, 0))
    assert (result.mean_length, result.success_rate) == (37, 1)


def test_episodes_that_end_by_failing_give_no_time_limit():
    assert tried_out(spec_of("tests.support.toys:cart_pole_with_no_limit")).episode_steps is None


def test_a_real_end_that_always_comes_at_one_step_is_no_time_limit():
    """Random play may always run out of something that better play would save."""
    settings, spec = settings_for(named("Timed"), env_kwargs={"terminates": True})
    assert (spec.episode_steps, settings.learner.gamma, settings.acting.train_episode_steps) == (None, 0.99, 1000)


def test_ordinary_oddities_are_taken_for_nothing_worse():
    for seed in range(20):
        random.seed(seed)
        spec = tried_out(spec_of(named("Bounded"), action_repeat=1 + seed % 2))
        assert (spec.traits.instances, spec.traits.own_limit, spec.traits.masked) == ("many", None, False)
    assert "has 5 flags" in spec.unfit_mask
