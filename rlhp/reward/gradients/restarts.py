"""Random restarts, which replace members whose fit is stuck.

Each training round starts from the last one's weights, and the loss is not convex. So a member that the first few
labels led into a poor minimum can stay there whatever later labels say. Only a fit from fresh weights can show that.
"""

import copy
from collections.abc import Iterator, Sequence

import numpy as np

from rlhp.networks.backends import Weights
from rlhp.reward.diagnostics.fit_check import Fit
from rlhp.reward.feedback.comparisons import Comparison
from rlhp.reward.fitter import Fitter

_LEAST_UNTIED = 10
_SUSPECT_ACCURACY = 0.8
_MUCH_BETTER = 0.8  # a fresh fit's excess loss, as a share of the member's


class Restarts:
    """replaced: how many members, at the latest check. best_accuracy: of any ensemble that it tried."""

    def __init__(self, fitter: Fitter) -> None:
        self._fitter = fitter
        self.tried_every_start = False
        self.replaced, self.best_accuracy = 0, 0.0

    def replace_stuck(
        self,
        present: Fit,
        comparisons: Sequence[Comparison],
        counts: np.ndarray,
        batches: int,
        rng: np.random.Generator,
    ) -> Iterator[int]:
        """Tries fresh fits of so many batches while a member is suspect, and once from each other start in any case.

        Yields a fit's count after each batch, and keeps `present` up to date.
        """
        ensemble = self._fitter.ensemble
        replaced, self.replaced, self.best_accuracy = np.zeros(ensemble.size, bool), 0, present.accuracy.mean()
        if present.untied.sum() < _LEAST_UNTIED:
            return
        for place, start in reversed(list(enumerate(ensemble.network.starts))):
            if present.accuracy.min() >= _SUSPECT_ACCURACY and (self.tried_every_start or place == 0):
                break
            spare = self._spare(start, rng)
            for done, _ in enumerate(spare.fit(comparisons, counts, batches, rng), 1):
                yield done
            fresh = Fit.of(spare.ensemble, comparisons, counts)
            stuck = fresh.excess_loss < _MUCH_BETTER * present.excess_loss
            self._take(stuck, spare)
            present.differences[stuck], replaced = fresh.differences[stuck], replaced | stuck
            self.best_accuracy = max(self.best_accuracy, fresh.accuracy.mean(), present.accuracy.mean())
        self.tried_every_start, self.replaced = True, int(replaced.sum())

    def _spare(self, start: Weights, rng: np.random.Generator) -> Fitter:
        """With fresh weights. Being a copy, it shares the inputs' statistics and all that has been compiled."""
        spare = copy.copy(self._fitter)
        spare.ensemble = ensemble = copy.copy(spare.ensemble)
        ensemble.members = [{**member, **start} for member in ensemble.initial_members(rng, ensemble.size)]
        spare.optimiser, spare.keeps_units = {}, False
        return spare

    def _take(self, stuck: np.ndarray, spare: Fitter) -> None:
        """Replaces these members, and their optimiser's moments, with the spare's in the same places."""
        fitter, marks = self._fitter, [f"/member{m}/" for m in np.flatnonzero(stuck)]
        each = zip(fitter.ensemble.members, spare.ensemble.members, stuck, strict=True)
        fitter.ensemble.members = [fresh if is_stuck else own for own, fresh, is_stuck in each]
        fitter.optimiser |= {name: own for name, own in spare.optimiser.items() if any(m in name for m in marks)}
