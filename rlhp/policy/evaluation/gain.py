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
# In a step, as shares of the widest deviation of a rollout's rewards. A larger error could hide a gain that matters.
_LEAST_GAIN, _MOST_ERROR = 0.003, 0.05
_MEDIAN_RATE = 0.02


class GainWatch:
    """most_steps: the run never grows beyond. total: the latest plan's, or what it has asked for since."""

    def __init__(self, most_steps: int, n_envs: int) -> None:
        self._most_steps, self._n_envs = most_steps, n_envs
        self.total: int | None = None
        self._episodes: list[list[float]] = []  # each one's last step in the run, its return and its length
        self._since: int | None = None
        self._begun_earlier, self._median, self._deviation = 0, 0.0, 0.0

    def forget(self) -> None:
        """The reward may yet change."""
        self._episodes, self._since, self.total = [], None, None

    def add(
        self, episodes: Sequence[tuple[float, float]], rewards: np.ndarray, began: int, steps: int, total: int
    ) -> int | None:
        """After a rollout from `began` to `steps`. Returns a new total, if the plan's is to change.

        episodes: the return and the length of each that ended. rewards: of the rollout's steps.
        """
        self.total, median = total, float(np.median(rewards))
        if self._since is None:
            self._since, self._begun_earlier, self._median, self._deviation = began, self._n_envs, median, 0.0
        self._deviation = deviation = max(self._deviation, float(rewards.std()))
        self._median += _MEDIAN_RATE * (median - self._median)
        self._episodes = [one for one in self._episodes if one[0] > steps - _FLAT_SPAN * total]
        self._episodes += [[steps, *one] for one in episodes[self._begun_earlier :]]
        self._begun_earlier = max(0, self._begun_earlier - len(episodes))

        check, span = steps * _CHECKS // total, (steps - self._since) / total
        is_due = began * _CHECKS // total < check and _FIRST_CHECK <= check < _CHECKS - 1
        latest = [one for one in self._episodes if one[0] > steps - _GROWING_SPAN * total] if is_due else []
        if span < _LEAST_SPAN or len(latest) < _LEAST_EPISODES:
            return None
        gain, error = self._gain_in(latest)
        if check >= _GROWING_CHECK and gain > max(_CLEAR_ERRORS * error, _LEAST_GAIN * deviation):
            self.total = max(total, min(round(_GROWTH * total), self._most_steps))
        elif span >= _FLAT_SPAN:
            gain, error = self._gain_in(self._episodes)
            if gain <= max(_FLAT_ERRORS * error, _LEAST_GAIN * deviation) and error <= _MOST_ERROR * deviation:
                self.total = min(total, round(_COOLING * steps))
        return None if self.total == total else self.total

    def _gain_in(self, episodes: Sequence[Sequence[float]]) -> tuple[float, float]:
        """What the later half earns beyond the earlier, for each step of a usual episode, and its standard error.

        A learned reward has no zero, so where lengths differ, a return counts from the median step's reward. In a game,
        that is a step in which nothing happens.
        """
        _, returns, lengths = np.transpose(episodes)
        earlier, later = np.array_split((returns - self._median * lengths) / lengths.mean(), 2)
        variance = earlier.var(ddof=1) / len(earlier) + later.var(ddof=1) / len(later)
        return later.mean() - earlier.mean(), math.sqrt(variance)

    def state(self) -> dict[str, Any]:
        counts = {"total": self.total, "since": self._since, "begun_earlier": self._begun_earlier}
        return counts | {"episodes": self._episodes, "median": self._median, "deviation": self._deviation}

    def restore(self, state: dict[str, Any]) -> None:
        self.total, self._since, self._begun_earlier = state["total"], state["since"], state["begun_earlier"]
        self._episodes, self._median, self._deviation = state["episodes"], state["median"], state["deviation"]
