"""Fresh members that each leave some labels out, so that every label is judged by one that never saw it."""

import math
from collections.abc import Sequence

import numpy as np

from rlhp.config.reward import RewardSettings
from rlhp.core.seeding import generator
from rlhp.reward.diagnostics import label_errors
from rlhp.reward.feedback.dataset import Example, sides, targets_of
from rlhp.reward.gradients.fitter import Fitter, predictions
from rlhp.reward.model.ensemble import Ensemble
from rlhp.runtime import heartbeat

_FOLDS = 5
_EPOCHS = 30
_BATCHES = 150, 600  # the least and the most


def held_out(like: Ensemble, settings: RewardSettings, examples: Sequence[Example], seed: int) -> np.ndarray:
    """[label]: P(left), from a member that trained on the other folds."""
    rng, n = generator(seed, "audit"), len(examples)
    ensemble, folds = _fresh(like, settings, examples, rng, members=_FOLDS), np.arange(n) % _FOLDS
    total = int(np.clip(math.ceil(_EPOCHS * n / min(settings.batch_size, n)), *_BATCHES))
    for _ in Fitter(ensemble, settings).descend(examples, folds != np.arange(_FOLDS)[:, None], total, rng):
        heartbeat.beat()
    return predictions(ensemble, examples)[folds, np.arange(n)]


def sharpened(
    like: Ensemble, settings: RewardSettings, examples: Sequence[Example], opinions: np.ndarray
) -> np.ndarray:
    """`held_out`'s opinions, improved where the observations are a modest number of numbers."""
    spec = like.spec
    if spec.is_image or 6 * spec.observation_shape[0] + 3 * spec.action_size > label_errors.MOST_TERMS:
        return opinions
    sparse = {"kind": "sparse", "form": "transition", "changes": True, "members": 1}
    ensemble = _fresh(like, settings, examples, np.random.default_rng(0), **sparse)
    left, right = np.split(next(ensemble.summed_terms(sides(examples)))[1], 2)
    return label_errors.second_opinion(left - right, opinions, targets_of(examples))


def _fresh(
    like: Ensemble, settings: RewardSettings, examples: Sequence[Example], rng: np.random.Generator, **network: object
) -> Ensemble:
    changed = settings.model_copy(update={"network": settings.network.model_copy(update=network)})
    ensemble = Ensemble(like.spec, changed, like.segment_length, rng)
    ensemble.observe(sides(examples))
    return ensemble
