"""A reward that can be read, as plain data: its terms, and draws from the posterior that they came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from rlhp.core.checkpoint import Checkpoint, part, prefixed
from rlhp.terms.formula import Formula, call, number, total
from rlhp.terms.parsing import parse_stored

_NUMBERS = "absorbing", "sharpness", "progress"


@dataclass(frozen=True)
class Term:
    """weight, with its 90% interval from `low` to `high`: in the formula's own units.

    least, most: the formula's value is cut at these, so that a wild one cannot outweigh all else.
    importance: the deviation of weight × formula over steps.
    source: `library`; `given`; or `fixed`, for a weight that the user set. Of one that is not paid, why not: it was
        `removed`, or it is `luck`, which the agent cannot change.
    """

    formula: Formula
    weight: float
    low: float
    high: float
    least: float = -1e100
    most: float = 1e100
    importance: float = 0.0
    source: str = "library"
    name: str = ""

    @property
    def is_sure(self) -> bool:
        """Of its sign."""
        return self.low * self.high > 0

    @property
    def cut(self) -> Formula:
        return call("clip", self.formula, self.least, self.most)


class Draws(NamedTuple):
    """Plausible rewards. weights: [draw, formula]. absorbing: [draw]. least, most: [formula]."""

    formulas: Sequence[Formula]
    weights: np.ndarray
    absorbing: np.ndarray
    least: np.ndarray
    most: np.ndarray


@dataclass(frozen=True)
class Fit:
    """terms: those that are paid, the most important first. unpaid: those that only explain answers.

    absorbing: the reward of a step after a real end.
    sharpness: what a clip's summed reward is multiplied by, to give a return in units of the labellers' noise.
    progress: the labellers' credit for a clip that gets better as it goes, which is not paid.
    """

    terms: Sequence[Term] = ()
    unpaid: Sequence[Term] = ()
    absorbing: float = 0.0
    sharpness: float = 1.0
    progress: float = 0.0
    draws: Draws | None = None

    @property
    def formula(self) -> Formula:
        """All that is paid, as one. It is 0 in the absorbing state."""
        return total([*(term.cut * term.weight for term in self.terms), number(-self.absorbing)])

    def expanded(self, inner: "Fit") -> "Fit":
        """With the terms of `inner` in place of its `formula`."""
        formula, terms, absorbing = inner.formula, [], self.absorbing
        for outer in self.terms:
            if outer.formula != formula:
                terms.append(outer)
            elif factor := outer.weight:
                absorbing += factor * inner.absorbing
                for term in inner.terms:
                    low, high = sorted((factor * term.low, factor * term.high))
                    importance = abs(factor) * term.importance
                    terms.append(replace(term, weight=factor * term.weight, low=low, high=high, importance=importance))
        return replace(self, terms=sorted(terms, key=lambda term: -term.importance), absorbing=absorbing)

    def scaled_draws(self, sharpness: float) -> Draws | None:
        """For a fit of that sharpness."""
        draws, factor = self.draws, self.sharpness / sharpness
        return draws and draws._replace(weights=factor * draws.weights, absorbing=factor * draws.absorbing)

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = prefixed("fit", {name: np.array(getattr(self, name)) for name in _NUMBERS})
        for name, terms in (("terms", self.terms), ("unpaid", self.unpaid)):
            rows = [vars(term) | {"formula": term.formula.text()} for term in terms]
            arrays |= prefixed(name, {one.name: np.array([row[one.name] for row in rows]) for one in fields(Term)})
        if self.draws:
            texts = np.array("\n".join(formula.text() for formula in self.draws.formulas).encode())
            arrays |= prefixed("draws", self.draws._asdict() | {"formulas": texts})
        return arrays

    @classmethod
    def stored(cls, arrays: Mapping[str, np.ndarray]) -> "Fit":
        def terms(name: str) -> list[Term]:
            columns = [arrays[f"{name}/{one.name}"].tolist() for one in fields(Term)]
            return [Term(parse_stored(text), *rest) for text, *rest in zip(*columns, strict=True)]

        draws = None
        if own := part("draws", arrays):
            draws = Draws([*map(parse_stored, own.pop("formulas").item().decode().splitlines())], **own)
        absorbing, sharpness, progress = (float(arrays[f"fit/{name}"]) for name in _NUMBERS)
        return cls(terms("terms"), terms("unpaid"), absorbing, sharpness, progress, draws)


def formulas_in(reward: Checkpoint | None) -> list[Formula]:
    """Those that a checkpoint pays. A network has none."""
    return [parse_stored(str(text)) for text in (reward.arrays.get("model/terms/formula", ()) if reward else ())]
