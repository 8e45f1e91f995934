"""The posterior over the weights in which a reward is linear, by expectation propagation (Minka 2001).

A few dozen noisy labels fit many sparse rewards about equally well. The best single fit picks one of them by chance;
the posterior's mean weighs them all, and its spread says what to ask next.

Each label and each weight's prior is stood in for by a normal factor, its *site*. A site is refitted against the
product of all the others, its *cavity*. A label's cavity is thus a prediction made without that label, which is what
judges the labellers.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular

from rlhp.reward.feedback.labellers import Answers, LabellerFit, Labellers
from rlhp.reward.posterior.sparse_prior import SparsePrior

_ITERATIONS = 30
_BEFORE_LABELLERS = 4  # iterations, after which the predictions can judge them
_LABEL_DAMPING, _PRIOR_DAMPING = 0.5, 0.3
_LEAST_PRECISION = 0.5  # a site with less would make the iteration swing


@dataclass
class _Sites:
    """Each is exp(shift x − precision x² / 2)."""

    precision: np.ndarray
    shift: np.ndarray

    def cavity(self, mean: np.ndarray, variance: np.ndarray) -> "_Sites":
        return _Sites((1 / variance - self.precision).clip(1e-6), mean / variance - self.shift)

    def complement(self, mean: np.ndarray, variance: np.ndarray, least_precision: float) -> "_Sites":
        """Of cavities: the sites whose products with them have this mean, and this variance if they can."""
        precision = (1 / variance - self.precision).clip(least_precision)
        return _Sites(precision, mean * (precision + self.precision) - self.shift)

    def move_towards(self, other: "_Sites", share: float, weights: np.ndarray | float = 1.0) -> None:
        self.precision += share * (weights * other.precision - self.precision)
        self.shift += share * (weights * other.shift - self.shift)


def _marginals(x: np.ndarray, labels: _Sites, prior: _Sites) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weights' mean and variances, and the variances of x @ weights. It solves the smaller of two systems."""
    shift = prior.shift + x.T @ labels.shift
    if x.shape[1] <= len(x):
        covariance = cho_solve(cho_factor(x.T * labels.precision @ x + np.diag(prior.precision)), np.eye(x.shape[1]))
        return covariance @ shift, covariance.diagonal(), (x @ covariance * x).sum(1)
    spread, root = x / prior.precision, np.sqrt(labels.precision)[:, None]
    kernel = spread @ x.T
    lower = cholesky(np.eye(len(x)) + root * kernel * root.T, lower=True)
    of_weights, of_labels = (solve_triangular(lower, root * array, lower=True) for array in (spread, kernel))
    mean = shift / prior.precision - of_weights.T @ (of_weights @ shift)
    return mean, 1 / prior.precision - (of_weights**2).sum(0), kernel.diagonal() - (of_labels**2).sum(0)


@dataclass(frozen=True)
class Posterior:
    """mean: [weight], such that a difference in return of 1 is the noise in a typical answer.

    evidence: [label], how much better than chance the other labels predict each, in nats.
    """

    mean: np.ndarray
    verdict: LabellerFit
    evidence: np.ndarray
    _units: np.ndarray
    _deviations: np.ndarray
    _sites: np.ndarray

    def shifts(self, draws: int, rng: np.random.Generator) -> np.ndarray:
        """[weight, draw], around the mean.

        Draws of the prior are moved by what the labels would make of them (Bhattacharya et al. 2016). It solves the
        smaller of two systems, so that memory grows only linearly with the weights, and with the labels.
        """
        scaled = self._sites * self._deviations
        prior, noise = (rng.standard_normal((n, draws)) for n in scaled.shape[::-1])
        seen, identity = scaled @ prior + noise, np.eye(min(scaled.shape))
        if len(scaled) <= scaled.shape[1]:
            moved = scaled.T @ np.linalg.solve(scaled @ scaled.T + identity, seen)
        else:
            moved = np.linalg.solve(scaled.T @ scaled + identity, scaled.T @ seen)
        return np.asarray((self._units * self._deviations)[:, None] * (prior - moved))


def infer(differences: np.ndarray, answers: Answers, prior: SparsePrior) -> Posterior:
    """differences: [label, weight], the left segment's summed terms less the right one's."""
    rows = np.flatnonzero(answers.weights)
    every_term, answers = differences[rows] * prior.units, answers.take(rows)
    seen = np.flatnonzero(np.abs(every_term).max(0, initial=0) > 1e-6)  # the others keep their prior
    mean, variances = np.zeros(len(prior.units)), prior.variance
    labellers, labels = Labellers(answers, np.sqrt(every_term**2 @ variances)), _Sites(*np.zeros((2, len(rows))))
    if len(seen):
        mean[seen], variances[seen] = _propagate(every_term[:, seen], labels, labellers, answers, prior.take(seen))
    units, sites = prior.units / labellers.unit, np.sqrt(labels.precision)[:, None] * every_term
    evidence = np.bincount(rows, labellers.evidence, len(differences))
    return Posterior(mean * units, labellers.verdict(), evidence, units, np.sqrt(variances), sites)


def _propagate(
    x: np.ndarray, labels: _Sites, labellers: Labellers, answers: Answers, prior: SparsePrior
) -> tuple[np.ndarray, np.ndarray]:
    """Fits `labels` and `labellers`. Returns the weights' mean, and the variances of their priors' sites."""
    weights, shares = _Sites(1 / prior.variance, np.zeros(x.shape[1])), prior.shares
    for iteration in range(_ITERATIONS):
        mean, variance, predicted_variance = _marginals(x, labels, weights)
        cavity = labels.cavity(x @ mean, predicted_variance.clip(1e-12))
        prediction = cavity.shift / cavity.precision, 1 / cavity.precision
        if iteration >= _BEFORE_LABELLERS and iteration % 2 == 0:
            labellers.fit(*prediction)
        labels.move_towards(cavity.complement(*labellers.updated(*prediction), 0), _LABEL_DAMPING, answers.weights)
        if iteration:
            cavity = weights.cavity(mean, variance.clip(1e-12))
            mean, variance, shares = prior.updated(cavity.precision, cavity.shift, shares)
            weights.move_towards(cavity.complement(mean, variance, _LEAST_PRECISION), _PRIOR_DAMPING)
    return _marginals(x, labels, weights)[0], 1 / weights.precision
