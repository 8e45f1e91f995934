"""What a labeller's answer is expected to tell about the reward (Bıyık et al. 2019).

A near tie divides the plausible rewards, but is answered by chance, and so tells little.
"""

from collections.abc import Sequence

import numpy as np

from rlhp.core.answer_model import AnswerModel
from rlhp.core.segments import Segment
from rlhp.networks.moments import RobustMoments
from rlhp.runtime.messages import AskedPairs

_PRIOR_DRAWS, _PRIOR_DEVIATION = 32, 2.0
_MOST_NUMBERS, _NUMBERS_IN_A_SAMPLE = 4096, 500_000
_SKIP_REACH, _SKIP_DOUBT = 0.3, 0.5  # in deviations, and in answered pairs


def information(returns: np.ndarray, left: np.ndarray, right: np.ndarray, labeller: AnswerModel) -> np.ndarray:
    """[pair]: H(mean P(answer)) − mean H(P(answer)), in nats, over the draws. returns: [draw, segment]."""

    def entropy(p: np.ndarray) -> np.ndarray:
        return np.asarray(-(p * np.log(p.clip(1e-12))).sum(0))

    probabilities = labeller.probabilities(returns[:, left] - returns[:, right])
    return entropy(probabilities.mean(1)) - entropy(probabilities).mean(0)


def _moments(segments: Sequence[Segment]) -> RobustMoments | None:
    """Of some of their observations; None for pictures and very wide vectors."""
    first = segments[0].observations
    if first[0].size > _MOST_NUMBERS or first.dtype == np.uint8:
        return None
    rows = np.concatenate([segment.observations for segment in segments])
    return RobustMoments.of(rows[:: rows.size // _NUMBERS_IN_A_SAMPLE | 1])


def wild_segments(segments: Sequence[Segment]) -> np.ndarray:
    """[segment]: which hold a reading beyond any usual one. None do, if most would."""
    moments = _moments(segments) if segments else None
    are_wild = np.array([bool(moments and moments.are_wild(s.observations).any()) for s in segments], bool)
    return are_wild & (2 * are_wild.sum() < len(segments))


def prior_returns(segments: Sequence[Segment], rng: np.random.Generator) -> np.ndarray | None:
    """[draw, segment], under random linear rewards. Before any label, these favour the most different clips."""
    if (moments := _moments(segments)) is None:
        return None
    means = np.stack([moments.standardise(segment.observations).mean(0) for segment in segments])
    weights = rng.normal(0, _PRIOR_DEVIATION * means.shape[1] ** -0.5, (_PRIOR_DRAWS, means.shape[1]))
    return np.asarray(weights @ means.T)


def answerable(returns: np.ndarray, left: np.ndarray, right: np.ndarray, asked: AskedPairs) -> np.ndarray:
    """[pair]: the chance that it is not skipped, from how the pairs that are most like it fared. returns: [segment].

    Pairs are alike in how good their clips are, and in how far apart.
    """

    def places(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.stack([np.maximum(a, b), np.abs(a - b)], -1)

    known, new = places(*asked.returns), places(returns[left], returns[right])
    distances = (((new[:, None] - known) / known.std(0).clip(1e-6)) ** 2).sum(2)
    likeness = np.exp(-distances / (2 * _SKIP_REACH**2))
    return np.asarray(1 - likeness @ asked.skipped / (likeness.sum(1) + _SKIP_DOUBT))
