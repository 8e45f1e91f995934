"""From a posterior to the reward that is paid: a few terms, with weights in the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rlhp.reward.library.survey import Ranges, Survey
from rlhp.reward.model.fit import Draws, Fit, Term
from rlhp.reward.posterior.projection import few_terms
from rlhp.reward.posterior.regression import ABSORBING, FIRST_TERM, Regression
from rlhp.reward.posterior.search import Posterior
from rlhp.terms.formula import MEMORY_SIZES, Formula
from rlhp.terms.given import GivenTerm
from rlhp.terms.memory import LIBRARY_MEMORY

_LEAST_TERMS, _LABELS_A_TERM, _MOST_TERMS = 10, 50, 40
_DRAWS_OF_EACH_CHOICE = 4
_GIVEN_FORM_FAVOUR = 1.01  # a form that pays nearly the same does not replace it
_MOST_DEVIATIONS = 100  # of the reward, that one of the user's terms may pay beyond its usual values
# Memory changes how the policy must be called. So it comes into use only when it surely matters, and then stays.
_MATTERS, _SURE, _STILL_SURE, _KEPT_MEMORY_FAVOUR = 0.25, 0.8, 0.4, 1.5


@dataclass(frozen=True)
class Situation:
    """survey: of labelled and present segments. before: the reward so far. luck: signals that nothing done changes.

    has_room: for more memory than the user's terms and an inherited reward keep.
    """

    survey: Survey
    given: Sequence[GivenTerm]
    before: Fit
    luck: frozenset[Formula]
    has_room: bool = True


def _guessed_size(given: Sequence[GivenTerm], survey: Survey) -> float:
    """The deviation of the reward that the guesses make, or 1."""
    guessed = [term for term in given if term.weight]
    values = survey.values([term.formula for term in guessed])
    ranges = Ranges.of(values)
    return float((np.array([t.weight for t in guessed]) @ values.clip(*ranges.columns)).std()) or 1.0


def _term(
    formula: Formula, weights: np.ndarray, ranges: Ranges, size: float, given: GivenTerm | None, name: str = ""
) -> Term:
    """weights: the mean, and then draws. ranges: of this formula alone. size: the reward's deviation."""
    (least,), (most,) = ranges.bounds
    weight, (low, high), source = weights[0], np.quantile(weights[-(len(weights) - 1) :], [0.05, 0.95]), "library"
    if given:
        weight, low, high = [given.fixed] * 3 if given.fixed else (weight, low, high)
        source = "fixed" if given.fixed else "given"
        # A pole in a term of doubtful sign could outweigh all else, and so could readings that are out of reach.
        if (low * high > 0 and ranges.room[0]) or least == most:
            room = _MOST_DEVIATIONS * size / max(abs(weight), 1e-30)
            least, most = ranges.low[0] - room, ranges.high[0] + room
    numbers = weight, min(low, weight), max(high, weight), least, most, abs(weight) * ranges.deviation[0]
    weight, low, high, least, most, importance = map(float, numbers)
    return Term(formula, weight, low, high, least, most, importance, source, given.name if given else name)


def _fit(terms: Sequence[Term], situation: Situation) -> Fit:
    """A term that is removed, or that only luck moves, still explains answers."""
    removed = {term.formula for term in situation.given if term.fixed == 0}
    paid, unpaid = [], []
    for term in sorted(terms, key=lambda term: -term.importance):
        if term.formula in removed:
            unpaid.append(replace(term, source="removed"))
        elif term.source != "fixed" and term.formula.signals and term.formula.signals <= situation.luck:
            unpaid.append(replace(term, source="luck"))
        else:
            paid.append(term)
    return Fit(paid, unpaid)


