"""What a labeller's answer is expected to tell about the reward (Bıyık et al. 2019).

A near tie divides the plausible rewards, but is answered by chance, and so tells little.
"""

from collections.abc import Sequence

import numpy as np

from rlhp.core.answer_model import AnswerModel
from rlhp.core.segments import Segment
from rlhp.runtime.messages import AskedPairs

_PRIOR_DRAWS, _PRIOR_DEVIATION = 32, 2.0
_MOST_NUMBERS = 4096
_SKIP_REACH, _SKIP_DOUBT = 0.3, 0.5  # in deviations, and in answered pairs


def information(returns: np.ndarray, left: np.ndarray, right: np.ndarray, labeller: AnswerModel) -> np.ndarray:
    """[pair]: H(mean P(answer)) − mean H(P(answer)), in nats, over the draws. returns: [draw, segment]."""

    def entropy(p: np.ndarray) -> np.ndarray:
        return np.asarray(-(p * np.log(p.clip(1e-12))).sum(0))

    probabilities = labeller.probabilities(returns[:, left] - returns[:, right])
    return entropy(probabilities.mean(1)) - entropy(probabilities).mean(0)


def prior_returns(segments: Sequence[Segment], rng: np.random.Generator) -> np.ndarray | None:
    """[draw, segment], under random linear rewards. Before any label, these favour the most different clips."""
    if segments[0].observations[0].size > _MOST_NUMBERS or segments[0].observations.dtype == np.uint8:
        return None
    deviations = np.concatenate([segment.observations for segment in segments]).std(0, np.float64).clip(1e-6)
    means = np.stack([segment.observations.mean(0) for segment in segments]) / deviations
    weights = rng.normal(0, _PRIOR_DEVIATION * len(deviations) ** -0.5, (_PRIOR_DRAWS, len(deviations)))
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
