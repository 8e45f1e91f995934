"""Whether the policy still gains on a reward that no label will change, and so how long its run is to be.

The learning rate falls to 0 at the planned end. So a run is not stopped or continued: its end is moved.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

_CHECKS, _FIRST_CHECK, _GROWING_CHECK = 10, 5, 8  # in a plan; the first that may shorten it, and lengthen it
# The latest steps, whose episodes are compared, as shares of the plan: to shorten it, and to lengthen it.
_FLAT_SPAN, _GROWING_SPAN, _LEAST_SPAN = 0.3, 0.2, 0.1
_LEAST_EPISODES = 16
_GROWTH, _COOLING = 1.25, 1.1
_CLEAR_ERRORS, _FLAT_ERRORS = 2.0, 0.5
# In a step, as shares of the deviation of steps' rewards. A larger error could hide a gain that matters.
_LEAST_GAIN, _MOST_ERROR = 0.003, 0.05


def gain_in(paid: Sequence[float]) -> tuple[float, float]:
    """How much the later half of these episodes is paid beyond the earlier half, and the standard error of that."""
    earlier, later = np.array_split(np.array(paid), 2)
    return later.mean() - earlier.mean(), math.sqrt(earlier.var(ddof=1) / len(earlier) + later.var(ddof=1) / len(later))


class GainWatch:
    """most_steps: the run never grows beyond. total: the latest plan's, or what it has asked for since."""

    def __init__(self, most_steps: int, n_envs: int) -> None:
        self._most_steps, self._n_envs = most_steps, n_envs
        self.total: int | None = None
        self._episodes: list[tuple[int, float]] = []  # the step at which each ended, and its mean reward
        self._since: int | None = None
        self._begun_earlier = 0

    def forget(self) -> None:
        """The reward may yet change."""
        self._episodes, self._since, self.total = [], None, None

    def add(self, paid: Sequence[float], deviation: float, began: int, steps: int, total: int) -> int | None:
        """After a rollout from `began` to `steps`. Returns a new total, if the plan's is to change.

        paid: the mean reward of each episode that ended. deviation: of the rewards of its steps.
        """
        self.total = total
        if self._since is None:
            self._since, self._begun_earlier = began, self._n_envs
        counted, self._begun_earlier = paid[self._begun_earlier :], max(0, self._begun_earlier - len(paid))
        self._episodes = [one for one in self._episodes if one[0] > steps - _FLAT_SPAN * total]
        self._episodes += [(steps, value) for value in counted]
        check, span = steps * _CHECKS // total, (steps - self._since) / total
        is_due = began * _CHECKS // total < check and _FIRST_CHECK <= check < _CHECKS - 1
        latest = [value for ended, value in self._episodes if ended > steps - _GROWING_SPAN * total]
        if not is_due or span < _LEAST_SPAN or len(latest) < _LEAST_EPISODES:
            return None
        least, (gain, error) = _LEAST_GAIN * deviation, gain_in(latest)
        if check >= _GROWING_CHECK and gain > max(_CLEAR_ERRORS * error, least):
            self.total = max(total, min(round(_GROWTH * total), self._most_steps))
        elif span >= _FLAT_SPAN:
            gain, error = gain_in([value for _, value in self._episodes])
            if gain <= max(_FLAT_ERRORS * error, least) and error <= _MOST_ERROR * deviation:
                self.total = min(total, round(_COOLING * steps))
        return None if self.total == total else self.total

    def state(self) -> dict[str, Any]:
        return {"total": self.total, "episodes": self._episodes, "since": self._since, "earlier": self._begun_earlier}

    def restore(self, state: dict[str, Any]) -> None:
        self.total, self._since, self._begun_earlier = state["total"], state["since"], state["earlier"]
        self._episodes = [(steps, value) for steps, value in state["episodes"]]
