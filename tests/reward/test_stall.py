import numpy as np
import pytest

from rlhp.reward.diagnostics.stall import StallMonitor
from tests.support.feedback import compared

LABELLED = [compared(i, i, 10 - i, 1.0) for i in range(11)]  # a segment stands for its own reward


class Ensemble:
    lasting_rewards = staticmethod(np.array)


def restarts(monitor, levels, progress=0.2):
    return [monitor.check(np.linspace(0, level, 20), progress, Ensemble, LABELLED) for level in levels]


@pytest.mark.parametrize("levels", [[1, 2, 3, 4, 5, 6], [9] * 6], ids=["still improving", "as good as the best clips"])
def test_a_healthy_policy_is_left_alone(levels):
    monitor = StallMonitor(may_restart=True)
    assert not any(restarts(monitor, levels)) and monitor.warning is None


def test_a_stalled_policy_is_restarted_twice_and_then_it_says_so():
    monitor = StallMonitor(may_restart=True)
    assert np.flatnonzero(restarts(monitor, [3] * 12)).tolist() == [3, 7]
    assert "More labels will not" in monitor.warning
    restarts(monitor, [9, 9])
    assert monitor.warning is None


@pytest.mark.parametrize(("progress", "is_restarted"), [(0.3, True), (0.95, False)])
def test_a_clone_below_random_play_starts_afresh_only_while_there_is_time_to_learn(progress, is_restarted):
    monitor = StallMonitor(may_restart=False, random_play=[4, 5, 6])
    assert restarts(monitor, [1], progress) == [is_restarted]


@pytest.mark.parametrize(("may_restart", "progress", "advice"), [(True, 0.8, "Resume"), (False, 0.2, "--ent_coef")])
def test_where_it_may_not_restart_it_only_warns(may_restart, progress, advice):
    monitor = StallMonitor(may_restart)
    assert not any(restarts(monitor, [3] * 5, progress)) and advice in monitor.warning
