"""Fresh members that each leave some labels out, so that every label is judged by one that never saw it."""

import math
from collections.abc import Sequence

import numpy as np

from rlhp.config.reward import RewardSettings
from rlhp.core.seeding import generator
from rlhp.reward.diagnostics import label_errors
from rlhp.reward.feedback.comparisons import Comparison, sides, targets_of
from rlhp.reward.gradients.fitter import Fitter, predictions
from rlhp.reward.model.ensemble import Ensemble
from rlhp.runtime import heartbeat

_FOLDS = 5
_EPOCHS = 30
_BATCHES = 150, 600  # the least and the most


def held_out(like: Ensemble, settings: RewardSettings, comparisons: Sequence[Comparison], seed: int) -> np.ndarray:
    """[label]: P(left), from a member that trained on the other folds."""
    rng, n = generator(seed, "audit"), len(comparisons)
    ensemble, folds = _fresh(like, settings, comparisons, rng, members=_FOLDS), np.arange(n) % _FOLDS
    total = int(np.clip(math.ceil(_EPOCHS * n / min(settings.batch_size, n)), *_BATCHES))
    for _ in Fitter(ensemble, settings).descend(comparisons, folds != np.arange(_FOLDS)[:, None], total, rng):
        heartbeat.beat()
    return predictions(ensemble, comparisons)[folds, np.arange(n)]


def sharpened(
    like: Ensemble, settings: RewardSettings, comparisons: Sequence[Comparison], opinions: np.ndarray
) -> np.ndarray:
    """`held_out`'s opinions, improved where the observations are a modest number of numbers."""
    spec = like.spec
    if spec.is_image or 6 * spec.observation_shape[0] + 3 * spec.action_size > label_errors.MOST_TERMS:
        return opinions
    sparse = {"kind": "sparse", "form": "transition", "changes": True, "members": 1}
    ensemble = _fresh(like, settings, comparisons, np.random.default_rng(0), **sparse)
    left, right = np.split(next(ensemble.summed_terms(sides(comparisons)))[1], 2)
    return label_errors.second_opinion(left - right, opinions, targets_of(comparisons))


def _fresh(
    like: Ensemble,
    settings: RewardSettings,
    comparisons: Sequence[Comparison],
    rng: np.random.Generator,
    **network: object,
) -> Ensemble:
    changed = settings.model_copy(update={"network": settings.network.model_copy(update=network)})
    ensemble = Ensemble(like.spec, changed, like.segment_length, rng)
    ensemble.observe(sides(comparisons))
    return ensemble
