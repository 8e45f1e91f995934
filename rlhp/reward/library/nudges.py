"""The forms that a term takes with one of its numbers changed."""

from collections.abc import Iterator, Sequence

from rlhp.reward.library.survey import Ranges, Survey, rounded
from rlhp.terms.formula import COMPARISONS, Formula, call, number

_FACTORS = 0.4, 0.6, 0.8, 1.25, 1.6, 2.2
_SHIFTS = 1, 2, 3, 5, 8  # either way, in steps of the range of what the number is set against
_FINE_FACTORS, _FINE_SHIFTS = (0.7, 1.4), (0.2, 0.5, 1, 2)
_CAPS = 0.55, 0.7, 0.85  # as shares of the term's range
_SETTING_AGAINST = "+", "-", "min", "max", "near", "clip", *COMPARISONS
_MOST_NUMBERS = 4


def _numbers(formula: Formula) -> Iterator[tuple[Formula, Formula | None]]:
    """Each with the quantity that it is a value of, if it is one. Exponents are left out."""
    arguments = formula.arguments[: 1 if formula.op == "**" else None]
    quantity = next((one for one in arguments if one.signals), None) if formula.op in _SETTING_AGAINST else None
    for place, argument in enumerate(arguments):
        if argument.op != "number":
            yield from _numbers(argument)
        elif argument.value:
            is_width = (formula.op, place) == ("near", 2)
            yield argument, quantity if quantity and not (is_width or _is_flag(quantity)) else None


def _is_flag(quantity: Formula) -> bool:
    return quantity.op in (*COMPARISONS, "ever", "ended")


def _changed(formula: Formula, old: Formula, new: float) -> Formula:
    if formula == old:
        return number(new)
    inner = [_changed(argument, old, new) for argument in formula.arguments]
    return Formula(formula.op, [inner[0], formula.arguments[1]] if formula.op == "**" else inner, formula.value)


def _forms(formula: Formula, survey: Survey, factors: Sequence[float], shifts: Sequence[float]) -> list[Formula]:
    forms = []
    for old, quantity in list(dict(_numbers(formula)).items())[: _MOST_NUMBERS * bool(formula.signals)]:
        values = [rounded(old.value * factor, 2) for factor in factors]
        if quantity and (ranges := Ranges.of(survey.values([quantity]))).deviation[0]:
            values = [rounded(old.value + sign * shift * ranges.step[0]) for shift in shifts for sign in (-1, 1)]
        forms += [_changed(formula, old, value) for value in values if value != old.value]
    return list(dict.fromkeys(forms))


def nudged(formula: Formula, guess: float | None, survey: Survey) -> list[Formula]:
    """Of a user's term, since a guess at a distance is seldom exact. One with no number may pay only up to a point."""
    forms = _forms(formula, survey, _FACTORS, _SHIFTS)
    if not forms and guess and (ranges := Ranges.of(survey.values([formula]))).deviation[0] and not ranges.is_flag[0]:
        caps = dict.fromkeys(rounded(ranges.at(share if guess > 0 else 1 - share)[0]) for share in _CAPS)
        return [call("min" if guess > 0 else "max", formula, cap) for cap in caps]
    return forms


def refined(formula: Formula, survey: Survey) -> list[Formula]:
    """Of a term from the library, whose values may lie between the knots. Round by round, they move to the best."""
    return _forms(formula, survey, _FINE_FACTORS, _FINE_SHIFTS)
