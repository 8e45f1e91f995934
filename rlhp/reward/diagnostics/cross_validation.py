"""Fresh members that each leave some labels out, so that every label is judged by one that never saw it."""

import math
from collections.abc import Sequence

import numpy as np

from rlhp.config.reward import RewardSettings
from rlhp.core.seeding import generator
from rlhp.reward.diagnostics import label_errors
from rlhp.reward.feedback.comparisons import Comparison, sides, targets_of
from rlhp.reward.fitter import predictions
from rlhp.reward.fitters import fitter_for
from rlhp.reward.model.ensemble import Ensemble
from rlhp.reward.posterior.term_fitter import TermFitter
from rlhp.runtime import heartbeat

_FOLDS = 5
_EPOCHS = 30
_BATCHES = 150, 600  # the least and the most


def held_out(like: Ensemble, comparisons: Sequence[Comparison], seed: int) -> np.ndarray:
    """[comparison]: P(left), from a member that trained on the other folds."""
    rng, n = generator(seed, "audit"), len(comparisons)
    ensemble, folds = like.untrained_copy(sides(comparisons), rng, members=_FOLDS), np.arange(n) % _FOLDS
    total = int(np.clip(math.ceil(_EPOCHS * n / min(like.settings.batch_size, n)), *_BATCHES))
    for _ in fitter_for(ensemble).fit(comparisons, folds != np.arange(_FOLDS)[:, None], total, rng):
        heartbeat.beat()
    return predictions(ensemble, comparisons)[folds, np.arange(n)]


def sharpened(like: Ensemble, comparisons: Sequence[Comparison], opinions: np.ndarray) -> np.ndarray:
    """`held_out`'s opinions, improved where the observations are a modest number of numbers."""
    spec = like.spec
    if spec.is_image or 6 * spec.observation_shape[0] + 3 * spec.action_size > label_errors.MOST_TERMS:
        return opinions
    network = {"reward_network": "sparse", "reward_form": "transition", "reward_changes": True, "n_preds": 1}
    settings = RewardSettings.from_flat(network)
    terms = Ensemble(spec, settings, like.segment_length, np.random.default_rng(0))
    terms.inputs.observe(sides(comparisons))
    differences = TermFitter(terms).regression(terms.members[0], comparisons).differences
    return label_errors.second_opinion(differences, opinions, targets_of(comparisons))
