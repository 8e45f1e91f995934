"""Ranks quantities by how much they promise, since only a few can be combined with one another."""

from collections.abc import Sequence

import numpy as np

from rlhp.core.segments import Segment
from rlhp.reward.library.survey import Ranges
from rlhp.reward.model.clips import batches, live_steps
from rlhp.terms.formula import Formula
from rlhp.terms.signals import Signals


class Screen:
    """pairs: the compared segments, left and right in turn. in_use: the parts of the terms that are paid now.

    leanings: [2, pair], how far each answer is to the left: as it was given, and beyond what the reward predicts.
    """

    def __init__(
        self, signals: Signals, pairs: Sequence[Segment], leanings: np.ndarray, in_use: frozenset[Formula]
    ) -> None:
        self._signals, self._pairs, self._leanings, self._in_use = signals, pairs, leanings, in_use

    def order(self, formulas: Sequence[Formula], ranges: Ranges) -> list[int]:
        """Those in use, and then by how well a quantity or its distance from a value goes with the answers."""
        centres, sums = [ranges.at(share)[:, None, None] for share in (0.3, 0.5, 0.7)], []
        for some, evaluator in batches(self._signals, self._pairs, formulas):
            values, weights = evaluator.stacked(formulas, (ranges.low, ranges.high)), live_steps(some)
            shaped = (values - centres[1], *(np.abs(values - centre) for centre in centres))
            sums.append(np.stack([np.einsum("ktn,tn->nk", own, weights) for own in shaped], 1))
        both = np.concatenate(sums)
        differences = both[::2] - both[1::2]
        leanings = self._leanings / np.linalg.norm(self._leanings, axis=1, keepdims=True).clip(1e-9)
        fits = np.abs(np.tensordot(leanings, differences, 1)) / np.linalg.norm(differences, axis=0).clip(1e-30)
        promise = fits.max(1).sum(0) + [2 * (formula in self._in_use) for formula in formulas]
        return [int(i) for i in np.argsort(-promise, kind="stable") if ranges.high[i] > ranges.low[i]]
