"""Which signals belong together as a place or a velocity, and the quantities that such points give."""

import itertools
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rlhp.reward.library.survey import Ranges, Survey, rounded, spread_out
from rlhp.terms.formula import Formula, call, total

_AXIS = re.compile(r"(?:(?<=\b[a-z])|(?<=_[a-z])|(?<![a-z0-9]))[xyz](?![a-z0-9])|(?<=_)\d+$")
_TURN = re.compile(r"rotation|orientation|quat")  # whose numbers are no place
_SIDE = re.compile(r"(?<![a-z])(left|right)(_|$)")
_GOAL = re.compile(r"goal|target")  # a place that matters even if it never moves
_MOST_POINTS, _MOST_FIXED_GOALS, _MOST_FOR_THREE = 14, 2, 5
_MOST_WITH_SPOTS, _SPOTS = 3, 24
_ALIKE = 4  # the ranges of a point's axes, and of two places, differ by less than this factor
Weighed = tuple[Formula, float]  # with how plausible it is, beside the others of its kind


class Point(NamedTuple):
    axes: tuple[Formula, ...]
    plausibility: float


def in_order(signal: Formula) -> tuple[bool, int | str]:
    """A key that sorts the observed signals by their places, and then a scene's."""
    return signal.op == "info", signal.value


def find_points(
    numbers: Sequence[Formula],
    names: Mapping[Formula, str],
    spans: Mapping[Formula, float],
    ranks: Mapping[Formula, int],
) -> list[Point]:
    """Names such as `green_x`, `vy` or `goal[2]` tell. Neighbours with no such name and a like range are a guess.

    numbers: in the observation's order. spans: of their ranges. ranks: 0 for the most promising.
    """
    groups: dict[str, list[Formula]] = {}
    for number in (one for one in numbers if not _TURN.search(names.get(one, ""))):
        groups.setdefault(_AXIS.sub("*", names.get(number, ""), 1), []).append(number)
    points = [Point(tuple(axes), 1.0) for stem, axes in groups.items() if stem and len(axes) in (2, 3)]
    for stem, unnamed in groups.items():
        for size in (2, 3) if not stem or len(unnamed) > 3 else ():
            for first in range(len(unnamed) - size + 1):
                own = [spans[axis] for axis in unnamed[first : first + size]]
                if max(own) < _ALIKE * min(own):
                    points.append(Point(tuple(unnamed[first : first + size]), 0.2 if first % size else 0.5))
    varied = [point for point in points if any(spans[axis] for axis in point.axes)]
    varied.sort(key=lambda point: (1 + min(ranks[axis] for axis in point.axes)) / point.plausibility**2)
    goals = [point for point in points if point not in varied and _GOAL.search(names.get(point.axes[0], ""))]
    return varied[:_MOST_POINTS] + goals[:_MOST_FIXED_GOALS]


def mirrored(numbers: Sequence[Formula], names: Mapping[Formula, str]) -> list[tuple[Formula, Formula]]:
    """Those whose names differ only in the side, as two legs' do. Wishes are often about how they differ."""
    groups: dict[str, list[Formula]] = {}
    for number in numbers:
        groups.setdefault(_SIDE.sub("", names.get(number, "")).strip("_"), []).append(number)
    return [(group[0], group[1]) for stem, group in groups.items() if stem and len(group) == 2]


def _pairs(points: Sequence[Point]) -> Iterator[tuple[Point, Point]]:
    for a, b in itertools.combinations(sorted(points, key=lambda point: in_order(point.axes[0])), 2):
        if len(a.axes) == len(b.axes) and not set(a.axes) & set(b.axes):
            yield a, b


def _between(a: Point, b: Point) -> Point:
    return Point(tuple(map(operator.sub, a.axes, b.axes)), a.plausibility * b.plausibility)


def lengths(points: Sequence[Point]) -> list[Weighed]:
    """Of each point, and between each two. Of points in space, also as seen from above."""
    vectors = [*points, *itertools.starmap(_between, _pairs(points))]
    level = [Point(vector.axes[:2], vector.plausibility / 4) for vector in vectors if len(vector.axes) == 3]
    return [(call("hypot", *vector.axes), vector.plausibility) for vector in vectors + level]


def from_spots(points: Sequence[Point], survey: Survey) -> list[Weighed]:
    """How far the most promising points are from some places that they have been at."""
    found: dict[Formula, float] = {}
    for rank, (axes, plausibility) in enumerate(points[:_MOST_WITH_SPOTS]):
        values = survey.values(axes)
        steps = Ranges.of(values).step
        for spot in spread_out((np.round(values.T / steps) * steps).tolist(), _SPOTS):
            found[call("hypot", *map(operator.sub, axes, map(rounded, spot)))] = plausibility / (1 + rank)
    return list(found.items())


def directions(points: Sequence[Point]) -> list[Weighed]:
    """How far one vector goes along another, or round it. With a velocity: the speed towards or round a place."""
    pairs = [pair for a, b in _pairs(points) for pair in ((a, b), (b, a))]
    for a, b in _pairs(points[:_MOST_FOR_THREE]):
        others = (c for c in points[:_MOST_FOR_THREE] if len(c.axes) == len(a.axes) and c not in (a, b))
        pairs += [(_between(a, b), c._replace(plausibility=c.plausibility / 2)) for c in others]
    found = []
    for (p, weight), (v, other) in pairs:
        along, around = total([*map(operator.mul, p, v)]), p[0] * v[1] - p[1] * v[0]
        found += [(along / call("hypot", *p), weight * other), (around / call("hypot", *p[:2]), weight * other)]
    return found
