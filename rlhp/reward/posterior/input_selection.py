"""Which of many inputs are worth a reward network's attention."""

from collections.abc import Sequence

import numpy as np

from rlhp.core.segments import Segment
from rlhp.networks.backends import Weights
from rlhp.networks.moments import Moments
from rlhp.reward.networks.terms import TermSum


def input_gradients(labelled: Sequence[Segment], residuals: np.ndarray, moments: Moments) -> np.ndarray:
    """[member, input]: the loss's largest slope in a new weight on an input, its square or its change.

    labelled: every left segment, and then every right one. residuals: [member, label], target less P(left).
    """

    def summed_terms(segment: Segment) -> np.ndarray:
        x = moments.standardise(segment.observations)
        return np.stack([x[1:].sum(0), (x[1:] ** 2 - 1).sum(0) * 0.5**0.5, x[-1] - x[0]])

    left, right = np.split(np.stack([summed_terms(segment) for segment in labelled]), 2)
    return np.asarray(np.abs(np.tensordot(residuals, left - right, 1)).max(1))


def screened(network: TermSum, member: Weights, gradients: np.ndarray) -> Weights:
    """The less used half of a member's inputs make way for the most promising others, which start with no weight."""
    read = network.read(member).copy()
    idle, kept = np.split(np.argsort(network.use(member)), [len(read) // 2])
    promise = np.where(np.isin(np.arange(len(gradients)), read[kept]), -1, gradients)
    read[idle] = np.argsort(-promise)[: len(idle)]
    return network.without(member, idle) | {"inputs": read}
