"""What values formulas take in some segments."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from rlhp.core.segments import Segment
from rlhp.reward.model.clips import batches, live_steps
from rlhp.terms.formula import Formula
from rlhp.terms.signals import Signals

Item = TypeVar("Item")
KNOTS = 24
_MOST_STEPS = 4000
_TAIL = 0.005  # of the values, on each side. It may hold a sensor's glitches
_ROOM = 3
_ROUND_STEPS = np.array([1, 2, 2.5, 5, 10])


def rounded(value: float, digits: int = 6) -> float:
    return float(f"{value:.{digits}g}")


def spread_out(items: Sequence[Item], count: int) -> list[Item]:
    """At most so many, evenly from the first to the last."""
    return [items[i] for i in np.linspace(0, len(items) - 1, min(count, len(items))).astype(int)]


class Ranges(NamedTuple):
    """Each is [formula]. low, high: without the rarest values. is_flag: it takes only two values.

    step: a round number, whose multiples cover the range in `KNOTS` of them. Numbers in terms are such multiples.
    """

    low: np.ndarray
    high: np.ndarray
    deviation: np.ndarray
    step: np.ndarray
    is_flag: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Ranges":
        """values: [formula, step]."""
        ordered, tail = np.sort(values, 1), int(_TAIL * values.shape[1])
        is_rare = ordered[:, tail] == ordered[:, -1 - tail]
        low, high = (np.where(is_rare, ordered[:, a], ordered[:, b]) for a, b in ((0, tail), (-1, -1 - tail)))
        least = np.maximum((high - low) / (KNOTS - 2), 1e-30)
        power = 10 ** np.floor(np.log10(least))
        step = power * _ROUND_STEPS[np.searchsorted(_ROUND_STEPS, (least / power).clip(1, 10))]
        is_flag = ((values == low[:, None]) | (values == high[:, None])).all(1)
        return cls(low, high, values.clip(low[:, None], high[:, None]).std(1), step, is_flag)

    @property
    def knots(self) -> np.ndarray:
        """[formula, knot]"""
        return np.asarray((np.floor(self.low / self.step)[:, None] + np.arange(KNOTS)) * self.step[:, None])

    @property
    def columns(self) -> tuple[np.ndarray, np.ndarray]:
        """`low` and `high`, to cut values with."""
        return self.low[:, None], self.high[:, None]

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Beyond these, a value is wild."""
        return self.low - _ROOM * (self.high - self.low), self.high + _ROOM * (self.high - self.low)

    def at(self, share: float) -> np.ndarray:
        """[formula]: the knot nearest to this share of the way from low to high."""
        return np.asarray(np.round((self.low + share * (self.high - self.low)) / self.step) * self.step)

    def take(self, rows: np.ndarray | list[int]) -> "Ranges":
        return Ranges._make(array[rows] for array in self)


class Survey:
    """Of a bounded number of the segments' real steps."""

    def __init__(self, signals: Signals, segments: Sequence[Segment], most_steps: int = _MOST_STEPS) -> None:
        self.signals = signals
        self.segments = spread_out(segments, max(2, most_steps * len(segments) // sum(s.steps for s in segments)))
        self._batches = [(live_steps(some), evaluator) for some, evaluator in batches(signals, self.segments, ())]

    def values(self, formulas: Sequence[Formula]) -> np.ndarray:
        """[formula, step]"""
        each = self._batches
        if any(formula.memories for formula in formulas):
            each = [(live_steps(some), own) for some, own in batches(self.signals, self.segments, formulas)]
        return np.concatenate([evaluator.branch().stacked(formulas)[:, live] for live, evaluator in each], 1)
