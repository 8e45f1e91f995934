"""Families of terms. Each sums all its terms over many segments with one product of matrices."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from rlhp.reward.library.shapes import Shape, tabulated
from rlhp.reward.library.survey import KNOTS, Ranges, Survey, rounded
from rlhp.terms.evaluation import Evaluator
from rlhp.terms.formula import Formula

_CLEARLY_OTHER = 0.4  # the share of a term's variance that a simpler one leaves unexplained


def _novelty(covariance: np.ndarray, deviation: np.ndarray, simpler_deviation: np.ndarray) -> np.ndarray:
    """From 0 to 1, how well the steps so far tell a term from a simpler one.

    Where they cannot, the simpler must do. A peak just past the fastest step would keep the policy from ever going
    faster, and so no label could put it right.
    """
    most = (deviation * simpler_deviation).clip(1e-300)
    unexplained = 1 - (covariance.clip(-most, most) / most) ** 2
    return np.asarray((unexplained / _CLEARLY_OTHER).clip(0, 1) ** 2)


class Facts(NamedTuple):
    """Each is [term]. mass: its prior chance, as a share of the library's. sign: of its weight, or 0 for either.

    mean, deviation, span: of its values over steps.
    """

    mass: np.ndarray
    sign: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray
    span: np.ndarray


class Family(Protocol):
    """parts: the formulas that it computes."""

    facts: Facts

    @property
    def parts(self) -> Sequence[Formula]: ...

    def formula(self, term: int) -> Formula: ...

    def summed(self, evaluator: Evaluator, weights: np.ndarray) -> np.ndarray:
        """[n, term]. weights: [time, n], of the steps."""


class Listed:
    """Any formulas, each computed by itself."""

    def __init__(self, survey: Survey, formulas: Sequence[Formula], masses: np.ndarray, signs: np.ndarray) -> None:
        self.parts, values = formulas, survey.values(formulas)
        ranges = Ranges.of(values, formulas)
        mean = values.clip(*ranges.columns).mean(1)
        self.facts = Facts(masses, signs, mean, ranges.deviation, ranges.high - ranges.low)
        self.bounds = ranges.bounds

    def formula(self, term: int) -> Formula:
        return self.parts[term]

    def summed(self, evaluator: Evaluator, weights: np.ndarray) -> np.ndarray:
        return np.asarray(np.einsum("ktn,tn->nk", evaluator.stacked(self.parts, self.bounds), weights))


class Shaped:
    """Each shape of each quantity.

    A segment's steps are shared out among the quantity's knots, as a histogram. A shape is then computed only at the
    knots, so that a hundred shapes cost little more than one.
    """

    def __init__(self, survey: Survey, quantities: Sequence[tuple[Formula, float]], shapes: Sequence[Shape]) -> None:
        """quantities: each with its mass, which its shapes share. shapes: the first is the quantity itself."""
        self.parts, self._shapes = [formula for formula, _ in quantities], shapes
        values = survey.values(self.parts)
        self._ranges = ranges = Ranges.of(values)
        self._table = table = tabulated(shapes, ranges)
        shares = self._histograms(values[..., None], np.full((values.shape[1], 1), 1 / values.shape[1]))
        mean = (shares @ table.values)[:, 0]
        centred = table.values - mean[:, None]
        deviation, sizes = np.sqrt((shares @ centred**2)[:, 0]), np.abs(centred).max(1).clip(1e-300)
        self._centred = (centred / sizes[:, None]).astype(np.float32)  # as they are, they might not fit into that
        is_seen = shares[:, 0, :, None] > 0
        span = np.where(is_seen, table.values, -np.inf).max(1) - np.where(is_seen, table.values, np.inf).min(1)
        odds = table.odds * (span > 0)
        covariance = (shares @ (centred * centred[..., :1]))[:, 0]
        passed_on = odds * (1 - _novelty(covariance, deviation, deviation[:, :1]))
        odds = odds - passed_on
        odds[:, 0] = passed_on.sum(1)
        mass = np.array([mass for _, mass in quantities])[:, None] * odds / odds.sum(1, keepdims=True).clip(1e-9)
        self._kept = np.flatnonzero(mass)
        self._sizes = sizes.ravel()[self._kept]
        signs = np.broadcast_to([shapes[i].sign for i in table.shapes], mass.shape)
        self.facts = Facts._make(array.ravel()[self._kept] for array in (mass, signs, mean, deviation, span))

    def _histograms(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """values: [quantity, time, n]. Returns [quantity, n, knot]."""
        (count, _, n), ranges = values.shape, self._ranges
        places = ((values - ranges.knots[:, :1, None]) / ranges.step[:, None, None]).clip(0, KNOTS - 1.0001)
        below = places.astype(np.intp)
        upper = (places - below) * weights
        below += KNOTS * np.arange(count * n).reshape(count, 1, n)
        shares = np.bincount(below.ravel(), (weights - upper).ravel(), count * n * KNOTS)
        shares[1:] += np.bincount(below.ravel(), upper.ravel(), count * n * KNOTS)[:-1]
        return shares.reshape(count, n, KNOTS)

    def formula(self, term: int) -> Formula:
        table = self._table
        quantity, column = divmod(int(self._kept[term]), len(table.shapes))
        centre, width = (rounded(array[quantity, column]) for array in (table.centres, table.widths))
        return self._shapes[table.shapes[column]].formula(self.parts[quantity], centre, width)

    def summed(self, evaluator: Evaluator, weights: np.ndarray) -> np.ndarray:
        sums = self._histograms(evaluator.stacked(self.parts), weights).astype(np.float32) @ self._centred
        centred = sums.swapaxes(0, 1).reshape(weights.shape[1], -1)[:, self._kept] * self._sizes
        return np.asarray(centred + weights.sum(0)[:, None] * self.facts.mean)


class Products:
    """Each of some formulas times each of some others, where the two share no signal or `may_share`."""

    def __init__(
        self,
        survey: Survey,
        lefts: Sequence[tuple[Formula, float]],
        rights: Sequence[tuple[Formula, float]],
        mass: float,
        may_share: bool = False,
    ) -> None:
        """lefts, rights: each with how plausible it is. mass: of them all."""
        self.parts, self._split = [formula for formula, _ in (*lefts, *rights)], len(lefts)
        values = survey.values(self.parts)
        ranges = Ranges.of(values, self.parts)
        self._bounds, steps = ranges.bounds, values.shape[1]
        left, right = np.split(values.clip(*ranges.columns), [len(lefts)])
        mean = left @ right.T / steps
        deviation = np.sqrt((left**2 @ right.T**2 / steps - mean**2).clip(0))
        (sizes, other_sizes), (spans, other_spans) = (
            np.split(array, [len(lefts)]) for array in (np.maximum(-ranges.low, ranges.high), ranges.high - ranges.low)
        )
        span = np.maximum(np.outer(sizes, other_spans), np.outer(spans, other_sizes))
        odds = np.outer([odds for _, odds in lefts], [odds for _, odds in rights]) * (np.outer(spans, other_spans) > 0)
        if not may_share:
            odds *= np.array([[a.signals.isdisjoint(b.signals) for b, _ in rights] for a, _ in lefts])
        with_left = left**2 @ right.T / steps - mean * left.mean(1)[:, None], left.std(1)[:, None]
        with_right = left @ right.T**2 / steps - mean * right.mean(1), right.std(1)
        novelty = np.minimum(*(_novelty(both, deviation, own) for both, own in (with_left, with_right)))
        self._kept = np.flatnonzero(odds * novelty * (deviation > 1e-6 * span))
        arrays = mass * odds * novelty / max(odds.sum(), 1e-9), 0 * odds, mean, deviation, span
        self.facts = Facts._make(array.ravel()[self._kept] for array in arrays)

    def formula(self, term: int) -> Formula:
        left, right = divmod(int(self._kept[term]), len(self.parts) - self._split)
        return self.parts[left] * self.parts[self._split + right]

    def summed(self, evaluator: Evaluator, weights: np.ndarray) -> np.ndarray:
        left, right = np.split(evaluator.stacked(self.parts, self._bounds), [self._split])
        sums = np.ascontiguousarray((left * weights).transpose(2, 0, 1)) @ np.ascontiguousarray(right.T)
        return np.asarray(sums.reshape(len(sums), -1)[:, self._kept])
