import numpy as np
import pytest

from rlhp.reward.diagnostics.stall import StallMonitor
from tests.support.feedback import compared

LABELLED = [compared(i, i, 10 - i, 1.0) for i in range(11)]  # a segment stands for its own reward


class Ensemble:
    mean_rewards = staticmethod(np.array)


def warning_after(monitor, levels):
    for level in levels:
        monitor.check(np.linspace(0, level, 20), Ensemble, LABELLED)
    return monitor.warning


@pytest.mark.parametrize("levels", [[1, 2, 3, 4, 5, 6], [9] * 6], ids=["still improving", "as good as the best clips"])
def test_a_healthy_policy_is_left_alone(levels):
    assert warning_after(StallMonitor(), levels) is None


def test_it_warns_of_a_stalled_policy_until_that_gains():
    monitor = StallMonitor()
    assert "More labels will not" in warning_after(monitor, [3] * 4)
    assert warning_after(monitor, [9, 9]) is None


@pytest.mark.parametrize(("reward", "progress", "restarts"), [(1, 0.3, 1), (1, 0.95, 0), (5, 0.3, 0)])
def test_a_clone_below_random_play_starts_afresh_once_while_there_is_time_to_learn(reward, progress, restarts):
    monitor = StallMonitor(random_play=[4, 5, 6])
    assert sum(monitor.needs_restart([reward], progress, Ensemble) for _ in range(3)) == restarts
