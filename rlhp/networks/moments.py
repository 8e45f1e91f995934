"""Running mean and deviation, for standardising inputs. No threshold here has a unit."""

from collections.abc import Mapping, Sequence

import numpy as np

from rlhp.core.spaces import Observations
from rlhp.networks.backends import NUMPY, Array, Backend

LIMIT = 10  # deviations

_MOST_FLOAT32 = float(np.finfo(np.float32).max)  # which many programs write for infinity
_MOST_SQUARABLE = 1e150
# The deviation of a number that has never varied. Any finite reading of it gives 0, and an infinite one the limit.
_STILL = _MOST_FLOAT32 / (2 * LIMIT)
# Outliers are a number's new range once they are this share of its recent changes, and more than a few.
_COMMON, _RECENT_READINGS, _FEW_OUTLIERS = 0.1, 20_000, 40
# A deviation that rests on so few changes is given up if the next ones are this much smaller.
_FEW_CHANGES, _DWARFED = 100, 20
# A wild reading stands for this multiple of the furthest usual one, and for at least so many deviations.
_BEYOND, _LEAST_LIMIT = 1.25, 2


def standardised(xp: Backend, values: Array, mean: Array, std: Array, limit: Array) -> Array:
    """float32, within ±limit. The rest is in float64, in which numbers that lie far from 0 keep their digits."""
    deviations = (xp.astype(values, np.float64) - mean) / std
    return xp.astype(xp.minimum(xp.maximum(deviations, -limit), limit), np.float32)


class Moments:
    """Of every value that it is given."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.count = 0.0
        self.mean = np.zeros(shape)
        self.variance = np.ones(shape)
        self.limit = np.full(shape, float(LIMIT))

    def update(self, batch: np.ndarray) -> None:
        """batch: [n, *shape]."""
        offsets = batch - self.mean
        self.count += len(batch)
        self._join(offsets.mean(0), offsets.var(0), len(batch) / self.count)

    def _join(self, shift: np.ndarray, variance: np.ndarray, share: np.ndarray | float) -> None:
        """Chan's formula. The new sample's mean lies `shift` from the old one's, and it is `share` of the whole."""
        self.variance = (1 - share) * (self.variance + share * shift**2) + share * variance
        self.mean = self.mean + share * shift

    @property
    def std(self) -> np.ndarray:
        return np.where(self.variance > 0, np.sqrt(self.variance), _STILL)

    def standardise(self, values: Array, xp: Backend = NUMPY) -> Array:
        return standardised(xp, values, self.mean, self.std, self.limit)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"count": np.array(self.count), "mean": self.mean, "variance": self.variance}

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.count, self.mean, self.variance = float(arrays["count"]), arrays["mean"], arrays["variance"]


