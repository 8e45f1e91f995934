"""Which terms the library holds, and how likely each kind is before any label.

A *quantity* is a signal, or a relation between a few. A term is a shape of one quantity, or a product of two.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rlhp.config.reward import SparseSettings
from rlhp.reward.library import nudges, points
from rlhp.reward.library.families import Family, Listed, Products, Shaped
from rlhp.reward.library.points import Weighed
from rlhp.reward.library.screening import Screen
from rlhp.reward.library.shapes import goes_both_ways, near, ramp, shapes, size
from rlhp.reward.library.survey import Ranges, Survey, rounded
from rlhp.reward.model.fit import Term
from rlhp.terms.formula import ENDED, Formula, call, total

# The chance that a term in use is of each kind. What an environment lacks is shared among the rest.
_MASSES = {
    **{"observed": 0.36, "action": 0.04, "effort": 0.03, "change": 0.02, "gain": 0.06},
    **{"difference": 0.05, "sum": 0.03, "length": 0.14, "spot": 0.04, "direction": 0.05, "rhythm": 0.03},
    **{"product": 0.03, "flow": 0.03, "response": 0.4, "while": 0.1, "event": 0.01, "order": 0.04, "ending": 0.12},
}
_MOST_MINOR, _MOST_LENGTHS, _MOST_DIRECTIONS, _MOST_SPOTS = 200, 16, 60, 24
_MOST_REFINED, _REFINED_MASS = 3, 0.001  # of all the forms of one term: about that of a value and its neighbours
_MOST_CONDITIONS, _MOST_IN_SUMS, _MOST_REMEMBERED = 12, 4, 6
_MIRRORED_ODDS = 15.0
_ALIKE = 2.5  # two signals may be in the same units if their deviations differ by less than this factor
_PERIODS = 4, 5, 6, 8, 10, 12, 14, 17, 20, 24, 28, 34, 40, 50, 64  # in steps
_THRESHOLDS = 0.05, 0.1, 0.15, 0.25  # of events, as shares of the range from either end


class _Ranked(NamedTuple):
    """Quantities that vary, the most promising first. masses: [quantity]."""

    formulas: list[Formula]
    masses: np.ndarray
    ranges: Ranges

    def take(self, rows: Iterable[int]) -> "_Ranked":
        rows = [i for i in rows if i < len(self.formulas)]
        return _Ranked([self.formulas[i] for i in rows], self.masses[rows], self.ranges.take(rows))

    @property
    def weighed(self) -> list[Weighed]:
        return list(zip(self.formulas, self.masses.tolist(), strict=True))


def _sharing(kind: str, quantities: Iterable[Weighed | Formula], share: float = 1.0) -> list[Weighed]:
    """share: of their kind, that the labels have picked. Picking them must not make them likelier too."""
    weighed = [(one, 1.0) if isinstance(one, Formula) else one for one in quantities]
    total = sum(odds for _, odds in weighed)
    return [(formula, share * _MASSES[kind] * odds / total) for formula, odds in weighed]


def families(
    survey: Survey, screen: Screen, settings: SparseSettings, remembers: bool, in_scene: bool = False
) -> list[Family]:
    """Their number of terms is bounded, however many signals there are. in_scene: a MuJoCo scene's count too."""

    def ranked(quantities: Sequence[Weighed]) -> _Ranked:
        formulas, masses = [formula for formula, _ in quantities], np.array([mass for _, mass in quantities])
        ranges = Ranges.of(survey.values(formulas))
        return _Ranked(formulas, masses, ranges).take(screen.order(formulas, ranges) if formulas else ())

    signals = survey.signals
    measured = [*signals.observed, *signals.scene * in_scene]
    every = ranked(_signals(survey, measured))
    main = every.take(range(settings.inputs))
    numbers = main.take(
        i for i, one in enumerate(main.formulas) if one.op in ("obs", "info") and not main.ranges.is_flag[i]
    )
    spans = dict.fromkeys(measured, 0.0) | dict(zip(every.formulas, every.ranges.high - every.ranges.low, strict=True))
    ranks = dict.fromkeys(measured, len(spans)) | {formula: i for i, formula in enumerate(every.formulas)}
    flags = {formula for formula, is_flag in zip(every.formulas, every.ranges.is_flag, strict=True) if is_flag}
    places = points.find_points([one for one in measured if one not in flags], signals.names, spans, ranks)
    lengths = ranked(_sharing("length", points.lengths(places)))
    directions = ranked(_sharing("direction", points.directions(places)))
    spots = ranked(_sharing("spot", points.from_spots(places, survey), min(1, sum(p.plausibility for p in places))))
    chief = ranked([*main.weighed, *lengths.weighed[:_MOST_LENGTHS], *directions.weighed[:2], *spots.weighed[:2]])
    states = chief.take(i for i, formula in enumerate(chief.formulas) if formula.is_observed)
    # A heading's change passes for turning while a body still faces as it began, and pays nothing for going round.
    moving = states.take(i for i, one in enumerate(states.formulas) if not _is_heading(one, signals.names))
    changes = [one - call("prev", one) for one in moving.formulas] * settings.changes
    sizes = [
        call("abs", one)
        for one, is_signed in zip(moving.formulas, goes_both_ways(moving.ranges), strict=True)
        if is_signed
    ]
    gains = changes + [one - call("prev", one) for one in sizes] * settings.changes
    alike = [(a, b) for (a, size), (b, other) in _each_two(numbers) if 1 / _ALIKE < size / other < _ALIKE]
    mirrored = points.mirrored(sorted(numbers.formulas, key=points.in_order), signals.names)
    across = [(a - b, _MIRRORED_ODDS) for a, b in mirrored]

    minor = [
        *every.weighed[settings.inputs : settings.inputs + _MOST_MINOR],
        *lengths.weighed[_MOST_LENGTHS:],
        *directions.weighed[2:_MOST_DIRECTIONS],
        *spots.weighed[2:_MOST_SPOTS],
        *_sharing("change", changes),
        *_sharing("difference", [*across, *(one for a, b in alike for one in ((a - b, 1.0), (a + b, 0.4)))]),
        *_sharing("rhythm", _rhythms(numbers.formulas[:_MOST_REMEMBERED] * remembers, signals.fps)),
    ]
    summed = numbers.take(range(_MOST_IN_SUMS))
    major = chief.weighed + _sharing("sum", _sums(summed), (len(summed.formulas) / len(measured)) ** 2)
    found: list[Family] = [
        Shaped(survey, own, shapes(own is major, settings.peaked, settings.dips)) for own in (major, minor) if own
    ]

    levels, plain = _levels(chief), [(formula, 1.0) for formula in main.formulas]
    gaps = _gaps(ranked([(a - b, 1.0) for a, b in alike]).take(range(2 * _MOST_CONDITIONS))) + _gaps(ranked(across))
    earlier = [(call("prev", formula), 1.0) for formula in numbers.formulas if formula.is_observed]
    flows = [(one, 1.0) for one in (*changes, *signals.acted[: settings.inputs]) if len(one.signals) == 1]
    events = [(call("ever", event), 1.0) for event in _events(states.take(range(_MOST_REMEMBERED * remembers)))]
    yet_to_come = [(call("-", 1, event), 1.0) for event, _ in events]
    products = {
        "product": (plain, plain, False),
        "flow": (earlier, flows, False),
        "while": (_conditions(chief.take(range(_MOST_CONDITIONS))), levels + gaps, False),
        "order": (events + yet_to_come, _levels(states.take(range(_MOST_CONDITIONS))), True),
    }
    for kind, (lefts, rights, may_share) in products.items():
        found += [Products(survey, lefts, rights, _MASSES[kind], may_share)] if lefts and rights else []
    cues = main.take(i for i, one in enumerate(main.formulas) if one.is_observed)
    replies = _centred(
        main.take(i for i, one in enumerate(main.formulas) if not one.is_observed and one.op not in ("+", "info"))
    )
    if cues.ranges.is_flag.any() and replies:  # which is much of what matters where a state is one of a few
        mass = _MASSES["response"] * cues.ranges.is_flag.mean()
        found.append(Products(survey, _centred(cues, lambda one: call("prev", one)), replies, mass))
    if survey.of_ends:
        found.append(Products(survey.of_ends, [(ENDED, 1.0)], levels + _zeros(states), _MASSES["ending"]))
    straight = _sharing("event", events) + _sharing("gain", gains)
    return found + ([Shaped(survey, straight, shapes(False, True, False)[:1])] if straight else [])


