"""A term in plain words. Any part that has no usual shape stays a formula."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from rlhp.terms.formula import COMPARISONS, ENDED, SIGNALS, Formula

_RELATIONS = dict(zip(COMPARISONS, ("below ", "at most ", "above ", "at least ", "", "other than "), strict=True))
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class _Line(NamedTuple):
    """slope × inner + offset"""

    inner: Formula
    slope: float = 1.0
    offset: float = 0.0

    def reaching(self, level: float) -> str:
        """The inner value at which it is at that level."""
        return _figure((level - self.offset) / self.slope)

    @property
    def side(self) -> str:
        return "high" if self.slope > 0 else "low"


def _figure(value: float) -> str:
    return f"{value + 0.0:.6g}".replace("-", "−")


def _line(formula: Formula) -> _Line:
    match formula:
        case Formula("negative", (inner,)):
            slope, offset = -1.0, 0.0
        case Formula("+" | "-" as op, (inner, Formula("number", _, value))):
            slope, offset = 1.0, value if op == "+" else -value
        case Formula("+" | "-" as op, (Formula("number", _, value), inner)):
            slope, offset = 1.0 if op == "+" else -1.0, value
        case Formula("*" | "/" as op, (inner, Formula("number", _, value))) if value:
            slope, offset = value if op == "*" else 1 / value, 0.0
        case Formula("*", (Formula("number", _, value), inner)) if value:
            slope, offset = value, 0.0
        case _:
            return _Line(formula)
    own = _line(inner)
    return _Line(own.inner, slope * own.slope, slope * own.offset + offset) if slope * own.slope else _Line(formula)


def _summands(formula: Formula) -> list[Formula]:
    return [part for side in formula.arguments for part in _summands(side)] if formula.op == "+" else [formula]


def _shared_start(rows: Sequence[Sequence[str]]) -> list[str]:
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, zip(*rows, strict=False))]


class Phrases:
    def __init__(self, names: Mapping[Formula, str]) -> None:
        self._names = names

    def of_term(self, formula: Formula, weight: float) -> str:
        """Such as `pays when distance to green is near 0.35`, or `costs when …`."""
        line = _line(formula)
        inner, is_paid = line.inner, (line.slope > 0) == (weight >= 0)
        verb = "pays" if is_paid else "costs"
        if not formula.signals:
            return f"{verb} the same in every step" if inner.op == "number" and inner.value > 0 else "is a constant"
        if holds := self._condition(inner):
            return f"{verb} when {holds}"
        return f"pays when {self._extreme(inner, is_paid)}"

    def _extreme(self, formula: Formula, is_high: bool) -> str:
        """Of what has no bound."""
        match formula:
            case Formula("abs", (gap,)) | Formula("**", (gap, Formula("number", _, 2))):
                line, relation = _line(gap), "far from" if is_high else "near"
                match line:
                    case _Line(Formula("-", (a, b)), _, 0) if b.op != "prev":
                        return f"{self._noun(a)} is {relation} {self._noun(b)}"
                return f"{self._noun(line.inner)} is {relation} {line.reaching(0)}"
            case Formula("-", (now, Formula("prev", (then,)))) if now == then:
                return f"{self._noun(now)} {'rises' if is_high else 'falls'}"
        return f"{self._noun(formula)} is {'high' if is_high else 'low'}"

    def _condition(self, formula: Formula, verb: str = "is") -> str | None:
        """What holds while it is high, if it has a bound."""
        match formula:
            case Formula("ended"):
                return "the episode ends" if verb == "is" else None
            case Formula("near", (x, target, _)):
                return f"{self._noun(x)} {verb} near {self._noun(target)}"
            case Formula(op, (Formula("number") as level, x)) if op in _MIRRORED:
                return f"{self._noun(x)} {verb} {_RELATIONS[_MIRRORED[op]]}{self._noun(level)}"
            case Formula(op, (x, level)) if op in COMPARISONS:
                return f"{self._noun(x)} {verb} {_RELATIONS[op]}{self._noun(level)}"
            case Formula("ever", (event,)):
                return self._condition(event, "has been")
            case Formula("-", (Formula("number", _, 1), Formula("ever", (event,)))):
                return self._condition(event, "has not yet been")
            case Formula("*", (left, right)) if verb == "is":
                return self._product(left, right) or self._product(right, left)
        return self._bounded(formula, verb)

    def _bounded(self, formula: Formula, verb: str) -> str | None:
        match formula:
            case Formula("tanh", (x,)) | Formula("clip", (x, Formula("number", _, 0), Formula("number", _, 1))):
                line = _line(x)
                if line.inner.op == "abs" and line.slope > 0 and not _line(line.inner.arguments[0]).offset:
                    return f"{self._noun(line.inner.arguments[0])} {verb} large either way"
                return f"{self._noun(line.inner)} {verb} {line.side}"
            case Formula("clip", (x, Formula("number") as low, Formula("number") as high)):
                return f"{self._noun(x)} {verb} high, from {self._noun(low)} up to {self._noun(high)}"
            case Formula("min" | "max" as op, (x, Formula("number", _, level)) | (Formula("number", _, level), x)):
                line = _line(x)
                ways = {"min": ("low, down to", "high, up to"), "max": ("below", "above")}
                return f"{self._noun(line.inner)} {verb} {ways[op][line.slope > 0]} {line.reaching(level)}"
        return None

    def _product(self, gate: Formula, gated: Formula) -> str | None:
        if not (holds := self._condition(gate)):
            return None
        line = _line(gated)
        other = self._condition(gated) or self._extreme(line.inner, line.slope > 0)
        if gate == ENDED:
            return f"{holds} while {other}"
        return f"{other}, {'once' if gate.op == 'ever' else 'while'} {holds}"

    def _noun(self, formula: Formula) -> str:
        match formula:
            case Formula("number", _, value):
                return _figure(value)
            case Formula(op) if op in SIGNALS and formula in self._names:
                return self._names[formula].replace("_", " ")
            case Formula("clip", (x, Formula("number"), Formula("number"))) if x.op in SIGNALS:
                return self._noun(x)
            case Formula("hypot", axes):
                return self._length(axes)
            case Formula("-", (now, Formula("prev", (then,)))) if now == then:
                return f"the change in {self._noun(now)}"
            case Formula("prev", (x,)):
                return f"{self._noun(x)} a step ago"
            case Formula("smooth", (x, seconds)):
                return f"the mean of {self._noun(x)} over {self._noun(seconds)} s"
            case Formula("swing", (x, seconds)):
                return f"the swing of {self._noun(x)} every {self._noun(seconds)} s"
            case Formula("since", (event,)) if holds := self._condition(event, "was"):
                return f"the time since {holds}"
            case Formula("+") if all(self._is_effort(part) for part in _summands(formula)):
                return "effort"
            case Formula("/", (top, Formula("hypot", axes))) if direction := self._direction(top, axes):
                return direction
        return formula.text(self._names)

    @staticmethod
    def _is_effort(part: Formula) -> bool:
        return part.op == "**" and part.arguments[0].op == "action" and part.arguments[1].value == 2

    def _point(self, axes: Sequence[Formula]) -> str:
        """By what its axes' names share, as `green_x` and `green_y` do. Plain `x` and `y` give nothing."""
        names = [self._names.get(axis, "") for axis in axes]
        if names in (["x", "y"], ["x", "y", "z"]):
            return ""
        words = [name.split("_") for name in names]
        shared = _shared_start(words) or _shared_start([own[::-1] for own in words])[::-1]
        return " ".join(shared) or f"({', '.join(axis.text(self._names) for axis in axes)})"

    def _ends(self, axes: Sequence[Formula]) -> tuple[str, str] | None:
        """Of a vector that is one point less another."""
        if not all(axis.op == "-" for axis in axes):
            return None
        return self._point([axis.arguments[0] for axis in axes]), self._point([axis.arguments[1] for axis in axes])

    def _length(self, axes: Sequence[Formula]) -> str:
        if ends := self._ends(axes):
            return f"distance between {ends[0]} and {ends[1]}" if all(ends) else f"distance to {max(ends) or 'itself'}"
        return f"the size of {point}" if (point := self._point(axes)) else "distance from the origin"

    def _direction(self, top: Formula, axes: Sequence[Formula]) -> str | None:
        """How far a vector goes along the vector `axes`, or round it."""
        is_round = top.op == "-"
        parts = top.arguments if is_round else _summands(top)
        if [part.op == "*" and part.arguments[0] for part in parts] != list(axes):
            return None
        moved = self._point([part.arguments[1] for part in parts][:: -1 if is_round else 1]) or "(x, y)"
        head, tail = self._ends(axes) or (self._point(axes), "the origin")
        if not head:
            return f"{moved} {'anticlockwise round' if is_round else 'away from'} {tail}"
        way = head if tail == "the origin" else f"the line from {tail or '(x, y)'} to {head}"
        return f"{moved} {'to the left of' if is_round else 'along'} {way}"
