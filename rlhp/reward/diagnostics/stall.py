"""Notices a policy that has stalled, or that is worse than random play. Both are judged by the learned reward."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from rlhp.core.segments import Segment
from rlhp.reward.feedback.comparisons import Comparison, sides
from rlhp.reward.model.base import RewardModel

_CHECKS = 4
_MOST_COMPARISONS = 150
_LEAST_GAIN, MOST_SHORTFALL = 0.1, 0.5  # in deviations of the labelled segments' rewards
_LATEST_RESTART = 0.85  # as a share of the run. Below random play, even a little learning is a gain
_STALLED = (
    "The policy has stopped improving, though some labelled clips are clearly better than anything that it does. "
    "More labels will not mend that. Start a new run with --load_prefs_dir to keep these labels, and try more "
    "exploration (--ent_coef) or another --algo."
)


def shortfall(present: np.ndarray, labelled: np.ndarray) -> float:
    """Each is [segment], a mean reward. Only the best are compared, since a good episode has dull parts too."""
    return float((np.quantile(labelled, 0.9) - np.quantile(present, 0.95)) / max(labelled.std(), 1e-9))


class StallMonitor:
    """warning: set while the policy no longer gains, though labelled clips show that better can be done.

    random_play: given where the policy began as a clone of demonstrations, or under other instructions.
    """

    WORKING_STATE = ("_random_play", "_checks", "warning")

    def __init__(self, random_play: Sequence[Segment] = ()) -> None:
        self._random_play = random_play
        self._checks: deque[Sequence[Segment]] = deque(maxlen=_CHECKS)
        self.warning: str | None = None

    def needs_restart(self, present: Sequence[Segment], progress: float, ensemble: RewardModel) -> bool:
        """Once, if it is clearly below `random_play`. A settled policy explores too little to unlearn its ways."""
        if not self._random_play or progress > _LATEST_RESTART:
            return False
        own, random = map(ensemble.mean_rewards, (present, self._random_play))
        if own.mean() < random.mean() - MOST_SHORTFALL * random.std():
            self._random_play = ()
        return not self._random_play

    def check(self, present: Sequence[Segment], ensemble: RewardModel, comparisons: Sequence[Comparison]) -> None:
        checks = self._checks
        checks.append(present)
        if len(checks) == _CHECKS:
            groups = [*checks[0], *checks[1]], [*checks[2], *checks[3]], sides(comparisons[-_MOST_COMPARISONS:])
            earlier, later, labelled = map(ensemble.mean_rewards, groups)
            is_level = later.mean() - earlier.mean() < _LEAST_GAIN * labelled.std()
            self.warning = _STALLED if is_level and shortfall(later, labelled) > MOST_SHORTFALL else None

    def forget(self) -> None:
        self._checks.clear()
        self.warning = None
