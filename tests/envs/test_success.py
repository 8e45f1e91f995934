"""A suite's task succeeds by its own measure, or has none."""

import gymnasium as gym
import numpy as np
import pytest

from rlhp.envs.acting import random_policy
from rlhp.policy.evaluation.scoring import evaluate
from rlhp.runtime.component import finish
from tests.support.parts import spec_of

EMPTY = {"initial_vehicle_count": 0, "spawn_probability": 0}
SLOWER, IDLE = 0, 1  # at the intersection


def rate(env, kwargs=None, action=None, episodes=1, **settings):
    spec = spec_of(env, kwargs, **settings)
    act = random_policy(spec, np.random.default_rng(0))
    if action is not None:
        act = lambda observations, masks: np.array([action] * len(observations))  # noqa: E731
    return finish(evaluate(spec, act, episodes, 0, 0)).success_rate


@pytest.mark.parametrize(
    ("env", "config", "action", "expected"),
    [
        ("racetrack-v0", {"other_vehicles": 0}, [1.0], 0),  # it leaves the road
        ("racetrack-v0", {"other_vehicles": 0, "duration": 0.4}, [0.0], 1),
        ("highway-fast-v0", {"vehicles_count": 0, "duration": 3}, IDLE, 1),
        ("highway-fast-v0", {"vehicles_count": 0, "duration": 2, "action": {"type": "ContinuousAction"}}, [0, 0.1], 0),
        ("intersection-v0", EMPTY | {"duration": 6}, SLOWER, 0),  # it never arrives
        ("intersection-v0", EMPTY, IDLE, 1),
        ("roundabout-v0", {"duration": 2}, 4, None),
    ],
)
def test_highways_tasks(env, config, action, expected):
    assert rate(env, {"config": config}, action) == expected


def test_a_merge_succeeds_only_at_the_roads_end():
    assert rate("merge-v0", {"max_episode_steps": 2}, IDLE) == 0
    assert rate("merge-generic-v0", {"config": {"vehicles_count": 0}}, 0) == 1


def with_a_bonus(env):
    return gym.wrappers.TransformReward(env, lambda reward: reward + 1)


def test_another_reward_is_not_taken_for_success():
    right_into_a_hole = {"desc": ["SHG"], "is_slippery": False, "reward_schedule": (5, 1, 0)}
    assert rate("FrozenLake-v1", right_into_a_hole, 2) == 0
    assert rate("FrozenLake-v1", right_into_a_hole | {"desc": ["SFG"]}, 2) == 1
    assert rate("MiniGrid-LavaGapS5-v0", action=2, wrapper="minigrid.wrappers:ImgObsWrapper") == 0
    assert rate("MiniGrid-LavaGapS5-v0", action=2, wrapper=f"{__name__}:with_a_bonus") is None


def test_a_playground_has_no_goal():
    assert rate("MiniGrid-Playground-v0", {"max_steps": 3}) is None
