"""The ways in which a reward may depend on one quantity: more, less, near a value, up to a point, or either way.

A policy drives a term that rises without bound on both sides far past the labels. So such shapes may only be costs,
and "fast, either way" is a bounded size.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rlhp.reward.library.survey import KNOTS, Ranges, rounded
from rlhp.terms.evaluation import Evaluator
from rlhp.terms.formula import Formula, call, observed
from rlhp.terms.signals import Steps

Number = Formula | float
_HALF_A_TURN = np.pi


class Shape(NamedTuple):
    """formula: of a quantity, a centre and a width. odds: beside the other shapes. sign: of its weight, 0 for either.

    stride: there is one at every so many knots; with 0, only one, at the quantity's zero. widths: in knots.
    suits: [quantity], those that have it.
    """

    formula: Callable[[Formula, Number, Number], Formula]
    odds: float
    sign: int = 0
    stride: int = 0
    widths: tuple[float, ...] = (1,)
    suits: Callable[[Ranges], np.ndarray] = lambda ranges: ~ranges.is_flag


def _reaches_zero(ranges: Ranges) -> np.ndarray:
    return np.asarray(~ranges.is_flag & (ranges.low < 3 * ranges.step) & (ranges.high > -3 * ranges.step))


def goes_both_ways(ranges: Ranges) -> np.ndarray:
    return np.asarray(~ranges.is_flag & (ranges.low < -2 * ranges.step) & (ranges.high > 2 * ranges.step))


def _may_be_an_angle(ranges: Ranges) -> np.ndarray:
    span = ranges.high - ranges.low
    return np.asarray(~ranges.is_flag & (span > _HALF_A_TURN) & (span < 4 * _HALF_A_TURN))


def size(quantity: Formula, centre: Number, width: Number) -> Formula:
    return call("tanh", call("abs", quantity) / width)


def near(quantity: Formula, centre: Number, width: Number) -> Formula:
    return call("near", quantity, centre, width)


def ramp(quantity: Formula, start: float, stop: float) -> Formula:
    """From 0 at `start` to 1 at `stop`."""
    start, width = rounded(start), rounded(abs(stop - start))
    return call("clip", (quantity - start if stop > start else call("-", start, quantity)) / width, 0, 1)


def _off(quantity: Formula, centre: Number, width: Number) -> Formula:
    return call("abs", quantity - centre)


def _squared(quantity: Formula, centre: Number, width: Number) -> Formula:
    return (quantity - centre) ** 2


def _between(quantity: Formula, centre: Number, width: Number) -> Formula:
    low, high = centre - width, centre + width  # type: ignore[operator]
    return call("clip", quantity, *(end if isinstance(end, Formula) else rounded(end) for end in (low, high)))


def shapes(is_fine: bool, peaked: bool, dips: bool) -> list[Shape]:
    """is_fine: for the few quantities that are likeliest to matter. peaked, dips: as the settings say."""
    cost, stride = -1 * peaked, 1 if is_fine else 3
    every = [
        Shape(lambda quantity, *_: quantity, 0.34, suits=lambda ranges: ranges.high > ranges.low),
        Shape(_off, 0.05, cost, suits=goes_both_ways),
        Shape(_squared, 0.06, cost, suits=_reaches_zero),
        Shape(near, 0.05, 1, widths=(1, 3) if dips else (3,), suits=_reaches_zero),
        Shape(size, 0.06, 1, widths=(4, 10), suits=goes_both_ways),
        Shape(_off, 0.12, cost, stride),
        Shape(lambda quantity, centre, _: call("min", quantity, centre), 0.06, -cost, 2 * stride),
        Shape(lambda quantity, centre, _: call("max", quantity, centre), 0.06, cost, 2 * stride),
    ]
    fine = [
        Shape(near, 0.1, 0, 1, (2, 5)),
        Shape(_squared, 0.04, cost, 2),
        Shape(_between, 0.06, 0, 2, (1, 4)),
        Shape(lambda quantity, *_: call("cos", quantity), 0.02, suits=_may_be_an_angle),
    ]
    return every + fine * is_fine


class Table(NamedTuple):
    """A column is a shape with a centre and a width. values: [quantity, knot, column]. shapes: [column], which it is.

    centres, widths, odds: [quantity, column].
    """

    values: np.ndarray
    shapes: list[int]
    centres: np.ndarray
    widths: np.ndarray
    odds: np.ndarray


def tabulated(shapes: Sequence[Shape], ranges: Ranges) -> Table:
    """A centre lies inside its quantity's range."""
    knots, parts = ranges.knots, []
    for shape in shapes:
        centres = knots[:, shape.stride :: shape.stride] if shape.stride else 0 * knots[:, :1]
        are_inside = (centres > ranges.low[:, None]) & (centres < ranges.high[:, None]) | (not shape.stride)
        odds = shape.odds * (are_inside & shape.suits(ranges)[:, None]) / are_inside.sum(1, keepdims=True).clip(1)
        centres, odds = (np.tile(array, len(shape.widths)) for array in (centres, odds / len(shape.widths)))
        widths = np.outer(ranges.step, np.repeat(shape.widths, centres.shape[1] // len(shape.widths)))
        given = np.stack(np.broadcast_arrays(knots[..., None], centres[:, None], widths[:, None]), -1)
        evaluator = Evaluator(Steps(given, given, given, None, {}), 1)
        values = evaluator.stacked([shape.formula(observed(0), observed(1), observed(2))])[0]
        parts.append((values.reshape(len(knots), KNOTS, -1), centres, widths, odds))
    values, centres, widths, odds = (np.concatenate(arrays, -1) for arrays in zip(*parts, strict=True))
    return Table(values, [i for i, part in enumerate(parts) for _ in part[1][0]], centres, widths, odds)
