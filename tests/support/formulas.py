"""Random formulas, and what they mean, worked out for one step at a time."""

import cmath
import operator
from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from rlhp.config.settings import Settings
from rlhp.reward.model.fit import Fit, Term
from rlhp.runs.stored.reward_function import new_ensemble
from rlhp.terms.formula import COMPARISONS, ENDED, FUNCTIONS, MEMORY_SIZES, Formula, acted, call, number, observed

LEAVES = [observed(0), observed(1), observed(2), acted(0), ENDED, Formula("info", value="a.b")]
ARITIES = FUNCTIONS | dict.fromkeys((*"+-*/", "**", *COMPARISONS), 2) | {"negative": 1}
_PLAIN = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "**": operator.pow},
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne},
    "min": lambda *x: np.min(x),
    "max": lambda *x: np.max(x),
    "hypot": lambda *x: np.sqrt(sum(one * one for one in x)),
    "near": lambda x, target, width: np.exp(-min(((x - target) / width) ** 2, 700)),
}


def formulas(leaves=LEAVES, numbers=(0, 1, -1, 2, 0.5, -2.25), spans=(0.1, 0.45, 3), ops=tuple(ARITIES)):
    """A third of the operations remember, if any of `ops` does."""
    choices = st.sampled_from([*ops, *(op for op in ops if op in MEMORY_SIZES)])

    @st.composite
    def formula(draw, depth):
        if not depth or not draw(st.integers(0, 5)):
            return draw(st.sampled_from([*leaves, *leaves, *map(number, numbers)]))
        op = draw(choices)
        arguments = [draw(formula(depth - 1)) for _ in range(ARITIES[op] or draw(st.integers(2, 3)))]
        if op in ("smooth", "swing"):
            arguments[1] = draw(st.sampled_from(spans))
        return number(-arguments[0].value) if op == "negative" and arguments[0].op == "number" else call(op, *arguments)

    return formula(3)


def term_reward(spec, terms, bounds=(-1e100, 1e100)):
    """With random weights for these formulas, and with ends that count."""
    model, weights = new_ensemble(spec, Settings().with_flat(reward_network="sparse")), np.random.default_rng(0)
    model.take(Fit([Term(formula, weights.normal(), 0, 0, *bounds) for formula in terms], absorbing=-0.7))
    model.normaliser = replace(model.normaliser, mean=np.array([-0.4]), std=np.array([1.3]), ending_gain=3.0)
    return model


def plainly(formula, episode, fps):
    """[1 + steps]: its value at the first observation, where nothing has been done, and after each step."""
    with np.errstate(all="ignore"):
        return [x if abs(x) < 1e100 else np.float64(0) for x in _raw(formula, episode, fps)]


def _raw(formula, episode, fps):
    moments = range(episode.steps + 1)
    match formula.op:
        case "number":
            values = [formula.value for _ in moments]
        case "obs":
            values = episode.observations[:, formula.value]
        case "action":
            values = [0, *episode.actions[:, formula.value]]
        case "info":
            values = [0, *episode.info.get(formula.value, np.zeros(episode.steps))]
        case "ended":
            values = [episode.ended_early and t == episode.steps for t in moments]
        case op if op in MEMORY_SIZES:
            x = plainly(formula.arguments[0], episode, fps)
            values = _remembered(op, x, formula.arguments[-1].value, fps)
        case op:
            each = zip(*(_raw(argument, episode, fps) for argument in formula.arguments), strict=True)
            values = [(_PLAIN.get(op) or getattr(np, op))(*x) for x in each]
    return [np.float64(value) for value in values]


def _remembered(op, x, seconds, fps):
    if op == "prev":
        return [x[0], *x[:-1]]
    if op == "ever":
        return [any(x[: t + 1]) for t in range(len(x))]
    if op == "since":
        return [(t - max(s for s in range(t + 1) if x[s] or not s)) / fps for t in range(len(x))]
    kept, means = np.exp(-1 / (seconds * fps)), [x[0]]
    for one in x[1:]:
        means.append(means[-1] + (one - means[-1]) * (1 - kept))
    if op == "smooth":
        return means
    turn, drives = kept * cmath.exp(2j * np.pi / (seconds * fps)), np.diff(means)
    return [abs(sum(2 * drives[s] * turn ** (t - 1 - s) for s in range(t))) for t in range(len(x))]


def is_steady(formula):
    """False where a last digit's rounding could turn into a whole difference: at a jump in what has been computed."""

    def is_rounded(part):
        return any(one.op in ("smooth", "swing", "since", "**", "near", "hypot") for one in part.parts())

    jumps = (*COMPARISONS, "ever", "since", "/", "**", "arctan2", "log", "sqrt", "near", "sin", "cos")
    return not any(part.op in jumps and any(map(is_rounded, part.arguments)) for part in formula.parts())