def refinements(survey: Survey, in_use: Sequence[Term]) -> list[Family]:
    """The most important of the library's terms, and their forms with other numbers."""
    sure = [term for term in in_use if term.source == "library" and term.is_sure]
    found = [
        (form, _REFINED_MASS / (1 + len(forms)), np.sign(term.weight))
        for term in sure[:_MOST_REFINED]
        if term.formula.is_observed and term.formula.op != "*" and (forms := nudges.refined(term.formula, survey))
        for form in (term.formula, *forms)
    ]
    formulas, masses, signs = zip(*found, strict=True) if found else ((), (), ())
    return [Listed(survey, formulas, np.array(masses), np.array(signs))] if found else []


def _signals(survey: Survey, measured: Sequence[Formula]) -> list[Weighed]:
    """A discrete one also gives a flag for each value that it has taken."""
    signals, found = survey.signals, []
    for kind, own in (("observed", measured), ("action", signals.acted)):
        discrete = [signal for signal in own if len(signals.values.get(signal, ())) > 2]
        taken = zip(discrete, survey.values(discrete), strict=True)
        found += _sharing(kind, [*own, *(call("==", one, value) for one, seen in taken for value in np.unique(seen))])
    amounts = [signal**2 for signal in signals.acted if signal not in signals.values]
    return found + _sharing("effort", [total(amounts)] if len(amounts) > 1 else [])


