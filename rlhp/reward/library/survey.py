"""What values formulas take in some segments."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from rlhp.core.segments import Segment
from rlhp.reward.model.clips import batches, live_steps
from rlhp.terms.formula import COMPARISONS, Formula
from rlhp.terms.signals import Signals

Item = TypeVar("Item")
KNOTS = 24
_MOST_STEPS, _ENDING_STEPS = 4000, 4
_TAIL = 0.005  # of the values, on each side. It may hold a sensor's glitches
_ROOM = 3  # ranges, beyond which a value is wild
_FAR, _FAR_MARGIN = 1e30, 0.25  # values that large stand for "out of reach", and count as this share past the others
_ROUND_STEPS = np.array([1, 2, 2.5, 5, 10])


def rounded(value: float, digits: int = 14) -> float:
    """By default it loses only the noise of arithmetic, since a signal may vary little beside its offset."""
    return float(f"{value:.{digits}g}")


def spread_out(items: Sequence[Item], count: int) -> list[Item]:
    """At most so many, evenly from the first to the last."""
    return [items[i] for i in np.linspace(0, len(items) - 1, min(count, len(items))).astype(int)]


def _is_bounded(formula: Formula) -> bool:
    if formula.op in ("*", "-", "clip"):
        return all(map(_is_bounded, formula.arguments[formula.op == "clip" :]))
    return formula.op in ("number", "near", "tanh", "ever", "ended", *COMPARISONS)


def _within_reach(values: np.ndarray, are_far: np.ndarray) -> np.ndarray:
    low, high = np.where(are_far, _FAR, values).min(1)[:, None], np.where(are_far, -_FAR, values).max(1)[:, None]
    margin = _FAR_MARGIN * np.where(high > low, high - low, 1)
    return np.asarray(values.clip(low - margin, high + margin))


class Ranges(NamedTuple):
    """Each is [formula]. low, high: without the rarest values. is_flag: it takes only two values.

    step: a round number, whose multiples cover the range in `KNOTS` of them. Numbers in terms are such multiples.
    room: how far past its range a value may count.
    """

    low: np.ndarray
    high: np.ndarray
    deviation: np.ndarray
    step: np.ndarray
    is_flag: np.ndarray
    room: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, formulas: Sequence[Formula] = ()) -> "Ranges":
        """values: [formula, step]. formulas: if given, those that can have no wild value are never cut."""
        are_far, tail = np.abs(values) >= _FAR, int(_TAIL * values.shape[1])
        is_often_far = (are_far.sum(1) > tail) & ~are_far.all(1)
        if is_often_far.any():
            values = np.where(is_often_far[:, None], _within_reach(values, are_far), values)
        ordered = np.sort(values, 1)
        is_rare = ordered[:, tail] == ordered[:, -1 - tail]
        is_rare[bounded := [i for i, formula in enumerate(formulas) if _is_bounded(formula)]] = True
        low, high = (np.where(is_rare, ordered[:, a], ordered[:, b]) for a, b in ((0, tail), (-1, -1 - tail)))
        least = np.maximum((high - low) / (KNOTS - 2), 1e-30)
        power = 10 ** np.floor(np.log10(least))
        step = power * _ROUND_STEPS[np.searchsorted(_ROUND_STEPS, (least / power).clip(1, 10))]
        is_flag = ((values == low[:, None]) | (values == high[:, None])).all(1)
        room = np.where(is_often_far, 0, _ROOM * (high - low))
        room[bounded] = room[bounded].clip(1)
        return cls(low, high, values.clip(low[:, None], high[:, None]).std(1), step, is_flag, room)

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
        return self.low - self.room, self.high + self.room

    def at(self, share: float) -> np.ndarray:
        """[formula]: the knot nearest to this share of the way from low to high."""
        return np.asarray(np.round((self.low + share * (self.high - self.low)) / self.step) * self.step)

    def take(self, rows: np.ndarray | list[int]) -> "Ranges":
        return Ranges._make(array[rows] for array in self)


class Survey:
    """Of a bounded number of the segments' real steps. share: of the segments, that it has."""

    def __init__(self, signals: Signals, segments: Sequence[Segment], most_steps: int = _MOST_STEPS) -> None:
        self.signals, self._ended = signals, [segment for segment in segments if segment.ended_early]
        self.segments = spread_out(segments, max(2, most_steps * len(segments) // sum(s.steps for s in segments)))
        self.share = len(self.segments) / len(segments)
        self._batches = [(live_steps(some), evaluator) for some, evaluator in batches(signals, self.segments, ())]

    @cached_property
    def of_ends(self) -> "Survey | None":
        """Of the last steps of episodes that really end. The one that matters may be too rare for any sample."""
        ends = [one.cut(max(0, one.steps - _ENDING_STEPS), one.steps + 1) for one in self._ended]
        return Survey(self.signals, ends) if ends else None

    def values(self, formulas: Sequence[Formula]) -> np.ndarray:
        """[formula, step]"""
        each = self._batches
        if any(formula.memories for formula in formulas):
            each = [(live_steps(some), own) for some, own in batches(self.signals, self.segments, formulas)]
        return np.concatenate([evaluator.branch().stacked(formulas)[:, live] for live, evaluator in each], 1)
