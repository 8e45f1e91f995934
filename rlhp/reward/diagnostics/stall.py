"""The stall monitor: notices a policy that no longer improves, while labelled clips show that better can be done."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from rlhp.core.segments import Segment
from rlhp.reward.feedback.comparisons import Comparison, sides
from rlhp.reward.model.ensemble import Ensemble

_CHECKS = 4
_MOST_COMPARISONS = 150
# In deviations of the labelled segments' rewards.
_LEAST_GAIN, MOST_SHORTFALL = 0.1, 0.5
_MOST_RESTARTS = 2
_LATEST_RESTART = 0.55  # as a share of the run. A later one would leave too few steps to learn in
_LATEST_ESCAPE = 0.85  # from below random play, where a little learning is a gain. The last labels may first show that

_STUCK = "The policy has stopped improving, though some labelled clips are clearly better than anything that it does."
_TOO_LATE = f"{_STUCK} Resume with twice the --million_timesteps, and it will start afresh on the same labels."
_IN_VAIN = (
    f"{_STUCK} More labels will not mend that. "
    "Try more exploration (--ent_coef) or another --algo, with --load_prefs_dir to keep these labels."
)


def shortfall(present: np.ndarray, labelled: np.ndarray) -> float:
    """Each is [segment], a mean reward. Only the best are compared, since a good episode has dull parts too."""
    return float((np.quantile(labelled, 0.9) - np.quantile(present, 0.95)) / max(labelled.std(), 1e-9))


def is_stalled(earlier: np.ndarray, present: np.ndarray, labelled: np.ndarray) -> bool:
    gain = present.mean() - earlier.mean()
    return bool(shortfall(present, labelled) > MOST_SHORTFALL and gain < _LEAST_GAIN * labelled.std())


class StallMonitor:
    """warning: set while the policy is stalled and a restart cannot help.

    random_play: given where the policy began as a clone of demonstrations, or under other instructions. Below that,
        it has nothing to lose.
    """

    WORKING_STATE = ("_random_play", "_restarts_left", "_checks", "warning")

    def __init__(self, may_restart: bool, random_play: Sequence[Segment] = ()) -> None:
        self._random_play = random_play
        self._restarts_left = _MOST_RESTARTS * may_restart
        self._checks: deque[Sequence[Segment]] = deque(maxlen=_CHECKS)
        self.warning: str | None = None

    def check(
        self, present: Sequence[Segment], progress: float, ensemble: Ensemble, comparisons: Sequence[Comparison]
    ) -> bool:
        """Whether the policy should start afresh. progress: the share of the run that is done."""
        if self._random_play and progress <= _LATEST_ESCAPE:
            own, random = map(ensemble.lasting_rewards, (present, self._random_play))
            if own.mean() < random.mean() - MOST_SHORTFALL * random.std():
                self._random_play = ()
                return True
        checks = self._checks
        checks.append(present)
        if len(checks) < _CHECKS:
            return False
        groups = [*checks[0], *checks[1]], [*checks[2], *checks[3]], sides(comparisons[-_MOST_COMPARISONS:])
        if not is_stalled(*map(ensemble.lasting_rewards, groups)):
            self.warning = None
        elif not self._restarts_left or progress > _LATEST_RESTART:
            self.warning = _TOO_LATE if self._restarts_left else _IN_VAIN
        else:
            self._restarts_left -= 1
            self.forget()
            return True
        return False

    def forget(self) -> None:
        self._checks.clear()
        self.warning = None
