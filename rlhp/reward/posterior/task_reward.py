"""The part of the answers that the task's own reward explains, so that the ensemble need learn only the rest.

A labeller is taken to judge by gain × the task's return + the learned return. The gain is one more linear weight.
"""

import numpy as np

from rlhp.reward.feedback.labellers import Answers
from rlhp.reward.posterior.expectation_propagation import Posterior, infer
from rlhp.reward.posterior.sparse_prior import NO_WEIGHTS, SparsePrior

_TYPICAL_GAP = 2.0  # in the prior's units, where two clips differ by about √2 in a standardised input


def infer_beside_task(differences: np.ndarray, gaps: np.ndarray, answers: Answers, prior: SparsePrior) -> Posterior:
    """As `infer`, with the gain as the last weight. gaps: [label], which are all 0 in most runs."""
    size = float(np.sqrt((gaps**2).mean()))
    if not size:
        return infer(differences, answers, prior)
    return infer(np.column_stack([differences, gaps]), answers, prior.with_positive(_TYPICAL_GAP / size))


def gain_alone(gaps: np.ndarray, answers: Answers) -> float:
    """For a reward that has no terms to infer beside it."""
    if not gaps.any():
        return 0.0
    return max(0.0, float(infer_beside_task(np.zeros((len(gaps), 0)), gaps, answers, NO_WEIGHTS).mean[0]))
