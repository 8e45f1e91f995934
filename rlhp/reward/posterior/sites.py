"""The labels' part in the posterior, by expectation propagation (Minka 2001).

Each label is stood in for by a normal factor, its *site*, so that any one choice of terms has a normal posterior.
A site is refitted against the product of everything else, its *cavity*. That is a prediction made without its label,
and so also judges the labellers.
"""

import numpy as np
from scipy.special import softmax

from rlhp.reward.feedback.labellers import Answers, Labellers

_DAMPING = 0.6
# A label that looks like a slip gets a site with no precision, which would pull without bound in a new direction.
_LEAST_PRECISION = 1 / 6


class Sites:
    """Each is exp(shift Δ − precision Δ² / 2), where Δ is the left return less the right.

    prediction: the mean and the variance of each Δ, from the other labels.
    """

    def __init__(self, answers: Answers, sizes: np.ndarray) -> None:
        """sizes: [label], the deviation of Δ under the prior."""
        self._weights, self.labellers = answers.weights, Labellers(answers, sizes)
        self.precision, self.shift = np.zeros((2, len(sizes)))
        self.prediction = np.zeros(len(sizes)), sizes**2 + 1e-9
        self.refit(1.0)

    def predict(self, means: np.ndarray, variances: np.ndarray) -> None:
        """From each Δ's posterior under choices of terms that were drawn with these sites, [choice, label].

        A choice that was drawn for fitting a label counts for less in predicting that one.
        """
        variances = variances.clip(1e-12)
        precisions, shifts = (1 / variances - self.precision).clip(1e-6), means / variances - self.shift
        fits = np.log(variances * precisions) + means**2 / variances - shifts**2 / precisions
        shares = softmax(-fits / 2, 0)
        mean = (shares * shifts / precisions).sum(0)
        self.prediction = mean, (shares * (1 / precisions + (shifts / precisions - mean) ** 2)).sum(0)

    def refit(self, share: float = _DAMPING) -> None:
        (before, doubt), (mean, variance) = self.prediction, self.labellers.updated(*self.prediction)
        slope = (mean - before) / doubt
        precision = np.maximum(1 / variance.clip(1e-3 * doubt) - 1 / doubt, _LEAST_PRECISION * slope**2)
        self.precision += share * (self._weights * precision - self.precision)
        self.shift += share * (self._weights * (slope + mean * precision) - self.shift)
