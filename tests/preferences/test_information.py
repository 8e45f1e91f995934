import math

import numpy as np
import pytest

from rlhp.config.preferences import SelectionSettings
from rlhp.core.answer_model import AnswerModel
from rlhp.preferences.information import information
from rlhp.preferences.selection import Selector
from rlhp.runtime.messages import AskedPairs, Scores
from tests.support.parts import made_up

EXACT = AnswerModel(noise=1e-3, margin=0, random_share=0)
SIGNS = np.tile([[1.0], [-1.0]], (16, 1))  # half the draws like an input, and half dislike it


def selector(returns, recent=None, labeller=None, asked=None, values=None, **settings):
    segments = [made_up(value).segment for value in values or range(returns.shape[1])]
    scores = Scores(returns, labeller or AnswerModel(), asked)
    settings = SelectionSettings(n_candidates=200, **settings)
    return Selector(segments, recent or len(segments), scores, settings, np.random.default_rng(0))


def first_pair(*arguments, **options):
    return set(selector(*arguments, **options).pairs(1, lambda pair: True)[0])


def test_an_answer_tells_a_bit_at_most_and_less_the_noisier_the_labeller():
    def told(labeller):
        return information(SIGNS * [0, math.log(3)], np.array([0]), np.array([1]), labeller).item()

    assert told(EXACT) == pytest.approx(math.log(2))
    assert told(AnswerModel(1, 0, 0)) == pytest.approx(math.log(2) - 0.56234, abs=1e-5)  # less the entropy of ¼ and ¾
    assert told(AnswerModel(1, 0, 1)) == pytest.approx(0)
    assert told(AnswerModel(1, 6, 0)) < 0.01  # who calls nearly everything a tie


def test_a_disputed_near_tie_is_for_an_exact_labeller_only():
    returns = np.hstack([SIGNS * [0, 0.05], 100 + (SIGNS > 0) * (np.arange(32) < 16)[:, None] * [0, 12] - [0, 6]])
    exact, noisy = (information(returns, np.array([0, 2]), np.array([1, 3]), each) for each in (EXACT, AnswerModel()))
    assert exact[0] > exact[1] and noisy[0] < 0.01 * noisy[1]


@pytest.mark.parametrize(("spread", "wanted"), [(0.01, {1, 2}), (2.5, {0, 1})])
def test_present_clips_are_compared_with_earlier_ones_only_where_they_look_alike(spread, wanted):
    assert first_pair(SIGNS * [-spread / 2, spread, -6], recent=2) == wanted


def test_pairs_like_those_that_were_skipped_are_avoided():
    returns = np.hstack([SIGNS * [-2, 2], 100 + SIGNS * [-1.8, 1.8]])
    asked = AskedPairs(np.array([[0.0, 0, 100, 100, 0], [1, -1, 101, 99, 100]]), np.arange(5) < 2)
    assert (first_pair(returns), first_pair(returns, asked=asked)) == ({0, 1}, {2, 3})


def test_checks_on_a_labeller_are_pairs_whose_answer_is_plain():
    returns = np.hstack([SIGNS * [-2, 2], np.full((32, 1), 20.0)])
    segments = [made_up(value).segment for value in range(3)]

    def with_the_best(*doubted):
        rng, settings = np.random.default_rng(0), SelectionSettings(n_candidates=50)
        selectors = (
            Selector(segments, 3, Scores(returns, doubted=frozenset(doubted)), settings, rng) for _ in range(40)
        )
        return np.mean([2 in one.pairs(1, lambda pair: True)[0] for one in selectors])

    assert with_the_best() == 0 and 0.3 < with_the_best("b") < 0.7


def test_before_any_label_the_most_different_clips_are_shown():
    assert first_pair(None, values=[0, 0.1, -5, 0.2, 5]) == {2, 4}


def test_a_larger_query_is_filled_with_the_clips_that_tell_most():
    chooser = selector(SIGNS * [0, 0, 0.1, -4, 0, 4], query_size=4)
    assert set(chooser.filled((0, 1))) == {0, 1, 3, 5}
