"""How much credit the labellers give a clip for getting better as it goes.

It explains answers that would otherwise be put down to other terms. It is not paid, since it cannot be had again and
again.
"""

import numpy as np
from scipy.special import softmax

from rlhp.reward.library.survey import Survey
from rlhp.reward.posterior.regression import Regression
from rlhp.reward.posterior.search import Choice, Posterior, fitted

USUAL_CREDIT = 0.3
_CREDITS = np.array([0, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.2, 2])
_ODDS = np.array([3, 1, 1, 1.5, 1.5, 1.5, 1, 0.5, 0.2])
_CHOICES = 4


def credit(regression: Regression, survey: Survey, posterior: Posterior) -> float:
    """Its posterior's mean, over a few choices of terms."""
    every = posterior.choices
    choices = Choice._make(array[:: len(array) // _CHOICES] for array in every)
    columns = np.unique(choices.columns)
    plain, credited = regression.with_progress(survey, columns, (0, 1))
    rows = np.searchsorted(columns, choices.columns)
    evidence = [fitted((plain + own * (credited - plain))[rows], posterior.sites, choices)[2] for own in _CREDITS]
    chances = softmax(np.array(evidence) + np.log(_ODDS)[:, None], 0)
    return float(chances.mean(1) @ _CREDITS)
