"""Terms that do not come from the library, and the user's edits to the reward."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from rlhp.core.errors import UsageError
from rlhp.terms.formula import Formula
from rlhp.terms.parsing import parse, parse_stored

TERMS = "terms"  # the key of the database's state that lists them
MOST_TERMS, _LONGEST_NAME, _LARGEST_WEIGHT = 100, 200, 1e12
_KEYS = "formula", "weight", "name"
_JOINERS = "\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}"  # of emoji, and of Persian and Indic words

Origin = Literal["file", "flag", "page", "pose", "model", "library"]


@dataclass(frozen=True)
class GivenTerm:
    """weight: a first guess, which labels overrule.

    fixed: it is paid with this weight, whatever the labels say. A weight that is fixed at 0 removes a library's term:
        the term still explains labels, so that no other takes its place, and it is not paid.
    origin: where it was written. One of the library's is listed only while its weight is fixed.
    """

    formula: Formula
    weight: float | None = None
    name: str = ""
    fixed: float | None = None
    origin: Origin = "page"

    @property
    def is_own(self) -> bool:
        return self.origin != "library"

    def stored(self) -> dict[str, Any]:
        return vars(self) | {"formula": self.formula.text()}


class Weighed(NamedTuple):
    """A term of the reward as it is. is_sure: the labels leave no doubt of its sign."""

    formula: Formula
    weight: float
    is_sure: bool


def from_stored(rows: Iterable[Mapping[str, Any]]) -> tuple[GivenTerm, ...]:
    return tuple(GivenTerm(**{**row, "formula": parse_stored(row["formula"])}) for row in rows)


def has_guesses(terms: Iterable[GivenTerm]) -> bool:
    """Whether they make a reward with no label."""
    return any(term.weight if term.fixed is None else term.fixed for term in terms)


def checked_weight(weight: Any) -> float:
    if isinstance(weight, bool) or not isinstance(weight, int | float) or not abs(weight) <= _LARGEST_WEIGHT:
        raise UsageError(f"A weight is a number of at most {_LARGEST_WEIGHT:g}, with no quotes, not {weight!r:.60}.")
    return float(weight)


def written(entry: Any, signals: Mapping[str, Formula], origin: Origin) -> GivenTerm:
    """From a table that a person or a model wrote. signals: by name."""
    if not isinstance(entry, Mapping):
        raise UsageError(f"A term is a table with a formula, and perhaps a weight and a name, not {entry!r:.60}.")
    for key in (key for key in entry if key not in _KEYS):
        near = difflib.get_close_matches(key.lower(), _KEYS, 1)
        mend = f"Did you mean {near[0]}?" if near else "It has a formula, a weight and a name. Settings go in --config."
        raise UsageError(f"A term has no key {key!r:.60}. {mend}")
    text, weight, name = map(entry.get, _KEYS)
    if not (isinstance(text, str) and text.strip()):
        raise UsageError('A term needs a formula, as text in quotes, such as "-abs(obs[0])".')
    if not (name is None or (isinstance(name, str) and len(name) <= _LONGEST_NAME)):
        raise UsageError(f"A term's name is text of at most {_LONGEST_NAME} characters.")
    name = "".join(letter for letter in " ".join((name or "").split()) if letter.isprintable() or letter in _JOINERS)
    return GivenTerm(parse(text, signals), None if weight is None else checked_weight(weight), name, origin=origin)


def check_count(count: int) -> None:
    if count > MOST_TERMS:
        raise UsageError(f"A run may have {MOST_TERMS} terms of your own, and this makes {count:,}. Leave some out.")


def with_terms(terms: Sequence[GivenTerm], new: Iterable[GivenTerm]) -> tuple[GivenTerm, ...]:
    """One that is there already keeps its place, a weight that was fixed, and whatever the new one leaves unsaid."""
    known = {term.formula: term for term in terms}
    for term in new:
        old = known.get(term.formula, term)
        weight = old.weight if term.weight is None else term.weight
        known[term.formula] = replace(term, weight=weight, name=term.name or old.name, fixed=old.fixed)
    check_count(len(known))
    return tuple(known.values())


def with_fixed(terms: Sequence[GivenTerm], formula: Formula, weight: float | None) -> tuple[GivenTerm, ...]:
    """None leaves the weight to the labels again. A formula that is not among the terms is one of the library's."""
    known = {term.formula: term for term in terms}
    known[formula] = replace(known.get(formula, GivenTerm(formula, origin="library")), fixed=weight)
    kept = tuple(term for term in known.values() if term.is_own or term.fixed is not None)
    check_count(len(kept))
    return kept


def without_file(terms: Sequence[GivenTerm]) -> tuple[GivenTerm, ...]:
    """Before another file takes its place. Of its terms, only those with a fixed weight stay, and with no guess."""
    kept = (term for term in terms if term.origin != "file" or term.fixed is not None)
    return tuple(replace(term, weight=None) if term.origin == "file" else term for term in kept)
