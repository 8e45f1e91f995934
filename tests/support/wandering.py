"""Made-up clips of signals that wander, a script's labels on them, and terms that are fitted to those."""

import numpy as np
from gymnasium import spaces

from rlhp.config.reward import RewardSettings
from rlhp.core.actions import Actions
from rlhp.core.segments import Segment
from rlhp.core.spaces import Observations
from rlhp.core.spec import EnvSpec, Names, Recipe
from rlhp.reward.model.fit import Fit, Term
from rlhp.reward.model.term_reward import TermReward
from rlhp.reward.posterior.term_fitter import TermFitter
from rlhp.runtime.component import finish
from rlhp.terms.given import GivenTerm
from rlhp.terms.parsing import parse_stored
from tests.support.feedback import compared

LENGTH, FPS = 10, 10


def spec_with(size, names=None):
    """It observes so many numbers, and has one continuous action."""
    seen, actions = Observations(spaces.Box(-np.inf, np.inf, (size,))), Actions(spaces.Box(-1, 1, (1,)))
    names = names and Names(names, ["push"])
    return EnvSpec(Recipe("wandering", "wandering", b"", {}), "vector", seen, actions, 0, FPS, 100, names=names)


def clip(seen, length=None, **values):
    """seen: [steps + 1, signal]. It does nothing."""
    return Segment(np.float32(seen), np.zeros((len(seen) - 1, 1), np.float32), length or len(seen) - 1, **values)


def clips(count, size, seed=0):
    """Each signal starts anywhere between −1 and 1, and drifts a little."""
    rng = np.random.default_rng(seed)
    starts, drifts = rng.uniform(-1, 1, (count, 1, size)), rng.normal(0, 0.03, (count, LENGTH + 1, size))
    return [*map(clip, starts + drifts.cumsum(1))]


def model_for(segments, names=None, **settings):
    settings = RewardSettings.from_flat({"reward_network": "sparse", **settings})
    return TermReward(spec_with(segments[0].observations.shape[1], names), settings, segments[0].length)


def paying(formula, segments):
    """A reward of that one term."""
    model = model_for(segments)
    model.take(Fit([Term(parse_stored(formula), 1.0, 1.0, 1.0)]))
    return model


def worth(formula, segments):
    return paying(formula, segments).paid_returns(segments)[0]


def labelled(segments, worths, noise=0.1):
    """Each two in a row are compared. noise: beside the deviation of the worths."""
    judged = worths + np.random.default_rng(0).normal(0, noise * np.std(worths), len(worths))
    pairs = zip(segments[::2], segments[1::2], judged[::2] - judged[1::2], strict=True)
    return [compared(i, left, right, (1 + np.sign(gap)) / 2) for i, (left, right, gap) in enumerate(pairs)]


def own(formula, weight=None, **values):
    return GivenTerm(parse_stored(formula), weight, **values)


def fitter_of(segments, given=(), implied=(), **settings):
    fitter = TermFitter(model_for(segments, **settings), implied)
    fitter.given = given
    return fitter


def fit(fitter, comparisons, present=(), is_last=False):
    """Returns its model."""
    finish(fitter.fit(comparisons, present, is_last, np.random.default_rng(0)))
    return fitter.ensemble


def taught(wish, segments, given=(), **settings):
    """A model, from labels that go by this formula."""
    return fit(fitter_of(segments, given, **settings), labelled(segments, worth(wish, segments)))


def agreement(model, wish, segments):
    """The correlation of what is paid with what is wished for."""
    return np.corrcoef(model.paid_returns(segments)[0], worth(wish, segments))[0, 1]


def weights(model):
    """Of the terms that are paid, by formula."""
    return {term.formula.text(): term.weight for term in model.fit.terms}
