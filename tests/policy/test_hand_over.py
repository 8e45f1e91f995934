import numpy as np
import pytest

from rlhp.policy.evaluation.best_policy import is_clearly_better, scores_of

NEVER = np.zeros((100, 6), bool)


def lasting(*rewards):
    """Each episode earns so much at every step."""
    return scores_of(np.tile(np.float64(rewards), (100, 1)), NEVER, 0.0, 0.9)


def test_the_absorbing_state_follows_a_real_end_unless_ends_are_hidden():
    rewards, ends = np.float64([[1], [2], [9], [9]]), np.array([[False], [True], [False], [True]])
    scores = scores_of(rewards, ends, -1.0, 0.5)
    assert scores.returns == 1 + 2 - 1 - 1
    assert scores.values == pytest.approx(((1 + 0.5 * 1) + (2 + 0.5 * -2)) / 2)
    assert scores_of(rewards, ends, None, 0.5).returns == 21


def test_only_a_gap_beyond_both_chance_and_the_least_counts():
    last = lasting(0, 1, 2, 3, 4, 5)
    assert is_clearly_better(lasting(1, 2, 3, 4, 5, 6.1), last, least_gap=50)
    assert not is_clearly_better(lasting(1, 2, 3, 4, 5, 6.1), last, least_gap=150)
    assert not is_clearly_better(lasting(9, 0, 1, 9, 3, 4), last, least_gap=50)


def test_a_policy_that_loiters_does_not_displace_one_that_reaches_its_goal():
    rewards, ends = np.zeros((100, 6)), NEVER.copy()
    rewards[4], ends[4] = 30, True
    arriving, loitering = scores_of(rewards, ends, 0.0, 0.9), lasting(*[1] * 6)
    assert loitering.returns.mean() > arriving.returns.mean()
    assert not is_clearly_better(loitering, arriving, least_gap=0)
