"""Computes formulas on arrays of steps, in any array namespace.

NumPy warns of overflows and the like. Callers silence that, since `finite` deals with what comes of them.
"""

import copy
import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np

from rlhp.core.segments import Segment
from rlhp.terms.formula import MEMORY_SIZES, Formula
from rlhp.terms.signals import Signals, Steps

State = tuple[Any, ...]  # what one function remembers: `MEMORY_SIZES` arrays
_LARGEST = 1e100  # so that squares and sums stay finite too
_FEWEST_STEPS = 1e-6  # of a time span. Any shorter one forgets as much, and its angle for a step would overflow

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "**": operator.pow},
    "negative": operator.neg,
}
_COMPARISONS = {
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    **{"==": operator.eq, "!=": operator.ne},
}


def finite(xp: Any, values: Any) -> Any:
    """What is no finite number counts as 0."""
    return xp.where(xp.abs(values) < _LARGEST, values, 0.0)


def _function(xp: Any, name: str, *x: Any) -> Any:
    match name:
        case "min" | "max":
            return reduce(xp.minimum if name == "min" else xp.maximum, x)
        case "hypot":
            return xp.sqrt(reduce(operator.add, (one * one for one in x)))
        case "clip":
            return xp.minimum(xp.maximum(x[0], x[1]), x[2])
        case "near":
            return xp.exp(-xp.minimum(xp.square((x[0] - x[1]) / x[2]), 700.0))  # smaller results are slow to compute
    return getattr(xp, name)(*x)


def _first_state(xp: Any, op: str, x: Any) -> State:
    """From the argument's value at an episode's first observation."""
    zero = xp.zeros_like(x)
    if op in ("ever", "since"):
        return (xp.astype(x != 0, np.float64) if op == "ever" else zero,)
    return (x, zero, zero)[: MEMORY_SIZES[op]]


def _update(xp: Any, op: str, steps: np.ndarray, fps: float) -> Callable[[State, Any], State]:
    """From a state and the argument's value after a step, to the next state. steps: of the function's time span.

    `swing` keeps the argument's mean, and a resonator that is driven by the rest and forgets over one period.
    """
    kept = np.exp(-1 / steps)
    taken, cos, sin = 1 - kept, kept * np.cos(2 * math.pi / steps), kept * np.sin(2 * math.pi / steps)

    def swing(state: State, x: Any) -> State:
        (mean, a, b), drive = state, (x - state[0]) * taken
        return mean + drive, a * cos - b * sin + 2 * drive, a * sin + b * cos

    updates: dict[str, Callable[[State, Any], State]] = {
        "prev": lambda state, x: (x,),
        "smooth": lambda state, x: (state[0] + (x - state[0]) * taken,),
        "ever": lambda state, x: (xp.where(x == 0, state[0], 1.0),),
        "since": lambda state, x: (xp.where(x == 0, state[0] + 1 / fps, 0.0),),
        "swing": swing,
    }
    return updates[op]


