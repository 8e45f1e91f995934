from types import SimpleNamespace

import numpy as np
import pytest

from rlhp.config.reward import RewardSettings
from rlhp.reward.diagnostics import coverage
from rlhp.reward.gradients.network_fitter import NetworkFitter
from tests.support.feedback import compared

LABELLED, PRESENT = np.linspace(-1, 1, 40), np.linspace(1.8, 2.2, 10)


def measured(*members):
    """A segment is a number here, and a member is a function of it."""
    ensemble = SimpleNamespace(
        settings=RewardSettings(),
        returns=lambda segments: np.stack([member(np.array(segments)) for member in members]),
    )
    comparisons = [compared(0, left, right, 1) for left, right in LABELLED.reshape(-1, 2)]
    return coverage.measure(NetworkFitter(ensemble), comparisons, PRESENT)


def test_rewards_that_differ_only_in_scale_and_offset_leave_no_doubt():
    found = measured(lambda x: x, lambda x: 1.5 * x + 7, lambda x: 0.5 * x - 2)
    assert found.disagreement == pytest.approx(0, abs=1e-6) and found.concern is None


def test_rewards_that_part_beyond_the_labels_are_a_guess():
    found = measured(lambda x: x, lambda x: np.minimum(x, 1), lambda x: 3 * np.minimum(x, 2.4 - x))
    assert "left what the labels cover" in found.concern


def test_a_member_that_pays_the_same_for_everything_gives_finite_figures():
    found = measured(lambda x: x, np.ones_like)
    assert np.isfinite([found.agreement, found.disagreement, found.overshoot]).all() and found.concern
