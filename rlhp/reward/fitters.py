"""The one place that chooses how a kind of reward network is fitted. The sparse one is fitted in both ways."""

from collections.abc import Iterator, Sequence

import numpy as np

from rlhp.core.feedback import Feedback
from rlhp.reward.feedback.comparisons import Comparison, sides
from rlhp.reward.fitter import Batch, Fitter
from rlhp.reward.gradients.network_fitter import NetworkFitter
from rlhp.reward.model.ensemble import Ensemble
from rlhp.reward.networks.sparse import SparseNet
from rlhp.reward.networks.terms import TermSum
from rlhp.reward.posterior.term_fitter import TermFitter


class SparseFitter(TermFitter, NetworkFitter):
    """The terms by their posterior, and then the hidden layer to what they leave. Only the terms give doubt."""

    _terms: SparseNet

    def _fit(
        self, comparisons: Sequence[Comparison], counts: np.ndarray, batches: range, rng: np.random.Generator
    ) -> Iterator[Batch]:
        self._screen(comparisons, counts)
        if not self.keeps_units:
            self.ensemble.members = [self._terms.revived(member, rng) for member in self.ensemble.members]
        counts = counts * self._infer(comparisons, counts)
        return self._descend(comparisons, counts, self._l2_shares(comparisons), batches, rng)

    def _l2_shares(self, comparisons: Sequence[Comparison]) -> np.ndarray:
        """[member]. The penalty falls as labels grow, so that the network takes the shape that they can support.

        Where states persist, one small weight can move a whole segment's sum and so explain away a wrong label. So it
        grows with how much of the inputs' variety lies between segments, not within them: from about 1/√steps to 1.
        """
        standardise = self.ensemble.inputs.moments.standardise
        between = np.var([standardise(segment.observations).mean(0) for segment in sides(comparisons)], 0)
        variances = [between[self._terms.read(member)].mean() for member in self.ensemble.members]
        return np.asarray(np.sqrt(np.array(variances) / len(comparisons)))


def fitter_for(ensemble: Ensemble, implied: Sequence[Feedback] = ()) -> Fitter:
    if isinstance(ensemble.network, SparseNet):
        return SparseFitter(ensemble, implied)
    return (TermFitter if isinstance(ensemble.network, TermSum) else NetworkFitter)(ensemble, implied)
