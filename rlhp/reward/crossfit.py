"""Fresh members that each leave some labels out, so that every label is judged by one that never saw it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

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


class HeldOut(NamedTuple):
    """P(left) for each label, from a member that trained on the other folds, and from one that had half of those."""

    full: np.ndarray
    half: np.ndarray


def held_out(spec: EnvSpec, settings: Settings, examples: Sequence[Example]) -> HeldOut:
    settings = settings.model_copy(update={"n_preds": 2 * _FOLDS})
    ensemble, rng, n = Ensemble(spec, settings), generator(settings.seed, "audit"), len(examples)
    for example in examples:
        ensemble.observe(example.left)
        ensemble.observe(example.right)
    folds, kept = np.arange(n) % _FOLDS, np.arange(n) // _FOLDS % 2 == 0
    trains = folds != np.arange(_FOLDS)[:, None]
    train = Fitter(ensemble, settings).on(examples, np.concatenate([trains, trains & kept]))
    size = min(settings.reward_batch_size, n)
    total = int(np.clip(math.ceil(_EPOCHS * n / size), *_BATCHES))
    for done in range(total):
        train(rng.permutation(n)[:size], settings.reward_predictor_learning_rate * (1 - done / total))
    p = p_left(ensemble.returns([e.left for e in examples]), ensemble.returns([e.right for e in examples]))
    return HeldOut(p[folds, np.arange(n)], p[_FOLDS + folds, np.arange(n)])
