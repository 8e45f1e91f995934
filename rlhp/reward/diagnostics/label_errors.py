"""A sharper judge of single labels than a network: regression on the sparse network's terms, fitted to the end.

The pairs that get asked are near ties, and a few hundred gradient steps leave those to chance.
"""

import numpy as np

from rlhp.core.answer_model import likelihood, p_left
from rlhp.runtime import heartbeat

MOST_TERMS = 400  # the cost is cubic
_FOLDS = 10
_ITERATIONS, _PLAIN_ITERATIONS = 25, 4
_DAMPING = 0.7
_RANDOM_SHARE = 0.2
_FIRST_PRECISION = 0.01


def _fit(x: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights' mean and covariance, by Newton's method.

    Each label counts by the chance that it was no random answer, and each weight gets a prior of its own
    size (automatic relevance determination), so that unused terms drop out.
    """
    weights, precisions = np.zeros(x.shape[1]), np.full(x.shape[1], _FIRST_PRECISION)
    for iteration in range(_ITERATIONS):
        p = p_left(x @ weights)
        trust = 1 - likelihood(0, _RANDOM_SHARE) / likelihood(targets * p + (1 - targets) * (1 - p), _RANDOM_SHARE)
        covariance = np.linalg.inv(x.T * (trust * p * (1 - p)) @ x + np.diag(precisions))
        weights = weights + _DAMPING * covariance @ (x.T @ (trust * (targets - p)) - precisions * weights)
        if iteration > _PLAIN_ITERATIONS:
            precisions = 1 / (weights**2 + covariance.diagonal())
    return weights, covariance


def second_opinion(differences: np.ndarray, first_opinion: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """[label]: P(left), from a fit to the other folds.

    differences: [label, term], left minus right. Only their direction counts, since a teacher can be sure about
        two clips that are much alike.
    first_opinion: [label], a held-out P(left). It is one more term, for what the others cannot express.
    """
    directions = differences / np.linalg.norm(differences, axis=1, keepdims=True).clip(1e-9)
    x = np.column_stack([directions, (first_opinion - 0.5) / 2])
    folds, opinions = np.arange(len(x)) % _FOLDS, np.zeros(len(x))
    for fold in np.unique(folds):
        heartbeat.beat()
        own = folds == fold
        weights, covariance = _fit(x[~own], targets[~own])
        variances = (x[own] @ covariance * x[own]).sum(1)
        opinions[own] = p_left(x[own] @ weights / np.sqrt(1 + np.pi / 8 * variances))
    return opinions
