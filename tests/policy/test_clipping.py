import numpy as np
import pytest

from rlhp.policy.rewards.clipping import RewardClipper


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_reward_is_cut_only_until_it_recurs_and_never_at_an_end(unit):
    ceiling, going = RewardClipper(), np.zeros(100, bool)
    rewards = np.append(np.full(99, -unit), 1e6 * unit)
    ceiling.observe(rewards, going)
    assert ceiling(rewards, going) / unit == pytest.approx([-1] * 99 + [20])
    np.testing.assert_array_equal(ceiling(rewards, ~going), rewards)
    ceiling.observe(rewards, going)
    np.testing.assert_array_equal(ceiling(rewards, going), rewards)
