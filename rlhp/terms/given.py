"""Terms that do not come from the library."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from rlhp.terms.formula import Formula
from rlhp.terms.parsing import parse_stored

TERMS = "terms"  # the key of the database's state that lists them


@dataclass(frozen=True)
class GivenTerm:
    """weight: a first guess, which labels overrule.

    fixed: it is paid with this weight, whatever the labels say. A weight that is fixed at 0 removes a library's term:
        the term still explains labels, so that no other takes its place, and it is not paid.
    """

    formula: Formula
    weight: float | None = None
    name: str = ""
    fixed: float | None = None

    def stored(self) -> dict[str, Any]:
        return vars(self) | {"formula": self.formula.text()}


def from_stored(rows: Iterable[Mapping[str, Any]]) -> tuple[GivenTerm, ...]:
    return tuple(GivenTerm(**{**row, "formula": parse_stored(row["formula"])}) for row in rows)