def _is_heading(quantity: Formula, names: Mapping[Formula, str]) -> bool:
    """Of a body that travels, whose turn speed is a signal too."""
    return any(names.get(one, "").endswith(("_heading_cos", "_heading_sin")) for one in quantity.signals)


def _each_two(numbers: _Ranked) -> Iterator[tuple[tuple[Formula, float], tuple[Formula, float]]]:
    """In the observation's order, each with its deviation."""
    sized = sorted(
        zip(numbers.formulas, numbers.ranges.deviation.tolist(), strict=True), key=lambda one: points.in_order(one[0])
    )
    return itertools.combinations(sized, 2)


def _sums(numbers: _Ranked) -> Iterator[Formula]:
    """Of one signal and some of another, or of its square, as an energy is."""
    for one, other in _each_two(numbers):
        (a, a_size), (b, b_size) = one, other
        yield from (call(op, a, b * rounded(a_size / b_size, 1)) for op in "+-")
        for (a, a_size), (b, b_size) in ((one, other), (other, one)):
            yield from (call(op, a, b**2 * rounded(k * a_size / b_size**2, 1)) for op in "+-" for k in (0.4, 0.8))


def _rhythms(numbers: Sequence[Formula], fps: float) -> Iterator[Formula]:
    return (call("swing", number, rounded(steps / fps, 2)) for number in numbers for steps in _PERIODS)


def _each(quantities: _Ranked, shares: Sequence[float]) -> Iterator[tuple[Formula, float, list[float], bool]]:
    """Each with its step, its knots at these shares of its range, and whether it is a flag."""
    ranges = quantities.ranges
    knots = [[*map(rounded, own)] for own in np.stack([ranges.at(share) for share in shares], 1)]
    return zip(quantities.formulas, ranges.step.tolist(), knots, ranges.is_flag.tolist(), strict=True)


def _levels(quantities: _Ranked) -> list[Weighed]:
    """Each goes from 0 to 1: high, low, large either way, or near a value."""
    found = []
    for one, step, (low, *inner, high), is_flag in _each(quantities, (0, 0.25, 0.5, 0.75, 1)):
        found += [(ramp(one, low, high), 1.0), (ramp(one, high, low), 1.0)]
        if not is_flag:
            found += [(near(one, centre, rounded(4 * step)), 0.25) for centre in inner]
            found += [(near(one, 0, rounded(3 * step)), 0.7)] * (low < 3 * step and high > -3 * step)
            found += [(size(one, 0, rounded(5 * step)), 1.0)] * (low < -2 * step and high > 2 * step)
    return found


def _gaps(differences: _Ranked) -> list[Weighed]:
    """Each goes from 0 to 1 as two signals move apart."""
    each = zip(differences.weighed, differences.ranges.step, strict=True)
    return [(size(one, 0, rounded(6 * step)), odds) for (one, odds), step in each]


def _centred(quantities: _Ranked, taken: Callable[[Formula], Formula] = lambda one: one) -> list[Weighed]:
    """So that a product of two pays when they go together. A flag for one of many values stays as it is."""
    return [
        (taken(one) - (0 if one.op == "==" else middle), 1.0 if is_flag else 0.3)
        for one, _, (middle,), is_flag in _each(quantities, (0.5,))
    ]


def _zeros(quantities: _Ranked) -> list[Weighed]:
    """Each is 1 where a quantity is all but zero, as a speed is at rest."""
    return [
        (near(one, 0, rounded(step / 10)), 3.0)
        for one, step, (low, high), is_flag in _each(quantities, (0, 1))
        if not is_flag and low <= step and high >= -step
    ]


def _conditions(quantities: _Ranked) -> list[Weighed]:
    """Each goes from 0 to 1 as something comes to hold."""
    found = []
    for one, step, (low, *inner, high), is_flag in _each(quantities, (0, 0.25, 0.5, 0.75, 1)):
        found += [(ramp(one, low, high), 0.5), (ramp(one, high, low), 0.5)]
        for centre in inner * (not is_flag):
            ends = centre - 2 * step, centre + 2 * step
            found += [
                (ramp(one, *ends), 0.5),
                (ramp(one, *ends[::-1]), 0.5),
                (near(one, centre, rounded(4 * step)), 0.3),
            ]
        if not is_flag and low < 3 * step and high > -3 * step:
            found += [(near(one, 0, rounded(2 * step)), 0.7)]
        if not is_flag and low < -2 * step and high > 2 * step:
            found += [(ramp(call("abs", one), 3 * step, 7 * step), 0.7)]
    return found


def _events(quantities: _Ranked) -> list[Formula]:
    """A quantity comes near to either end of its range."""
    shares, count = (*_THRESHOLDS, *(1 - share for share in _THRESHOLDS)), len(_THRESHOLDS)
    events = (
        call("<" if i < count else ">", one, knot)
        for one, _, knots, is_flag in _each(quantities, shares)
        for i, knot in enumerate(knots)
        if not is_flag or i % count == count - 1
    )
    return list(dict.fromkeys(events))
