"""The one place that chooses how a kind of reward network is fitted."""

from collections.abc import Sequence

from rlhp.core.feedback import Feedback
from rlhp.reward.fitter import Fitter
from rlhp.reward.gradients.hidden_layer import SparseFitter
from rlhp.reward.gradients.network_fitter import NetworkFitter
from rlhp.reward.model.ensemble import Ensemble
from rlhp.reward.networks.sparse import SparseNet
from rlhp.reward.networks.terms import TermSum
from rlhp.reward.posterior.term_fitter import TermFitter


def fitter_for(ensemble: Ensemble, implied: Sequence[Feedback] = ()) -> Fitter:
    if isinstance(ensemble.network, SparseNet):
        return SparseFitter(ensemble, implied)
    return (TermFitter if isinstance(ensemble.network, TermSum) else NetworkFitter)(ensemble, implied)