class Evaluator:
    """Gives each formula's value in each step, and computes a part that several share only once.

    before: what each memory held before the first step, [n]. It may lack those whose episodes all begin there.
    after: what each held after every step, [time, n], once it has been computed.
    """

    def __init__(self, steps: Steps, fps: float, before: Mapping[Formula, State] | None = None, xp: Any = np) -> None:
        self.steps, self._fps, self._before, self._xp = steps, fps, before or {}, xp
        self.after: dict[Formula, State] = {}
        self._known: dict[Formula, Any] = {}

    @classmethod
    def of_segments(cls, signals: Signals, segments: Sequence[Segment], formulas: Iterable[Formula]) -> "Evaluator":
        """With what these formulas remember of each segment's past."""
        memories = list(dict.fromkeys(memory for formula in formulas for memory in formula.memories))
        before = {}
        if memories and any(segment.past for segment in segments):
            pasts = [segment.past or segment.stretch(0, 1) for segment in segments]
            if all(memory.op == "prev" and not memory.arguments[0].memories for memory in memories):
                pasts = [past.last_step for past in pasts]
            earlier = cls(signals.of_segments(pasts, end_together=True), signals.fps)
            before = earlier.remember(memories, last_only=True)
        evaluator = cls(signals.of_segments(segments), signals.fps, before)
        evaluator.remember(memories)
        return evaluator

    def branch(self) -> "Evaluator":
        """It knows what this one does, and what it computes is freed with it."""
        other = copy.copy(self)
        other._known = dict(self._known)
        return other

    def __call__(self, formula: Formula) -> Any:
        """[time, n], all finite."""
        return finite(self._xp, self.value(formula) if formula.signals else self.value(formula) + self._zero)

    def stacked(self, formulas: Sequence[Formula], bounds: tuple[np.ndarray, np.ndarray] | None = None) -> np.ndarray:
        """[formula, time, n], all finite, in NumPy. bounds: [formula] each, at which the values are cut."""
        values = np.empty((len(formulas), *self.steps.actions.shape[:-1]))
        with np.errstate(all="ignore"):
            for row, formula in zip(values, formulas, strict=True):
                row[...] = self.value(formula)
            if values.size and not -_LARGEST < values.min() <= values.max() < _LARGEST:
                values = finite(np, values)
        return values if bounds is None else values.clip(*(bound[:, None, None] for bound in bounds), out=values)

    def value(self, formula: Formula) -> Any:
        """[time, n], or one number for a constant. It need not be finite."""
        if (known := self._known.get(formula)) is None:
            known = self._known[formula] = self._compute(formula)
        return known

    @cached_property
    def _zero(self) -> Any:
        return self._xp.zeros_like(self.steps.actions[..., 0])

    @cached_property
    def _at_start(self) -> "Evaluator":
        """Of each step's first observation, as if an episode began with it."""
        steps, xp = self.steps, self._xp
        start = Steps(steps.before, xp.zeros_like(steps.actions), steps.before, self._zero, {})
        return _AtStart(start, self._fps, xp=xp)

    def _compute(self, formula: Formula) -> Any:
        op, xp, steps = formula.op, self._xp, self.steps
        match op:
            case "number":
                return np.float64(formula.value)
            case "obs" | "action":
                return (steps.after if op == "obs" else steps.actions)[..., formula.value]
            case "ended":
                return xp.astype(steps.ended, np.float64)
            case "info":
                return xp.astype(steps.info[formula.value], np.float64) if formula.value in steps.info else self._zero
        if op in MEMORY_SIZES:
            return self._remembered(formula)
        if op == "side by side":
            return xp.stack([self.value(argument) for argument in formula.arguments], -1)
        if weighted := formula.weighted:  # a hidden unit of a network has hundreds of parts
            return (self.value(weighted[0]) @ weighted[1])[..., 0]
        x = [self.value(argument) for argument in formula.arguments]
        if op in _COMPARISONS:
            return xp.astype(_COMPARISONS[op](*x), np.float64)
        return _ARITHMETIC[op](*x) if op in _ARITHMETIC else _function(xp, op, *x)

    def _remembered(self, formula: Formula) -> Any:
        if not formula.remembers:
            return self._at_start(formula.arguments[0])
        self.remember([formula])
        return self._known[formula]

    def first_state(self, memory: Formula) -> State:
        """[time, n] each: what it would hold if an episode began with that step's first observation."""
        return _first_state(self._xp, memory.op, self._at_start(memory.arguments[0]))

    def remember(self, memories: Sequence[Formula], last_only: bool = False) -> dict[Formula, State]:
        """Runs through the steps once for all the memories of one kind. Returns their last states, [n] each.

        last_only: the states on the way are not kept, which saves memory.
        """
        last: dict[Formula, State] = {}
        for op in MEMORY_SIZES:
            if own := [one for one in memories if one.op == op and one not in self.after]:
                last |= self._scan(op, own, last_only)
        return {one: last.get(one) or tuple(part[-1] for part in self.after[one]) for one in memories}

    def _scan(self, op: str, memories: Sequence[Formula], last_only: bool) -> dict[Formula, State]:
        """A state's arrays are [memory, n] here."""
        xp, first = self._xp, self.steps.first
        spans = np.array([[one.arguments[-1].value if len(one.arguments) > 1 else 1.0] for one in memories])
        update = _update(xp, op, np.maximum(spans * self._fps, _FEWEST_STEPS), self._fps)
        places = {own: i for i, own in enumerate(dict.fromkeys(one.arguments[0] for one in memories))}
        rows = np.array([places[one.arguments[0]] for one in memories])
        x = xp.stack([self(own) for own in places], 1)  # [time, argument, n]
        restarts = set() if first is None else {*np.flatnonzero(first.any(1)).tolist()}

        def fresh(t: int) -> State:
            return _first_state(xp, op, xp.take(starts[t], rows, 0))

        is_known = all(one in self._before for one in memories)
        starts: Any = xp.stack([self._at_start(own) for own in places], 1) if restarts or not is_known else None
        state = (
            tuple(map(xp.stack, zip(*(self._before[one] for one in memories), strict=True))) if is_known else fresh(0)
        )
        befores, afters, length = [], [], self.steps.actions.shape[0]
        for t in range(length - 1 if last_only and op == "prev" else 0, length):
            if first is not None and t in restarts:
                state = tuple(xp.where(first[t], new, old) for new, old in zip(fresh(t), state, strict=True))
            before, state = state, update(state, xp.take(x[t], rows, 0))
            if not last_only:
                befores.append(before[0])
                afters.append(state)
        if not last_only:
            parts = [xp.stack(part, 1) for part in zip(*afters, strict=True)]
            values = xp.stack(befores, 1) if op == "prev" else parts[0]
            values = _function(xp, "hypot", *parts[1:]) if op == "swing" else values
            for i, one in enumerate(memories):
                self._known[one], self.after[one] = values[i], tuple(part[i] for part in parts)
        return {one: tuple(part[i] for part in state) for i, one in enumerate(memories)}


class _AtStart(Evaluator):
    """Nothing has happened yet."""

    def _remembered(self, formula: Formula) -> Any:
        state = _first_state(self._xp, formula.op, self(formula.arguments[0]))
        return state[-1]
