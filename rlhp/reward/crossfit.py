"""Fresh members that each leave some labels out, so that every label is judged by one that never saw it."""

import math
from collections.abc import Sequence

import numpy as np

from rlhp.bradley_terry import p_left
from rlhp.config import Settings
from rlhp.envs.spec import EnvSpec
from rlhp.reward.dataset import Example
from rlhp.reward.ensemble import Ensemble
from rlhp.reward.fitting import Fitter
from rlhp.seeding import generator

_FOLDS = 5
_EPOCHS = 30
_BATCHES = 150, 600  # the least and the most


def held_out(spec: EnvSpec, settings: Settings, examples: Sequence[Example]) -> np.ndarray:
    """[label]: P(left), from a member that trained on the other folds."""
    settings = settings.model_copy(update={"n_preds": _FOLDS})
    ensemble, rng, n = Ensemble(spec, settings), generator(settings.seed, "audit"), len(examples)
    for example in examples:
        ensemble.observe(example.left)
        ensemble.observe(example.right)
    folds = np.arange(n) % _FOLDS
    train = Fitter(ensemble, settings).on(examples, folds != np.arange(_FOLDS)[:, None])
    size = min(settings.reward_batch_size, n)
    total = int(np.clip(math.ceil(_EPOCHS * n / size), *_BATCHES))
    for done in range(total):
        train(rng.permutation(n)[:size], settings.reward_predictor_learning_rate * (1 - done / total))
    p = p_left(ensemble.returns([e.left for e in examples]), ensemble.returns([e.right for e in examples]))
    return p[folds, np.arange(n)]
