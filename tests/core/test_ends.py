import numpy as np
import pytest

from rlhp.core.ends import absorbing_value, ending_gain, least_deviation, with_absorbing_value


def test_an_end_pays_for_the_absorbing_state_from_the_next_step_on():
    assert absorbing_value(-1.0, 0.9) == pytest.approx(-10)
    np.testing.assert_allclose(with_absorbing_value(np.array([2.0, 2.0]), np.array([False, True]), -1.0, 0.9), [2, -7])


def test_an_end_is_at_most_ten_deviations_away_and_a_good_one_is_never_paid_less_than_once():
    assert least_deviation(-4.0, 1.0) == 0.5
    assert (ending_gain(horizon=100, clip_steps=25), ending_gain(horizon=10, clip_steps=25)) == (4, 1)
