"""A reward's terms as they are shown: in words, with the user's edits, and with those that are not paid apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rlhp.core.checkpoint import Checkpoint, part
from rlhp.reward.model.fit import Fit, Term
from rlhp.reward.model.from_sparse import from_sparse
from rlhp.terms.formula import Formula
from rlhp.terms.given import GivenTerm, from_stored
from rlhp.terms.phrases import Phrases
from rlhp.terms.signals import Signals

_HIDDEN = "hidden"  # the source of the terms that an earlier release's hidden layer became
_NOTES = {
    "luck": "The agent cannot change it.",
    "removed": "You removed it.",
    "progress": "It is the labellers' credit for a clip that gets better as it goes.",
    "wariness": "No label covers that, so rlhp is wary of it.",
}


@dataclass(frozen=True)
class Listed:
    """importance: its share of all the paid terms' deviations. source: as `Term` has it. note: what that means.

    is_own: the user wrote it. guess, fixed: as they have set them. pending: the reward has yet to be fitted with that.
    """

    formula: str
    weight: float
    low: float
    high: float
    importance: float
    words: str
    name: str
    source: str
    note: str
    is_own: bool
    guess: float | None
    fixed: float | None
    pending: bool


@dataclass(frozen=True)
class Listing:
    """terms: the most important first. hidden_layer: a line on terms that are too long to read, if there are any.

    pending: some edit is not in the reward yet.
    """

    terms: list[Listed]
    unpaid_terms: list[Listed]
    hidden_layer: str | None
    pending: bool


def fitted_with(progress: Mapping[str, Any] | None) -> tuple[GivenTerm, ...]:
    """The user's terms, as they were when a reward was fitted. progress: its checkpoint's."""
    return from_stored((progress or {}).get("given") or ())


def fit_in(checkpoint: Checkpoint | None, signals: Signals) -> Fit:
    """Without its draws, which take long to read."""
    if checkpoint is None:
        return Fit()
    if sparse := part("model/sparse", checkpoint.arrays):
        return from_sparse(sparse, signals)[0]
    return Fit.stored({name: own for name, own in part("model", checkpoint.arrays).items() if "draws/" not in name})


def _merged(terms: Sequence[Term]) -> list[Term]:
    """A formula that was inherited may also have been picked anew. The sum's interval errs on the wide side."""
    found: dict[Formula, Term] = {}
    for term in terms:
        if (first := found.get(term.formula)) is not None:
            weight, low, high = first.weight + term.weight, first.low + term.low, first.high + term.high
            importance = abs(weight) * first.importance / (abs(first.weight) or 1)
            term = replace(first, weight=weight, low=low, high=high, importance=importance)
        found[term.formula] = term
    return sorted(found.values(), key=lambda term: -term.importance)


def listing(fit: Fit, fitted: Sequence[GivenTerm], given: Sequence[GivenTerm], names: Mapping[Formula, str]) -> Listing:
    """fitted, given: the user's terms at the time of the fit, and now. One that is new has a weight of 0 so far."""
    fit = replace(fit, terms=_merged(fit.terms))
    then, now = ({term.formula: term for term in terms} for terms in (fitted, given))
    total, phrases = sum(term.importance for term in fit.terms) or 1.0, Phrases(names)

    def listed(term: Term) -> Listed:
        own = now.get(term.formula) or GivenTerm(term.formula, origin="library")
        return Listed(
            term.formula.text(names),
            term.weight,
            term.low,
            term.high,
            term.importance / total,
            phrases.of_term(term.formula, term.weight or own.fixed or own.weight or 0.0),
            own.name or term.name,
            term.source,
            _NOTES.get(term.source, "A model wrote it." if own.origin == "model" else ""),
            own.is_own,
            own.weight,
            own.fixed,
            then.get(term.formula) != now.get(term.formula),
        )

    known = {term.formula for term in (*fit.terms, *fit.unpaid)}
    new = [Term(formula, 0.0, 0.0, 0.0, source="given") for formula in now if formula not in known]
    paid = [term for term in fit.terms if term.source != _HIDDEN]
    paid += [term for term in new if now[term.formula].fixed != 0]
    unpaid = [*fit.unpaid, *(replace(term, source="removed") for term in new if now[term.formula].fixed == 0)]
    hidden = [term.importance / total for term in fit.terms if term.source == _HIDDEN]
    line = f"An earlier release's hidden layer, as {len(hidden)} terms that are too long to read ({sum(hidden):.0%})."
    return Listing([*map(listed, paid)], [*map(listed, unpaid)], line if hidden else None, then != now)