def from_guesses(situation: Situation, inherited: Fit | None = None) -> Fit:
    """With no label. Guesses and edits apply on top of an inherited reward."""
    base, size = inherited or Fit(), _guessed_size(situation.given, situation.survey)
    known = {term.formula for term in base.terms}
    given = [term for term in situation.given if term.formula not in known or term.weight or term.fixed]
    ranges = Ranges.of(situation.survey.values([term.formula for term in given]))
    terms = [
        _term(term.formula, np.array([term.weight or 0.0]), ranges.take([i]), size, term)
        for i, term in enumerate(given)
    ]
    replaced = {term.formula for term in given}
    fit = _fit([*terms, *(term for term in base.terms if term.formula not in replaced)], situation)
    if not inherited:
        return replace(fit, sharpness=1 / size)
    # An end stays worth as much, beside a usual step, as the inherited labels made it.
    now, before = ([term for term in own.terms if term.formula in known] for own in (fit, base))
    absorbing = base.absorbing + _mean(now, situation.survey) - _mean(before, situation.survey)
    unpaid = [*fit.unpaid, *(term for term in base.unpaid if term.formula not in replaced)]
    return replace(base, terms=fit.terms, unpaid=unpaid, absorbing=absorbing)


def _mean(terms: Sequence[Term], survey: Survey) -> float:
    return float(np.array([term.weight for term in terms]) @ survey.values([term.cut for term in terms]).mean(1))


