"""A formula is a tree of operations, with numbers and signals as its leaves."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

# By how many arguments each takes. None is two or more.
FUNCTIONS: dict[str, int | None] = {
    **dict.fromkeys(("abs", "sqrt", "exp", "log", "tanh", "sin", "cos"), 1),
    **dict.fromkeys(("min", "max", "hypot")),
    **{"arctan2": 2, "clip": 3, "near": 3},
    **{"prev": 1, "smooth": 2, "ever": 1, "since": 1, "swing": 2},
}
MEMORY_SIZES = {"prev": 1, "smooth": 1, "ever": 1, "since": 1, "swing": 3}  # how many numbers each keeps
COMPARISONS = "<", "<=", ">", ">=", "==", "!="
SIGNALS = "obs", "action", "info", "ended"
_BINDING = {**dict.fromkeys(COMPARISONS, 1), "+": 2, "-": 2, "*": 3, "/": 3, "negative": 4, "**": 5}
_TIGHTEST = 6
_LONG_SUM = 20  # parts
_MADE: WeakValueDictionary[tuple[Any, ...], "Formula"] = WeakValueDictionary()
_MAKING = threading.RLock()


class Formula:
    """op: an operator, a function's name, `negative`, `number`, or one of `SIGNALS`.

    value: a number's; the place of an observed number or an action; the key of an entry of `info`.
    Equal trees are one object, so they are compared and looked up at no cost. Arithmetic on them builds larger ones.
    """

    __match_args__ = ("op", "arguments", "value")
    op: str
    arguments: tuple["Formula", ...]
    value: Any

    def __new__(cls, op: str, arguments: Iterable["Formula"] = (), value: Any = None) -> "Formula":
        key = op, tuple(arguments), value
        with _MAKING:
            if (formula := _MADE.get(key)) is None:
                formula = _MADE[key] = super().__new__(cls)
                formula.op, formula.arguments, formula.value = key
        return formula

    def __reduce__(self) -> tuple[Any, ...]:
        return Formula, (self.op, self.arguments, self.value)

    def __repr__(self) -> str:
        return self.text()

    def __add__(self, other: "Formula | float") -> "Formula":
        return call("+", self, other)

    def __sub__(self, other: "Formula | float") -> "Formula":
        """A number is written without a second minus, and 0 not at all."""
        if isinstance(other, Formula) or other > 0:
            return call("-", self, other)
        return self + -other if other else self

    def __mul__(self, other: "Formula | float") -> "Formula":
        return call("*", self, other)

    def __truediv__(self, other: "Formula | float") -> "Formula":
        return call("/", self, other) if isinstance(other, Formula) or other != 1 else self

    def __pow__(self, other: "Formula | float") -> "Formula":
        return call("**", self, other)

    def parts(self) -> Iterator["Formula"]:
        """Every formula within it, and then itself. The inner ones come first."""
        for argument in self.arguments:
            yield from argument.parts()
        yield self

    def is_like(self, other: "Formula") -> bool:
        """Whether they differ only in their numbers."""
        if self.op != other.op or len(self.arguments) != len(other.arguments):
            return False
        return self.op == "number" or (
            self.value == other.value and all(map(Formula.is_like, self.arguments, other.arguments))
        )

    @cached_property
    def size(self) -> int:
        """How many `parts` it has, with repeats."""
        return 1 + sum(argument.size for argument in self.arguments)

    @cached_property
    def weighted(self) -> tuple["Formula", np.ndarray] | None:
        """If it is a long sum of parts times numbers: those parts `side by side`, and the numbers, [part, 1]."""
        parts = self._summands() if self.op == "+" and self.size > _LONG_SUM else ()
        if not parts or not all(one.op == "*" and one.arguments[1].op == "number" and one.signals for one in parts):
            return None
        weights = np.array([[one.arguments[1].value] for one in parts])
        return Formula("side by side", (one.arguments[0] for one in parts)), weights

    def _summands(self) -> Sequence["Formula"]:
        return [inner for side in self.arguments for inner in side._summands()] if self.op == "+" else [self]

    @cached_property
    def signals(self) -> frozenset["Formula"]:
        return frozenset([self] if self.op in SIGNALS else ()).union(*(inner.signals for inner in self.arguments))

    @cached_property
    def is_observed(self) -> bool:
        """Whether one observation is enough to compute it."""
        is_own = self.op not in MEMORY_SIZES and self.op not in ("action", "info", "ended")
        return is_own and all(argument.is_observed for argument in self.arguments)

    @property
    def remembers(self) -> bool:
        """Whether its own operation needs memory. `prev` of what is observed needs none: a step begins with that."""
        return self.op in MEMORY_SIZES and not (self.op == "prev" and self.arguments[0].is_observed)

    @cached_property
    def memories(self) -> tuple["Formula", ...]:
        """Its parts that remember, each once, with the inner ones first."""
        inner = (memory for argument in self.arguments for memory in argument.memories)
        return (*dict.fromkeys(inner), *([self] if self.remembers else []))

    def text(self, names: Mapping["Formula", str] | None = None) -> str:
        """It parses to an equal formula. Signals that have no name go by their places."""
        return self._written(names or {})[0]

    def _written(self, names: Mapping["Formula", str]) -> tuple[str, int]:
        """The text, and how tightly it binds."""
        if self in names:
            return names[self], _TIGHTEST
        if self.op == "number":
            return repr(self.value).removesuffix(".0"), _BINDING["negative"] if self.value < 0 else _TIGHTEST
        if self.op in SIGNALS:
            places = {"info": f"info.{self.value}", "ended": "ended"}
            return places.get(self.op, f"{self.op}[{self.value}]"), _TIGHTEST
        inner = [argument._written(names) for argument in self.arguments]
        if self.op in FUNCTIONS:
            return f"{self.op}({', '.join(text for text, _ in inner)})", _TIGHTEST
        binding = _BINDING[self.op]
        least = binding + (self.op == "**" or self.op in COMPARISONS), binding + (self.op != "**")
        texts = [text if own >= need else f"({text})" for (text, own), need in zip(inner, least, strict=False)]
        return (f"-{texts[0]}" if self.op == "negative" else f" {self.op} ".join(texts)), binding


def number(value: float) -> Formula:
    return Formula("number", value=float(value) + 0.0)  # the sum turns −0 into 0


def call(op: str, *arguments: Formula | float) -> Formula:
    return Formula(op, [one if isinstance(one, Formula) else number(one) for one in arguments])


def total(parts: Sequence[Formula]) -> Formula:
    """A long sum goes in brackets, so that it is not too deep."""
    if len(parts) <= 8:
        return reduce(Formula.__add__, parts)
    return total(parts[: len(parts) // 2]) + total(parts[len(parts) // 2 :])


def observed(place: int) -> Formula:
    return Formula("obs", value=place)


def acted(place: int) -> Formula:
    return Formula("action", value=place)


ENDED = Formula("ended")  # 1 in a step that really ends its episode
