"""Which terms the library holds, and that labels find them."""

import numpy as np
import pytest

from rlhp.reward.library import catalogue
from rlhp.reward.library.families import Shaped
from rlhp.reward.library.points import find_points, mirrored
from rlhp.reward.library.screening import Screen
from rlhp.reward.library.survey import Survey
from rlhp.terms.evaluation import Evaluator
from rlhp.terms.formula import observed
from rlhp.terms.parsing import parse_stored
from tests.support.wandering import FPS, LENGTH, agreement, clip, clips, model_for, taught


def library(segments, remembers=True, **settings):
    model, leanings = model_for(segments, **settings), np.random.default_rng(0).normal(size=(2, len(segments) // 2))
    screen = Screen(model.signals, segments, leanings, frozenset())
    return catalogue.families(Survey(model.signals, segments), screen, model.settings.network, remembers)


def test_each_family_sums_what_its_formulas_give():
    segments = [clip(one.observations[: 7 if i % 5 else None], LENGTH) for i, one in enumerate(clips(40, 4))]
    signals, rng = model_for(segments).signals, np.random.default_rng(0)
    weights = rng.dirichlet(np.ones(LENGTH), len(segments)).T
    for family in library(segments):
        terms = rng.permutation(len(family.facts.mass))[:200]
        formulas = [*map(family.formula, terms.tolist())]
        evaluator = Evaluator.of_segments(signals, segments, family.parts)
        direct = np.einsum("ktn,tn->nk", evaluator.stacked(formulas), weights)
        errors = np.abs(family.summed(evaluator, weights)[:, terms] - direct) / family.facts.span[terms]
        if isinstance(family, Shaped):  # which goes straight between its knots, and stops at the outer ones
            assert np.quantile(errors, 0.9, 0).max() < 0.1 and errors.mean() < 0.01
        else:
            assert errors.max() < 1e-6
        assert [parse_stored(formula.text()) for formula in formulas] == formulas


def test_the_number_of_terms_does_not_grow_with_thousands_of_inputs():
    def terms(inputs):
        return sum(len(family.facts.mass) for family in library(clips(8, inputs)))

    assert terms(3000) < min(1.2 * terms(300), 200_000)


def test_names_say_which_signals_make_a_point_and_without_them_neighbours_of_one_size_may():
    def points(names, spans):
        signals = [*map(observed, range(len(spans)))]
        found = find_points(signals, *(dict(zip(signals, own, strict=False)) for own in (names, spans, range(9))))
        return {tuple(axis.value for axis in point.axes) for point in found}

    assert points(["x", "goal_x", "vx", "y", "goal_y", "vy", "max", "may"], [1] * 8) == {(0, 3), (1, 4), (2, 5)}
    assert points(["hand_0", "hand_1", "hand_2", "fuel"], [1] * 4) == {(0, 1, 2)}
    assert points([], [1, 1, 100, 100, 0.01]) == {(0, 1), (2, 3)}


def test_names_that_differ_only_in_the_side_are_mirrored():
    names = ["thigh_angle", "left_knee", "thigh_left_angle", "right_knee", "upright", "up", "foot_angle"]
    signals = [*map(observed, range(len(names) + 2))]
    pairs = mirrored(signals, dict(zip(signals, names, strict=False)))
    assert [(a.value, b.value) for a, b in pairs] == [(0, 2), (1, 3)]


WISHES = {
    "between unnamed points": ("-hypot(obs[0] - obs[2], obs[1] - obs[3])", None),
    "between named points": (
        "-hypot(obs[0] - obs[1], obs[3] - obs[4])",
        ["x", "goal_x", "a", "y", "goal_y"],
    ),
    "a product": ("obs[0] * obs[3]", None),
    "near a value": ("near(obs[1], 0.4, 0.3)", None),
    "one thing while another holds": ("clip(5 * obs[0] + 0.5, 0, 1) * (obs[2] + 1)", None),
}


@pytest.mark.parametrize(("wish", "names"), WISHES.values(), ids=WISHES)
def test_labels_find_a_relation_and_no_need_for_memory(wish, names):
    model = taught(wish, clips(240, 5), names=names)
    assert agreement(model, wish, clips(200, 5, seed=1)) > 0.9 and not model.memory.size
    assert parse_stored(wish).signals == model.fit.terms[0].formula.signals


def test_one_input_is_found_among_hundreds():
    assert agreement(taught("obs[217]", clips(120, 300)), "obs[217]", clips(100, 300, seed=1)) > 0.9


def continuing(paths, start):
    """The last steps of each, with the earlier ones as their past."""
    return [clip(path[start:], past=clip(path[: start + 1])) for path in paths]


def beats(count, seed=0):
    """Waves of one height, which differ in their periods."""
    rng, seconds = np.random.default_rng(seed), np.arange(51)[:, None] / FPS
    periods, phases = np.exp(rng.uniform(*np.log([0.4, 2.5]), (count, 1, 2))), rng.random((count, 1, 2))
    return continuing(np.sin(2 * np.pi * (seconds / periods + phases)), 30)


def errands(count, seed=0):
    """Half of them were at the far end earlier, which their own steps do not show."""
    rng = np.random.default_rng(seed)
    paths = np.pad([one.observations for one in clips(count, 2, seed)], [(0, 0), (3, 0), (0, 0)], "edge")
    paths[..., 0] = paths[..., 0].clip(max=0.6)
    paths[rng.random(count) < 0.5, 1, 0] = 1
    paths[::20, 4:, 0] = 1
    return continuing(paths, 3)


ORDER = "ever(obs[0] > 0.8) * (1 - obs[0]) + (1 - ever(obs[0] > 0.8)) * (obs[0] - 1)"


@pytest.mark.parametrize(("wish", "made"), [("swing(obs[1], 1)", beats), (ORDER, errands)], ids=["rhythm", "order"])
def test_labels_find_what_needs_memory_unless_that_is_forbidden(wish, made):
    model = taught(wish, made(240))
    assert agreement(model, wish, made(200, seed=1)) > 0.85 and model.memory.size
    assert not taught(wish, made(120), no_memory=True).memory.size


@pytest.mark.parametrize("peaked", [True, False])
def test_a_peaked_reward_does_not_rise_without_bound_on_both_sides(peaked):
    model = taught("obs[0] ** 2", clips(200, 2), peaked_reward=peaked)
    middle, edges, beyond = (
        model.paid_returns([clip(np.tile([side * x, 0], (LENGTH + 1, 1))) for side in (-1, 1)]).min() for x in (0, 1, 3)
    )
    assert edges > middle and (beyond - edges < edges - middle) == peaked
