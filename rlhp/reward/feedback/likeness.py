"""How much clips look like labelled ones, whatever the reward makes of them. Not for pictures or very wide vectors."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from rlhp.core.segments import Segment
from rlhp.reward.feedback.comparisons import Comparison

_LATEST, _MOST_ENDS, _MOST_NUMBERS = 100, 500, 512
_ALIKE = 0.15  # as a share of the usual distance between two clips
_ENOUGH_ALIKE = 6  # labelled ends. Fewer that surprise the reward would pass for slips


def _looks(segments: Sequence[Segment], labelled: Sequence[Segment]) -> list[np.ndarray] | None:
    """[segment, number], for each of the two."""
    if not (segments and labelled and segments[0].is_vector and segments[0].observations.shape[1] <= _MOST_NUMBERS):
        return None
    with np.errstate(all="ignore"):
        looks = np.array([(s.observations.mean(0), s.observations.std(0)) for s in (*segments, *labelled)], float)
        sizes = np.sqrt(looks[:, 0].var(0) + (looks[:, 1] ** 2).mean(0)).clip(1e-9)
        return np.split(np.nan_to_num(looks / sizes).reshape(len(looks), -1), [len(segments)])


def rejections(segments: Sequence[Segment], comparisons: Sequence[Comparison]) -> np.ndarray | None:
    """[segment]: how many more of its like have lost than won, lately, as when a policy is stuck in one pose.

    Both clips lose a "neither".
    """
    labels = [one for one in comparisons[-_LATEST:] if one.is_headline or one.feedback.kind == "best_and_worst"]
    sided = [one for one in labels if one.target != 0.5 or one.feedback.kind == "neither"]
    if not (looks := _looks(segments, [side.steps for one in sided for side in (one.left, one.right)])):
        return None
    distances, usual = cdist(*looks), np.sqrt(2 * looks[1].var(0).sum())
    losses = np.ravel([(1, 1) if one.target == 0.5 else (1 - 2 * one.target, 2 * one.target - 1) for one in sided])
    return np.asarray(((distances < _ALIKE * usual) @ losses).clip(0))


def new_endings(segments: Sequence[Segment], comparisons: Sequence[Comparison]) -> list[int]:
    """Those that end an episode in a way that few labels have seen, the strangest first.

    A reward that has seen only crashes is sure that a landing is one too, and so would never ask about it.
    """
    ends = [i for i, segment in enumerate(segments) if segment.ended_early]
    labelled = [side.steps for one in comparisons for side in (one.left, one.right) if side.steps.ended_early]
    if len(labelled) <= _ENOUGH_ALIKE or not (looks := _looks([segments[i] for i in ends], labelled[-_MOST_ENDS:])):
        return []
    strangeness = np.sort(cdist(*looks), 1)[:, _ENOUGH_ALIKE - 1]
    usual = np.median(np.sort(cdist(looks[1], looks[1]), 1)[:, _ENOUGH_ALIKE])
    return [ends[i] for i in np.argsort(-strangeness) if strangeness[i] > usual]
