"""A spike-and-slab prior: most weights are all but 0, a few are small, and a few are large."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, softmax

_DEVIATIONS = np.array([0.01, 0.2, 1.0])[:, None]
_LIKELY_ODDS = 2.0
_STRENGTH = 30  # the shares that are expected count for so many weights


@dataclass(frozen=True)
class SparsePrior:
    """Each array is [weight].

    units: what a weight's term is multiplied by, so that a large weight is about 1.
    signs: −1 where a weight may only be negative, 1 where only positive, and otherwise 0.
    groups: weights of one kind, counted from 0. How many of each kind are in use is learned.
    odds: against a weight's being 0, beforehand.
    """

    units: np.ndarray
    signs: np.ndarray
    groups: np.ndarray
    odds: np.ndarray

    def take(self, weights: np.ndarray) -> "SparsePrior":
        return SparsePrior(self.units[weights], self.signs[weights], self.groups[weights], self.odds[weights])

    def with_positive(self, unit: float) -> "SparsePrior":
        """With one more weight, last, which is likely to be in use."""
        added = unit, 1, self.groups.max(initial=-1) + 1, _LIKELY_ODDS
        return SparsePrior(*map(np.append, (self.units, self.signs, self.groups, self.odds), added))

    @property
    def shares(self) -> np.ndarray:
        """[size, weight]: the chance of each size, before any label."""
        return np.stack([np.ones(len(self.odds)), self.odds / 2, self.odds / 2]) / (1 + self.odds)

    @property
    def variance(self) -> np.ndarray:
        return np.asarray((self.shares * _DEVIATIONS**2).sum(0))

    def updated(
        self, precision: np.ndarray, shift: np.ndarray, shares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each weight's mean and variance, and the new shares, given a likelihood exp(shift w − precision w² / 2)."""
        variance = 1 / (precision + _DEVIATIONS**-2)
        mean = variance * shift
        evidence = np.log(shares) + np.log(variance / _DEVIATIONS**2) / 2 + mean * shift / 2

        is_halved = (self.signs != 0) & (_DEVIATIONS.min() < _DEVIATIONS)  # a normal, truncated at 0
        z = self.signs * mean / np.sqrt(variance)
        log_inside = log_ndtr(z)
        hazard = np.exp(-(z**2) / 2 - np.log(2 * np.pi) / 2 - log_inside) * is_halved
        mean = mean + self.signs * np.sqrt(variance) * hazard
        variance = variance * (1 - hazard * (hazard + z)).clip(1e-6)
        chances = softmax(evidence + is_halved * (np.log(2) + log_inside), 0)

        overall = (chances * mean).sum(0)
        counts = np.stack([np.bincount(self.groups, chance)[self.groups] for chance in chances])
        counts += _STRENGTH * self.shares
        return overall, (chances * (variance + (mean - overall) ** 2)).sum(0), counts / counts.sum(0)


NO_WEIGHTS = SparsePrior(np.zeros(0), np.zeros(0), np.zeros(0, int), np.zeros(0))
