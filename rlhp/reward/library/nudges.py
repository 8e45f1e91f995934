"""The forms that a term takes with one of its numbers changed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rlhp.reward.library.survey import Ranges, Survey, rounded
from rlhp.terms.formula import COMPARISONS, Formula, call, number

# Either way: in steps of the range of what the number is set against, or else in powers of `_FACTOR`.
_SHIFTS, _FINE_SHIFTS, _FACTOR = (0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 10, 12), (0.2, 0.5, 1, 2), 1.12
_POWERS, _FINE_POWERS = (1, 2, 3, 4, 5, 6, 7.5, 9, 11), (3,)
_USUAL_SHIFT, _FARTHEST_LIMIT = 5, 4
# How likely a number is to be off, and to matter: a value or a period to aim for, a limit, and any other.
_TARGET_ODDS, _LIMIT_ODDS, _OTHER_ODDS = 3, 1.2, 0.4
_CAPS, _CAP_ODDS = (0.55, 0.7, 0.85), 0.1  # as shares of the term's range
_MOST_NUMBERS, _FURTHER_ODDS = 4, 0.2


class _Number(NamedTuple):
    """The argument at that place of that part. quantity: what it is a value of, if it is one."""

    part: Formula
    place: int
    odds: float
    quantity: Formula | None = None

    @property
    def value(self) -> float:
        return float(self.part.arguments[self.place].value)

    def changed(self, formula: Formula, new: float) -> Formula:
        """Wherever the part stands in it."""
        inner = [self.changed(argument, new) for argument in formula.arguments]
        if formula == self.part:
            inner[self.place] = number(new)
        return Formula(formula.op, inner, formula.value)


def _numbers(formula: Formula, within: str | None = None) -> Iterator[_Number]:
    """within: the nearest operation around it that is not linear. With none, a number only shifts or scales a term.

    Exponents are left out.
    """
    op, arguments = formula.op, formula.arguments[: 1 if formula.op == "**" else None]
    varying = [one for one in arguments if one.signals]
    is_linear = op in ("+", "-", "negative") or (
        len(varying) == 1 and (op == "*" or (op == "/" and bool(arguments[0].signals)))
    )
    quantity = varying[0] if varying and varying[0].op not in (*COMPARISONS, "ever", "ended") else None
    for place, argument in enumerate(arguments):
        if argument.op != "number":
            yield from _numbers(argument, within if is_linear else op)
        elif not (argument.value and varying) or (is_linear and not within):
            continue
        elif (op, place) == ("swing", 1):
            yield _Number(formula, place, _TARGET_ODDS)
        elif quantity and ((op, place) == ("near", 1) or (op in ("+", "-") and within not in ("*", "/"))):
            yield _Number(formula, place, _TARGET_ODDS, quantity)
        elif quantity and op in ("min", "max", "clip", *COMPARISONS):
            yield _Number(formula, place, _LIMIT_ODDS, quantity)
        else:
            yield _Number(formula, place, _OTHER_ODDS)


def _either_way(shifts: Sequence[float], usual: float = _USUAL_SHIFT) -> Iterator[tuple[float, float]]:
    """Each with its odds, which fall with its size and cover the way to it."""
    odds = np.diff(shifts, prepend=0) / (1 + (np.array(shifts) / usual) ** 2)
    return ((sign * shift, own) for shift, own in zip(shifts, odds / odds.sum(), strict=True) for sign in (-1, 1))


def _forms(formula: Formula, survey: Survey, powers: Sequence[float], shifts: Sequence[float]) -> dict[Formula, float]:
    """Each with its odds."""
    forms = dict[Formula, float]()
    for one in sorted(dict.fromkeys(_numbers(formula)), key=lambda one: -one.odds)[:_MOST_NUMBERS]:
        old, favour = one.value, one.odds
        values = {rounded(old * _FACTOR**power, 2): odds for power, odds in _either_way(powers)}
        if one.quantity and (ranges := Ranges.of(survey.values([one.quantity]))).deviation[0]:
            step = rounded(min(ranges.step[0], np.sqrt(ranges.step[0] * abs(old) / _USUAL_SHIFT)), 1)  # finer near 0
            moves = _either_way(shifts)
            if favour == _LIMIT_ODDS:  # moved far, it would take away the slope that leads a policy to the rest
                moves = _either_way([shift for shift in shifts if shift <= _FARTHEST_LIMIT], _FARTHEST_LIMIT / 2)
            values = {rounded(old + shift * step) * (abs(old / step + shift) > 1e-9): odds for shift, odds in moves}
            if favour == _LIMIT_ODDS and not ranges.low[0] < old < ranges.high[0]:  # it is only a safeguard
                favour = _OTHER_ODDS / 2
        forms |= {one.changed(formula, new): favour * odds for new, odds in values.items() if new != old}
    return forms


def nudged(formula: Formula, guess: float | None, survey: Survey, in_use: Sequence[Formula]) -> dict[Formula, float]:
    """Of a user's term, since a guess at a distance is seldom exact. One with no number may pay only up to a point.

    in_use: the reward's terms, the most important first. From a form among those, the other numbers may move too.
    """
    forms = _forms(formula, survey, _POWERS, _SHIFTS)
    if forms and (best := next((one for one in in_use if one.is_like(formula)), formula)) != formula:
        further = {best: _FURTHER_ODDS} | _forms(best, survey, _POWERS[1::2], _SHIFTS[1::2])
        forms = {form: _FURTHER_ODDS * odds for form, odds in further.items() if form != formula} | forms
    if not forms and guess and (ranges := Ranges.of(survey.values([formula]))).deviation[0] and not ranges.is_flag[0]:
        caps = dict.fromkeys(rounded(ranges.at(share if guess > 0 else 1 - share)[0]) for share in _CAPS)
        return {call("min" if guess > 0 else "max", formula, cap): _CAP_ODDS for cap in caps}
    return forms


def refined(formula: Formula, survey: Survey) -> list[Formula]:
    """Of a term from the library, whose values may lie between the knots. Round by round, they move to the best."""
    return [*_forms(formula, survey, _FINE_POWERS, _FINE_SHIFTS)]
