from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

from rlhp.core.segments import Segment
from rlhp.terms.evaluation import Evaluator
from rlhp.terms.formula import MEMORY_SIZES, call, observed, total
from rlhp.terms.memory import Memory
from rlhp.terms.parsing import parse
from rlhp.terms.signals import Signals
from tests.support.formulas import formulas, is_steady, plainly
from tests.support.layouts import spec_of

SIGNALS = Signals(spec_of("unbounded", "box"))
FPS, STEPS = SIGNALS.fps, 9
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the evaluator's callers silence NumPy


def episode(seed, steps=STEPS, ends=False, values=(-1.5, -1, 0, 0, 0.25, 1, 2)):
    rng = np.random.default_rng(seed)
    seen, done, info = (rng.choice(values, shape) for shape in ((steps + 1, 4), (steps, 2), steps))
    return Segment(seen, done, steps + ends, info={"a.b": info})


EPISODES = [episode(0), episode(1, ends=True), episode(2, steps=4)]
REMEMBERING = formulas(ops=(*MEMORY_SIZES, "+", ">")).filter(lambda formula: formula.memories)


def values_in(segments, formula):
    """[time, segment]"""
    return Evaluator.of_segments(SIGNALS, segments, [formula])(formula)


def read(text):
    return parse(text, SIGNALS.by_name)


@settings(max_examples=200)
@given(formulas().filter(is_steady))
def test_it_agrees_with_a_plain_evaluation(formula):
    for values, one in zip(values_in(EPISODES, formula).T, EPISODES, strict=True):
        np.testing.assert_allclose(values[: one.steps], plainly(formula, one, FPS)[1:], rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("prev(prev(obs[0]))", [0, 0, 0, 2]),
        ("ever(obs[0] > 1)", [0, 1, 1, 1]),
        ("30 * since(obs[0] > 1)", [1, 0, 1, 2]),
        ("ever(ever(obs[0] > 1) * (obs[0] < 0))", [0, 0, 0, 1]),
        ("near(obs[0], 1, 0.5)", np.exp([-4, -4, 0, -16])),
        ("smooth(obs[0], 1e-9)", [0, 2, 1, -1]),
        ("1 / obs[0] + 1", [0, 1.5, 2, 0]),
    ],
)
def test_values_worked_out_by_hand(text, expected):
    segment = Segment(np.outer([0.0, 0, 2, 1, -1], np.ones(4)), np.zeros((4, 2)), 4)
    np.testing.assert_allclose(values_in([segment], read(text))[:, 0], expected)


def test_swing_gives_the_amplitude_at_its_period_and_little_at_others():
    wave = 5 + 0.7 * np.sin(2 * np.pi * np.arange(301) / FPS)
    segment = Segment(np.outer(wave, np.ones(4)), np.zeros((300, 2)), 300)
    own, faster = (values_in([segment], read(f"swing(obs[0], {period})"))[-FPS:].mean() for period in (1, 0.25))
    assert own == pytest.approx(0.7, rel=0.1) and faster < 0.15


@given(REMEMBERING)
def test_memory_step_by_step_gives_what_whole_episodes_do(formula):
    memory, steps = Memory([formula], FPS), SIGNALS.of_segments(EPISODES[:2])
    whole, rows = values_in(EPISODES[:2], formula), memory.before(steps)[0]
    for t in range(STEPS):
        arrays = (array[t : t + 1] for array in steps[:4])
        step = type(steps)(*arrays, {key: values[t : t + 1] for key, values in steps.info.items()})
        np.testing.assert_allclose(Evaluator(step, FPS, memory.states(rows))(formula)[0], whole[t], atol=1e-12)
        rows = memory.after(step, rows)[0]
    np.testing.assert_allclose(rows, memory.after(steps)[STEPS - 1], atol=1e-12)


@given(REMEMBERING)
def test_a_segment_with_its_past_gives_what_its_episode_does(formula):
    places = [(EPISODES[0], 6), (EPISODES[1], 2), (EPISODES[2], 0), (EPISODES[1], 7)]
    together = values_in([one.cut(start, start + 3) for one, start in places], formula)
    for values, (one, start) in zip(together.T, places, strict=True):
        whole = values_in([one], formula)[start : min(start + 3, one.steps), 0]
        np.testing.assert_allclose(values[: len(whole)], whole, atol=1e-12)


def test_a_segment_with_no_past_begins_an_episode():
    formula, segment = read("since(obs[0] > 9)"), EPISODES[0].cut(5, 8)
    values = values_in([segment, replace(segment, past=None)], formula)
    np.testing.assert_allclose(values.T * FPS, [[6, 7, 8], [1, 2, 3]])


@settings(max_examples=120)
@given(formulas(numbers=(0, -1, 1e299, 1e-320), spans=(5e-324, 1e-300, 1e299)))
def test_values_and_memory_are_always_finite(formula):
    wild = [episode(seed, 4, values=(np.inf, -np.inf, 1e308, -1e99, 1e99, 0, -1)) for seed in range(3)]
    evaluator = Evaluator.of_segments(SIGNALS, wild, [formula])
    assert evaluator(formula).shape == (4, 3) and np.isfinite(evaluator(formula)).all()
    np.testing.assert_array_equal(evaluator.stacked([formula])[0], evaluator(formula))
    assert np.isfinite(Memory([formula], FPS).after(evaluator.steps)).all()


def test_a_long_weighted_sum_is_the_sum_of_its_parts():
    formula = total([call("tanh", observed(i % 4) + i) * (i - 7.5) for i in range(20)])
    assert formula.weighted
    np.testing.assert_allclose(values_in(EPISODES[:1], formula)[:, 0], plainly(formula, EPISODES[0], FPS)[1:])


@pytest.mark.parametrize(
    "text",
    [
        "smooth(" * 59 + "obs[0]" + ", 1)" * 59,
        "prev(swing(ever(" * 19 + "obs[0]" + "), 1))" * 19,
        "since(0 < " * 5 + "obs[0]" + " < 1)" * 5,
        "9 ** " * 59 + "9",
    ],
    ids=lambda text: text[:12],
)
def test_the_work_grows_only_with_the_number_of_different_parts(text, monkeypatch):
    formula, computed, compute = read(text), [], Evaluator._compute
    monkeypatch.setattr(Evaluator, "_compute", lambda self, part: computed.append(part) or compute(self, part))
    assert np.isfinite(values_in([EPISODES[0].cut(3, 6), EPISODES[1]], formula)).all()
    assert len(computed) <= 4 * len(set(formula.parts()))