class RobustMoments(Moments):
    """Running mean and deviation that ignore outliers and infinite values. Those standardise to the limit.

    An outlier lies beyond both `LIMIT` deviations and the number's reach, which a quantile of its first changes sets.
    So a flag's rare 1 is usual. The reach grows when outliers become common.

    epsilons: the precision of each number's type. Changes within that are rounding, and leave a number constant.
    limit: `LIMIT`, so that a rare event stands far out of a sensor's noise. But if a number that has had wild readings
        otherwise moves smoothly from row to row, it is just beyond the usual ones, which one glitch must not outweigh.
    origin: where each number's 0 lies once it is standardised; or its mean, if 0 is beyond the limit.
    """

    _STORED = ("_std", "limit", "origin", "_usual", "_reach", "_changes", "_outliers", "_furthest")
    WORKING_STATE = ("count", "mean", "variance", *_STORED)

    def __init__(self, epsilons: np.ndarray) -> None:
        super().__init__(shape := epsilons.shape)
        self._rounding = 2 * epsilons
        self._std, self.origin = np.ones(shape), np.zeros(shape, np.float32)
        # For each number: the share of `count` that was usual, its reach, its changes, its recent outliers, and
        # the furthest that a usual reading has lain from the mean.
        self._usual, self._reach, self._changes, self._outliers, self._furthest = np.zeros((5, *shape))

    @staticmethod
    def of(values: np.ndarray) -> "RobustMoments":
        """values: [n, number]."""
        moments = RobustMoments(np.full(values.shape[1], np.finfo(values.dtype).eps, float))
        moments.update(values)
        return moments

    @property
    def std(self) -> np.ndarray:
        return self._std

    def update(self, batch: np.ndarray) -> None:
        """batch: [n, number]. No array is written in place, so a shallow copy is a snapshot."""
        n, rows = len(batch), np.ascontiguousarray(batch.T, float)  # sums are quicker along rows
        offsets, counts = rows - self.mean[:, None], np.full(len(rows), n)
        self._outliers = self._outliers * np.exp(-n / _RECENT_READINGS)
        furthest = np.maximum(offsets.max(1), -offsets.min(1))
        is_settled = (self._usual > 0) & (furthest <= self._fence())
        is_settled &= (self._reach == 0) | (self._changes > _FEW_CHANGES)
        if len(doubtful := np.flatnonzero(~is_settled)):
            is_usual = self._sift(rows[doubtful].T, doubtful).T
            offsets[doubtful] = kept = np.where(is_usual, rows[doubtful] - self.mean[doubtful, None], 0)
            counts[doubtful], furthest[doubtful] = is_usual.sum(1), np.abs(kept).max(1)
        shift = offsets.sum(1) / counts.clip(1)
        variance = (np.vecdot(offsets, offsets) / counts.clip(1) - shift**2).clip(0)
        totals = self._usual * self.count + counts
        self._join(shift, variance, counts / totals.clip(1))
        self.count += n
        steps = np.diff(offsets)
        self._usual, self._changes = totals / self.count, self._changes + (steps != 0).sum(1)
        self._std = np.where(self._reach > 0, super().std, _STILL)
        self._furthest = np.maximum(self._furthest, furthest)
        beyond = (_BEYOND * self._furthest / self._std).clip(_LEAST_LIMIT, LIMIT)
        self.limit = np.where((self._usual < 1) & (np.vecdot(steps, steps) < n * self.variance), beyond, LIMIT)
        zero = -self.mean / self._std
        self.origin = np.where(np.abs(zero) < self.limit, zero, 0).astype(np.float32)

    def forget(self, numbers: Sequence[int]) -> None:
        """These have come to mean something else. They give 0 until the next update measures them afresh."""
        is_kept = ~np.isin(np.arange(len(self.mean)), numbers)
        self._usual, self._reach, self._outliers = (a * is_kept for a in (self._usual, self._reach, self._outliers))
        self._std = np.where(is_kept, self._std, _STILL)

    def are_wild(self, values: np.ndarray) -> np.ndarray:
        """[...]: whether any of [..., number] is infinite or an outlier. A constant number's first move is neither."""
        fence = np.where(self._reach > 0, self._fence(), LIMIT * _STILL)
        return np.asarray((np.abs(values - self.mean) > fence).any(-1))

    def _fence(self) -> np.ndarray:
        """How far from the mean a usual reading may lie."""
        moving = np.maximum(self._reach, LIMIT * np.sqrt(self.variance))
        return np.where(self._reach > 0, moving, self._rounding * np.abs(self.mean))

    def _sift(self, values: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """Which of these numbers' readings are usual, once their reaches are revised. values: [n, len(numbers)]."""
        is_finite = (np.abs(values) < _MOST_SQUARABLE) & (np.abs(values) != _MOST_FLOAT32)
        median = _quantile(values, is_finite, 0.5)
        away = np.abs(values - median)
        spread = _quantile(away, is_finite & (away > self._rounding[numbers] * np.abs(median)), 1 - _COMMON)
        is_dwarfed = (spread > 0) & (_DWARFED * spread < np.sqrt(self.variance[numbers]))
        afresh = (self._usual[numbers] == 0) | (is_dwarfed & (self._changes[numbers] <= _FEW_CHANGES))

        def revised(array: np.ndarray, where: np.ndarray | bool, new: np.ndarray | float) -> np.ndarray:
            array = array.copy()
            array[numbers] = np.where(where, new, array[numbers])
            return array

        self.mean, self._reach = revised(self.mean, afresh, median), revised(self._reach, afresh, LIMIT * spread)
        self.variance, self._usual, self._changes, self._furthest = (
            revised(array, afresh, 0) for array in (self.variance, self._usual, self._changes, self._furthest)
        )
        away = np.abs(values - self.mean[numbers])
        is_outlier = is_finite & (away > self._fence()[numbers])
        outliers = self._outliers[numbers] + is_outlier.sum(0)
        changes = self._changes[numbers] * min(1, _RECENT_READINGS / max(self.count, 1))
        changes += (values[1:] != values[:-1]).sum(0)
        is_common = outliers > np.maximum(_COMMON * changes, _FEW_OUTLIERS)
        widens = is_outlier.any(0) & (is_common | (self._reach[numbers] == 0))
        self._reach = revised(self._reach, widens, LIMIT * _quantile(away, is_outlier, 0.5))
        self._outliers = revised(self._outliers, True, outliers * ~widens)
        return np.asarray(is_finite & (away <= self._fence()[numbers]))

    def arrays(self) -> dict[str, np.ndarray]:
        return super().arrays() | {name.lstrip("_"): getattr(self, name) for name in self._STORED}

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().load(arrays)
        for name in self._STORED:
            setattr(self, name, arrays[name.lstrip("_")])


def _quantile(values: np.ndarray, chosen: np.ndarray, share: float) -> np.ndarray:
    """[column]: one of each column's chosen values, or 0 if it has none."""
    counts = chosen.sum(0)
    ranked = np.sort(np.where(chosen, values, np.inf), 0)
    return np.where(counts > 0, ranked[(share * (counts - 1)).astype(int), np.arange(len(counts))], 0)


class InputMoments(RobustMoments):
    """Of the numbers in observations. Pictures pass through as they are, and so do the numbers at `flags`."""

    def __init__(self, layout: Observations) -> None:
        super().__init__(layout.epsilons if layout.numbers else np.zeros(()))
        self._layout = layout
        self.flags: Sequence[int] = ()

    def take_as_flags(self, numbers: Sequence[int]) -> None:
        self.flags = numbers
        if numbers:
            is_flag = np.isin(np.arange(len(self.mean)), numbers)
            self.mean, self._std = np.where(is_flag, 0, self.mean), np.where(is_flag, 1, self._std)

    def observe(self, observations: np.ndarray) -> None:
        if self._layout.numbers:
            self.update(self._layout.vector(observations).reshape(-1, self._layout.n_numbers))
            self.take_as_flags(self.flags)

    def prepare(self, observations: np.ndarray) -> np.ndarray:
        """Observations with any leading axes, as a network takes them. Packed ones keep their shape."""
        layout = self._layout
        if not layout.numbers:
            return observations
        vector = self.standardise(layout.vector(observations))
        if not layout.packed:
            return vector
        return np.concatenate([vector.view(np.uint8), observations[..., 4 * layout.n_numbers :]], -1)
