"""Factories, wrappers, repeats, stacks and masks."""

import importlib.util

import gymnasium as gym
import numpy as np
import pytest

from rlhp.core.actions import Actions
from rlhp.core.errors import UsageError
from rlhp.envs import makers
from rlhp.envs.acting import random_actions
from rlhp.envs.describing import describe
from rlhp.envs.make import make_env
from tests.support import toys
from tests.support.awkward import named
from tests.support.parts import record, settings_for, spec_of
from tests.support.toys import LINE

DOUBLED = "tests.support.awkward:Doubled"


def test_a_factory_is_wrapped_then_repeated_then_stacked():
    spec = spec_of("tests.support.toys:line", wrapper=[DOUBLED], action_repeat=4, frame_stack=3)
    assert (spec.max_episode_steps, spec.fps, spec.observations.n_numbers) == (13, 5, 6)
    env = make_env(spec)
    (x,) = env.reset(seed=1)[0][-1, :1]
    stack, reward, *_ = env.step(1)
    np.testing.assert_allclose(stack, [[x, -x], [x, -x], [x + 0.12, -x - 0.12]], atol=1e-6)
    assert reward == pytest.approx(4 * x + 0.3)


def test_a_stack_holds_copies_and_only_the_newest_text():
    env = make_env(spec_of(named("Reusing"), frame_stack=2))
    env.reset(seed=1)
    older, newer = env.step(1)[0]
    assert newer - older == pytest.approx(0.03, abs=1e-6)
    for env, numbers in ((named("Worded"), 2 + 128), ("MiniGrid-Empty-5x5-v0", 302 + 128)):
        assert record(spec_of(env, frame_stack=2), 1, 5)[0].segment.observations.shape == (6, numbers)


@pytest.mark.parametrize(
    ("env", "values", "said"),
    [
        ("tests.support.toys:no_such", {}, "or have a function of that name"),
        ("pathlib:Path", {}, "which is no gymnasium.Env"),
        (LINE, {"wrapper": "gymnasium.wrappers:TimeLimit"}, "is called with the environment alone"),
        (LINE, {"wrapper": "gymnasium.wrappers:Nope"}, "has no Nope"),
        (LINE, {"wrapper": "ClipAction"}, "write each as module:name"),
        (LINE, {"camera": "top"}, "this environment has none"),
        ("Hopper-v5", {"camera": "top"}, "This model has track"),
        (LINE, {"hidden_sizes": [64, 0]}, "hidden_sizes cannot be '0'"),
        ("ALE/Pong-v5", {"env_kwargs": {"frameskip": [2, 5]}}, "one whole number"),
    ],
)
def test_bad_input_is_named(env, values, said):
    with pytest.raises(UsageError, match=said):
        settings_for(env, **values)


@pytest.mark.parametrize(
    ("env", "said"),
    [
        ("dm_control/walker-walk-v0", "dm_control extra"),
        ("Meta-World/drawer-open-v3", "robotics extra"),
        ("FetchReach-v4", "robotics extra"),
        ("highway-fast-v0", "pip install highway-env"),
        ("MiniGrid-Empty-5x5-v0", "pip install minigrid"),
    ],
)
def test_a_missing_suite_is_named(monkeypatch, env, said):
    monkeypatch.setattr(gym, "registry", {})
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match=said):
        spec_of(env)


@pytest.mark.parametrize("by", ["info", "method", "observation"])
@pytest.mark.parametrize("repeat", [1, 2])
def test_random_play_takes_every_legal_action_and_no_other(by, repeat):
    spec = spec_of(named("Fenced"), {"by": by}, action_repeat=repeat)
    assert set(np.concatenate([r.segment.actions for r in record(spec, 8, 20)])) == {0, 1, 2}


def test_a_mask_in_the_observation_holds_where_the_networks_see_the_picture():
    spec = spec_of(named("Fenced"), {"by": "observation"}, observe="render")
    assert 2 in record(spec, 1, 30, n_envs=1)[0].segment.actions


def test_a_mask_has_a_row_for_each_group_or_is_flat():
    actions = Actions(gym.spaces.MultiDiscrete([2, 3, 2]))
    mask = actions.mask(([0, 1], [1, 0, 1], [0, 0]))
    assert mask.tolist() == actions.mask(np.array([0, 1, 1, 0, 1, 1, 0])).tolist()
    drawn = random_actions(actions, np.random.default_rng(0), 50, np.tile(mask, (50, 1)))
    assert {tuple(row) for row in drawn.tolist()} == {(1, 0, 0), (1, 2, 0)}
    with pytest.raises(ValueError, match="has 3 flags"):
        actions.mask([1, 1, 1])


def test_the_modules_that_another_machine_needs_are_found():
    settings, _ = settings_for("CartPole-v1", wrapper=["gymnasium.wrappers:RecordEpisodeStatistics"])
    by_id, by_factory = (describe(settings.env, factory).recipe for factory in (None, lambda: toys.Line()))
    assert makers.modules_of(by_id) >= {"gymnasium.envs.classic_control.cartpole", "gymnasium.wrappers"}
    assert "tests.support.toys" in makers.modules_of(by_factory) - makers.modules_of(by_id)
