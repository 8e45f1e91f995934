"""Finds clips that look just like ones which have lost, such as those of a policy that is stuck in one pose."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from rlhp.core.segments import Segment
from rlhp.reward.feedback.comparisons import Comparison

_LATEST, _MOST_NUMBERS = 100, 512
_ALIKE = 0.15  # as a share of the usual distance between two clips


def rejections(segments: Sequence[Segment], comparisons: Sequence[Comparison]) -> np.ndarray | None:
    """[segment]: how many more of its like have lost than won, lately. None for pictures and very wide vectors."""
    sided = [one for one in comparisons[-_LATEST:] if one.target != 0.5]
    if not (sided and segments and segments[0].is_vector and segments[0].observations.shape[1] <= _MOST_NUMBERS):
        return None
    labelled = [side.steps for one in sided for side in (one.left, one.right)]
    looks = np.array([(s.observations.mean(0), s.observations.std(0)) for s in (*segments, *labelled)], float)
    sizes = np.sqrt(looks[:, 0].var(0) + (looks[:, 1] ** 2).mean(0)).clip(1e-9)
    own, known = np.split((looks / sizes).reshape(len(looks), -1), [len(segments)])
    distances, usual = cdist(own, known), np.sqrt(2 * known.var(0).sum())
    losses = np.outer([1 - 2 * one.target for one in sided], [1, -1]).ravel()
    return np.asarray(((distances < _ALIKE * usual) @ losses).clip(0))
