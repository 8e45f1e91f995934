from types import SimpleNamespace

import numpy as np
import pytest

from rlhp.policy.actor import Rollout
from rlhp.policy.episodes import EpisodeLog
from rlhp.policy.rewards import RewardSource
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
