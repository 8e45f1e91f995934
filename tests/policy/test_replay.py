import dataclasses

import numpy as np
import pytest

from rlhp.config.learners import SACSettings
from rlhp.core.transitions import Transitions
from rlhp.networks.moments import Moments
from rlhp.policy.learners.novelty import Novelty
from rlhp.policy.learners.replay import ReplayBuffer
from rlhp.policy.rewards.sources import RewardSource, TaskReward
from tests.support.parts import counting, spec_of


class ByOutcome(RewardSource):
    version = 1
    absorbing = 0.0

    def __init__(self):
        self.steps_paid = 0

    def __call__(self, transitions: Transitions):
        self.steps_paid += transitions.terminated.size
        return self.version * transitions.outcomes[..., 0]


def buffer_of(*rollouts, capacity=100):
    buffer = ReplayBuffer(spec_of("Pendulum-v1"), capacity)
    for rollout in rollouts:
        buffer.add(rollout)
    return buffer


def drawn(buffer, absorbing=0.0, count=2000, **sac):
    settings = SACSettings(gamma=0.5, **{"recent_share": 0} | sac)
    return buffer.sample(count, buffer.paid(ByOutcome(), "a"), absorbing, settings, np.random.default_rng(0))


def targets(batch):
    """By the step's number."""
    rows = zip(batch.observations[:, 0], batch.returns, batch.discounts, batch.following[:, 0], strict=True)
    return {start: tuple(rest) for start, *rest in rows}


def test_each_step_of_each_rollout_has_its_reward_and_its_outcome():
    found = targets(drawn(buffer_of(counting(0, 2), counting(7, 9))))
    assert found == {step: (step + 1, 1 / 2, step + 1) for step in (0, 1, 7, 8)}


def test_a_time_limit_bootstraps_and_a_real_end_earns_the_absorbing_reward_for_ever():
    ends = np.array([[False], [True], [False]])
    limited, ended = (
        buffer_of(dataclasses.replace(counting(0, 3), **{kind: ends})) for kind in ("truncated", "terminated")
    )
    assert targets(drawn(limited, absorbing=10))[1] == (2, 1 / 2, 2)
    assert targets(drawn(ended, absorbing=10))[1][:2] == (2 + 20 / 2, 0)


def test_only_the_latest_steps_are_kept():
    found = targets(drawn(buffer_of(counting(0, 3), counting(3, 7), capacity=5)))
    assert found == {step: (step + 1, 1 / 2, step + 1) for step in range(2, 7)}


def test_a_share_of_each_batch_is_recent():
    batch = drawn(buffer_of(counting(0, 100_000), capacity=100_000), count=20_000, recent_share=0.5)
    assert (batch.observations[:, 0] >= 90_000).mean() == pytest.approx(0.55, abs=0.01)


def test_old_steps_are_paid_again_when_the_reward_changes_and_only_then():
    buffer, reward = buffer_of(counting(0, 3)), ByOutcome()
    buffer.paid(reward, "a")
    buffer.add(counting(3, 5))
    assert buffer.paid(reward, "a").ravel().tolist() == [1, 2, 3, 4, 5] and reward.steps_paid == 5
    reward.version = 2
    assert buffer.paid(reward, "a").ravel().tolist() == [2, 4, 6, 8, 10]


def test_a_rewards_zero_and_scale_mean_nothing():
    def standardised(shift, scale):
        class Moved(ByOutcome):
            absorbing = shift + scale * 7

            def __call__(self, transitions):
                return shift + scale * transitions.outcomes[..., 0]

        rewards, absorbing = buffer_of(counting(0, 2)).standardised(Moved(), "a")
        return [*rewards.ravel(), absorbing]

    assert standardised(0, 1) == pytest.approx([-1, 1, 11]) == standardised(-40, 3)


def test_it_holds_the_true_reward_only_where_it_was_given():
    paid = dataclasses.replace(counting(0, 2), task_rewards=np.float32([[8], [9]]))
    assert buffer_of(paid).paid(TaskReward(), "a").ravel().tolist() == [8, 9]
    with pytest.raises(AssertionError):
        buffer_of(counting(0, 2)).paid(TaskReward(), "a")


def test_novelty_is_the_distance_to_a_near_neighbour():
    visited = np.arange(20, dtype=np.float32)[:, None] * [-0.1, 0, 0]
    np.testing.assert_allclose(Novelty(visited, Moments((3,)))(counting(0, 2)).ravel(), [1.4, 2.4], rtol=1e-4)
