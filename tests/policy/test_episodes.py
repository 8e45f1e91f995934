from types import SimpleNamespace

import numpy as np
import pytest

from rlhp.policy.acting.actor import Rollout
from rlhp.policy.evaluation.episode_log import EpisodeLog
from rlhp.policy.rewards.sources import RewardSource
from rlhp.runtime.logger import Logger
from rlhp.runtime.messages import Role
from tests.support.parts import settings_for


class Two(RewardSource):
    absorbing = -1

    def __call__(self, transitions):
        return np.full((3, 1), 2.0)


@pytest.mark.parametrize(("terminated", "expected"), [(False, 6), (True, 6 - 7)])
@pytest.mark.parametrize(
    ("limit", "true"),
    [
        ({"env_kwargs": {"max_episode_steps": 10}}, {"policy/true_return_mean": 3, "policy/true_return_max": 3}),
        ({"train_episode_steps": 10}, {"policy/true_reward_per_step": 1}),
    ],
    ids=["whole", "cut"],
)
def test_only_a_real_end_earns_the_absorbing_reward_until_the_time_limit(terminated, expected, limit, true):
    settings, spec = settings_for("CartPole-v1", n_envs=1, **limit)
    ended = np.array([[False], [False], [True]])
    episodes, logger = EpisodeLog(spec, settings.acting, predicted=True), Logger(Role.POLICY)
    transitions = SimpleNamespace(ended=ended, terminated=ended & terminated)
    episodes.add(Rollout(transitions, np.ones((3, 1)), np.array([0]), np.array([0])), Two())
    episodes.log(logger, 3)
    logged = {scalar.name: scalar.value for scalar in logger.drain()[0].items}
    assert {name: value for name, value in logged.items() if "true" in name} == true
    assert logged["policy/predicted_return_mean"] == expected


def test_an_episode_follows_its_environment_from_column_to_column_and_has_no_return_if_steps_are_missing():
    settings, spec = settings_for("CartPole-v1", n_envs=3)
    episodes, logger = EpisodeLog(spec, settings.acting, predicted=False), Logger(Role.POLICY)

    def add(envs, elapsed, ends):
        ended = np.array([[False] * 3, ends])
        rewards = np.tile(np.array(envs) + 1.0, (2, 1))
        rollout = Rollout(SimpleNamespace(ended=ended, terminated=ended), rewards, np.array(envs), np.array(elapsed))
        episodes.add(rollout, RewardSource())

    add([0, 1, 2], [0, 0, 0], [False, False, False])
    add([1, 2, 1], [2, 4, 4], [False, True, True])
    add([0, 0, 2], [0, 2, 0], [False, True, False])
    episodes.log(logger, 18)
    logged = {scalar.name: scalar.value for scalar in logger.drain()[0].items}
    assert (logged["policy/true_return_max"], logged["policy/true_return_mean"]) == (2 * 6, (2 * 6 + 1 * 4) / 2)
    assert logged["policy/episodes"] == 3
