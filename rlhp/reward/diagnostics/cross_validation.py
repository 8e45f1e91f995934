"""Judges every label by a reward that never saw it."""

import math
from collections.abc import Sequence

import numpy as np

from rlhp.core.seeding import generator
from rlhp.reward.feedback.comparisons import Comparison, sides
from rlhp.reward.fitter import predictions
from rlhp.reward.gradients.network_fitter import NetworkFitter
from rlhp.reward.model.base import RewardModel
from rlhp.reward.model.ensemble import Ensemble
from rlhp.reward.model.term_reward import TermReward
from rlhp.reward.posterior.term_fitter import TermFitter
from rlhp.runtime import heartbeat
from rlhp.runtime.component import finish
from rlhp.terms.given import GivenTerm

_FOLDS = 5
_EPOCHS = 30
_BATCHES = 150, 600  # the least and the most


def held_out(
    like: RewardModel, comparisons: Sequence[Comparison], seed: int, given: Sequence[GivenTerm] = ()
) -> np.ndarray:
    """[comparison]: P(left). A posterior leaves out one label at a time, and fresh members a fold each."""
    rng, n = generator(seed, "audit"), len(comparisons)
    if not isinstance(like, Ensemble):
        fitter = TermFitter(TermReward(like.spec, like.settings, like.segment_length))
        fitter.given = given
        return finish(fitter.fit(comparisons, (), False, rng), lambda _: heartbeat.beat())
    ensemble, folds = like.untrained_copy(sides(comparisons), rng, members=_FOLDS), np.arange(n) % _FOLDS
    total = int(np.clip(math.ceil(_EPOCHS * n / min(like.settings.batch_size, n)), *_BATCHES))
    for _ in NetworkFitter(ensemble).fit(comparisons, folds != np.arange(_FOLDS)[:, None], total, rng):
        heartbeat.beat()
    return predictions(ensemble, comparisons)[folds, np.arange(n)]
