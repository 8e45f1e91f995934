from collections import Counter

import numpy as np
import pytest

from rlhp.config.preferences import TEACHERS, CrowdSettings
from rlhp.core.labels import BestWorst
from rlhp.core.segments import Recording, Segment
from rlhp.preferences.teachers.crowd import crowd
from rlhp.preferences.teachers.synthetic import Context
from rlhp.storage.database import Database


def paid(*rewards, length=None):
    segment = Segment(np.zeros((len(rewards) + 1, 1)), np.zeros(len(rewards)), length or len(rewards))
    return Recording(segment, np.float32(rewards), None)


def teacher(name, **settings):
    """Recent returns run from −100 to 0: their lowest quarter ends at −75, and their deviation is 29.2."""
    context = Context(TEACHERS[name].Settings(**settings), np.random.default_rng(0), lambda: np.arange(-100.0, 1), None)
    return lambda left, right: TEACHERS[name].load()(left, right, context)


@pytest.mark.parametrize(
    ("name", "settings", "left", "right", "answer"),
    [
        ("oracle", {}, paid(1, 1), paid(3, -2), "left"),
        ("oracle", {}, paid(1, 1), paid(2, 0), "equal"),
        ("inverted", {}, paid(1, 1), paid(3, -2), "right"),
        ("inverted", {}, paid(1, 1), paid(2, 0), "equal"),
        ("myopic", {}, paid(10, 0), paid(0, 9.1), "right"),
        ("myopic", {}, paid(10, 0), paid(0, 8.9), "left"),
        ("myopic", {}, paid(10, length=2), paid(0, 9.1), "right"),
        ("myopic", {"myopic_gamma": 1}, paid(10, 0), paid(0, 9.1), "left"),
        ("skip", {}, paid(-80), paid(-76), "skip"),
        ("skip", {}, paid(-80), paid(-74), "right"),
        ("skip", {"skip_share": 0.5}, paid(-80), paid(-74), "skip"),
        ("equal", {}, paid(-50), paid(-52.8), "equal"),
        ("equal", {}, paid(-50), paid(-53), "left"),
        ("equal", {"equal_margin": 0.2}, paid(-50), paid(-53), "equal"),
    ],
)
def test_answers(name, settings, left, right, answer):
    assert teacher(name, **settings)(left, right) == answer


@pytest.mark.parametrize(
    ("name", "settings", "share"),
    [
        ("mistake", {}, 0.9),
        ("mistake", {"mistake_rate": 0.3}, 0.7),
        ("stochastic", {}, 0.731),
        ("stochastic", {"stochastic_beta": 2}, 0.881),
    ],
)
def test_how_often_a_noisy_teacher_takes_the_better_one(name, settings, share):
    answer, better, worse = teacher(name, **settings), paid(-999), paid(-1000)
    assert np.mean([answer(better, worse) == "left" for _ in range(3000)]) == pytest.approx(share, abs=0.025)


def crowd_shares(*shown):
    """With a noise of 2."""
    context = Context(CrowdSettings(crowd_skill_gap=10 / shown[0].segment.length), np.random.default_rng(0), None, None)
    answers = Counter(crowd(shown, context) for _ in range(20_000))
    return {answer: count / 20_000 for answer, count in answers.items()}


def test_the_crowd_errs_and_ties_on_close_pairs_and_seldom_on_clear_ones():
    # σ(1 − 0.65) = 0.587 see the left as better, and σ(−1 − 0.65) = 0.161 the right. Of both, 3% slip.
    assert crowd_shares(paid(2), paid(0)) == pytest.approx({"left": 0.574, "equal": 0.252, "right": 0.174}, abs=0.012)
    assert crowd_shares(paid(50), paid(0)) == pytest.approx({"left": 0.97, "right": 0.03}, abs=0.01)
    assert crowd_shares(paid(0), paid(50), paid(-50), paid(0))[BestWorst(1, 2)] == pytest.approx(0.97, abs=0.01)


def test_the_crowd_credits_progress():
    assert crowd_shares(paid(0, 20), paid(22, 0))["left"] > 0.9


def test_the_crowds_eyes_do_not_sharpen_when_the_clips_grow_alike():
    pools = iter([np.linspace(0, 100, 101), np.linspace(90, 91, 101), np.linspace(100, 200, 101)])
    with Database(None, create=True) as database:
        context = Context(CrowdSettings(), None, lambda: next(pools), database)
        assert [context.skill_gap(25) for _ in range(3)] == pytest.approx([90, 90, 190])