def summarised(
    regression: Regression, posterior: Posterior, situation: Situation, n_draws: int, rng: np.random.Generator
) -> Fit:
    columns = np.union1d(posterior.visited, [ABSORBING, FIRST_TERM, *regression.own_columns])
    drawn = posterior.drawn(max(_DRAWS_OF_EACH_CHOICE, -(-n_draws // len(posterior.means))), rng)
    mean, draws = (posterior.by_column(own, columns) for own in (posterior.means, drawn))
    weights = np.vstack([mean.mean(0), draws.reshape(-1, len(columns))]) / regression.scales[columns]
    absorbing, are_terms = weights[:, 0] + weights @ regression.centres[columns], columns >= FIRST_TERM
    columns, weights, chances = columns[are_terms], weights[:, are_terms], (mean != 0).mean(0)[are_terms]

    formulas = [regression.formula(column) for column in columns.tolist()]
    ranges = Ranges.of(values := situation.survey.values(formulas), formulas)
    values = values.clip(*(bound[:, None] for bound in ranges.bounds))
    size = _guessed_size(situation.given, situation.survey)
    are_luck = np.array([bool(formula.signals) and formula.signals <= situation.luck for formula in formulas])
    unit = size / (float((weights[0] * ~are_luck @ values.clip(*ranges.columns)).std()) or size)
    weights, absorbing = weights * unit, absorbing * unit

    given, terms = {term.formula: term for term in situation.given}, []
    own, are_own = np.isin(columns, regression.own_columns), columns < regression.first_of_library
    may_remember = _may_remember(formulas, ~are_own, weights[1:] * ranges.deviation / size, situation.before)
    if not situation.has_room:  # a nudged term might remember something else
        known = {memory for i in np.flatnonzero(own) for memory in formulas[i].memories}
        may_remember &= [known.issuperset(formula.memories) for formula in formulas]
    remembered = {memory for term in situation.before.terms for memory in term.formula.memories}
    favour = chances**0.25 * [_KEPT_MEMORY_FAVOUR ** any(m in remembered for m in f.memories) for f in formulas]
    most = min(_LEAST_TERMS + regression.x.shape[1] // _LABELS_A_TERM, _MOST_TERMS)
    free = {memory for term in situation.given if term.is_own for memory in term.formula.memories}
    removed = {term.formula for term in situation.given if term.fixed == 0}

    def may_join(chosen: list[int]) -> np.ndarray:
        used = {memory for i in chosen if formulas[i] not in removed for memory in formulas[i].memories}
        sizes = np.array([sum(MEMORY_SIZES[m.op] for m in used.union(f.memories) - free) for f in formulas])
        return np.asarray((sizes <= LIBRARY_MEMORY) & may_remember)

    weighed = _with_ends(values, formulas, ranges, situation.survey)
    slots = [np.flatnonzero(np.isin(columns, slot)) for slot in regression.slots_of_forms]
    gathered, superseded = _in_one_form(weighed, weights, slots, may_remember)
    names = {i: given[formulas[rows[0]]].name for rows in slots for i in rows[1:].tolist()}
    for group in (~are_luck, are_luck):  # apart, so that luck is not paid through another term
        kept, group = np.flatnonzero(own & group & ~superseded).tolist(), group & ~superseded
        chosen, found = few_terms(weighed, gathered * group, kept, favour, lambda c, g=group: may_join(c) & g, most)  # type: ignore[misc]
        terms += [
            _term(
                formulas[i],
                found[:, j],
                ranges.take([i]),
                size,
                given.get(formulas[i]) if own[i] else None,
                names.get(i, ""),
            )
            for j, i in enumerate(chosen)
        ]
    terms += [
        _term(formulas[i], np.zeros(1), ranges.take([i]), size, given[formulas[i]])
        for i in np.flatnonzero(own & superseded).tolist()
    ]
    fit = _fit(terms, situation)
    means = dict(zip(formulas, values.mean(1).tolist(), strict=True))
    offset = sum(term.weight * means[term.formula] for term in fit.terms) - weights[0] @ values.mean(1)
    rows = 1 + rng.permutation(len(weights) - 1)[: max(n_draws, len(posterior.means))]
    sharpness = 1 / (unit * posterior.noise * regression.length)
    plausible = Draws(formulas, weights[rows], absorbing[rows], *ranges.bounds)
    return replace(fit, absorbing=float(absorbing[0] + offset), sharpness=sharpness, draws=plausible)


def _in_one_form(
    values: np.ndarray, weights: np.ndarray, slots: Sequence[np.ndarray], is_allowed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weights, with all of a slot's on the form that is most like its mean; and [term]: its other forms.

    A sum of several forms would be hard to read, and could have several peaks, on any of which a policy might settle.
    slots: the terms of each, with the given one first.
    """
    weights, superseded = weights.copy(), np.zeros(len(values), bool)
    for rows in (rows for rows in slots if len(rows) > 1):
        centred = values[rows] - values[rows].mean(1, keepdims=True)
        overlaps, sizes = weights[:, rows] @ (centred @ centred.T), (centred**2).sum(1)
        likeness = overlaps[0] ** 2 / sizes.clip(1e-12 * sizes.max() or 1) * is_allowed[rows]
        if likeness.any() and sizes[0]:
            best = np.argmax(likeness * np.r_[_GIVEN_FORM_FAVOUR, np.ones(len(rows) - 1)])
            weights[:, rows], superseded[rows] = 0, rows != rows[best]
            weights[:, rows[best]] = overlaps[:, best] / sizes[best]
    return weights, superseded


def _with_ends(values: np.ndarray, formulas: Sequence[Formula], ranges: Ranges, survey: Survey) -> np.ndarray:
    """[term, step], with every end beside the surveyed steps. Each counts as much as its chance to be among them."""
    if not survey.of_ends or survey.share == 1:
        return values
    ends, mean = (
        survey.of_ends.values(formulas).clip(*(bound[:, None] for bound in ranges.bounds)),
        values.mean(1)[:, None],
    )
    return np.hstack([values, mean + (ends - mean) * np.sqrt(survey.share)])


def _may_remember(formulas: Sequence[Formula], of_library: np.ndarray, sizes: np.ndarray, before: Fit) -> np.ndarray:
    """[term]. sizes: [draw, term], each one's deviation beside the reward's."""
    remembers = of_library & [bool(formula.memories) for formula in formulas]
    chance = (np.abs(sizes[:, remembers]).sum(1) > _MATTERS).mean()
    is_in_use = any(term.formula.memories for term in before.terms)
    return np.asarray(~remembers | (chance > (_STILL_SURE if is_in_use else _SURE)))
