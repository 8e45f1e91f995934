import math

import numpy as np

from rlhp.core.answer_model import AnswerModel, interval, likelihood, p_left, preference_loss
from rlhp.networks.backends import NUMPY

TARGETS = np.array([1, 0.5, 0])


def test_preference_loss():
    # P(left) = 3/4, so: −log ¾ for left, −log ¼ for right, and their mean for a tie.
    losses = preference_loss(NUMPY, np.full(3, math.log(3)), TARGETS)
    np.testing.assert_allclose(losses, [0.28768, 0.83699, 1.38629], atol=1e-5)
    assert preference_loss(NUMPY, np.array([1e4]), np.array([0.0])) == 1e4


def test_random_answers_bound_what_a_wrong_label_costs():
    # P(left) = 0.9 × 3/4 + 0.05 = 0.725, and never less than 0.05.
    losses = preference_loss(NUMPY, np.array([math.log(3), 1e4]), np.array([1.0, 0]), 0.1)
    np.testing.assert_allclose(losses, [0.32158, 2.99573], atol=1e-5)


def test_each_answer_is_as_likely_as_its_interval_is_to_hold_what_is_seen():
    low, high = interval(TARGETS, np.array(0.5))
    expected = likelihood(p_left(high - 0.35) - p_left(low - 0.35), 0.3, 1 / 3)
    np.testing.assert_allclose(AnswerModel(noise=2, margin=0.5, random_share=0.3).probabilities(0.7), expected)
