"""The one place that chooses how a reward is fitted."""

from collections.abc import Sequence

from rlhp.core.feedback import Feedback
from rlhp.reward.fitter import Fitter
from rlhp.reward.gradients.network_fitter import NetworkFitter
from rlhp.reward.model.base import RewardModel
from rlhp.reward.model.ensemble import Ensemble
from rlhp.reward.model.term_reward import TermReward
from rlhp.reward.posterior.term_fitter import TermFitter


def fitter_for(model: RewardModel, implied: Sequence[Feedback] = ()) -> Fitter:
    if isinstance(model, TermReward):
        return TermFitter(model, implied)
    assert isinstance(model, Ensemble)
    return NetworkFitter(model, implied)
