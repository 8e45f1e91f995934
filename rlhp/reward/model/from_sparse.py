"""Terms that pay what a stored sparse network paid. This is part of a migration: see `storage/sparse_migration.py`.

The network standardised each input and cut it at a limit. It weighed a few shapes of each, and of how a step changed
them, and added a hidden layer. Its members were normalised one by one, and then averaged.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rlhp.core.checkpoint import part
from rlhp.reward.model.fit import Fit, Term
from rlhp.terms.formula import ENDED, Formula, call, number, total
from rlhp.terms.signals import Signals

Arrays = Mapping[str, np.ndarray]

# What the stored weights mean depends on all of these.
_LINE, _SQUARE, _DIP, _AWAY = range(4)
_CHANGES = (_LINE, 15.0), (_SQUARE, 15.0 * 0.5**0.5), (_AWAY, 15.0)
_ACTION_GAIN, _DIP_WIDTH, _DIP_DEPTH, _LEAK, _NORM_EPSILON = 3, 0.12, 3.0, 0.01, 1e-3
_LEVEL_WEIGHT, _NOMINAL_STEPS = 1 / 25, 25

_STILL = 1e30  # an input with a larger deviation has never varied, and reads as 0
_DIGITS = 5  # that a formula's numbers keep, beyond the deviation of their signal
_NEGLIGIBLE = 1e-7  # of the reward's deviation
_RARE = 0.1  # a guess at the deviation of a change or an ending, beside that of a level
_ONE = number(1)


class _Scaled(NamedTuple):
    """factor × formula + constant. spread: about its deviation."""

    formula: Formula
    factor: float
    constant: float = 0.0
    spread: float = 1.0

    def before(self) -> "_Scaled":
        return self._replace(formula=call("prev", self.formula))


class _Input(NamedTuple):
    """zero: where its dip lay, in deviations from the mean. is_flag: it is only ever 0 or 1."""

    formula: Formula
    mean: float
    std: float
    limit: float = math.inf
    zero: float = 0.0
    is_flag: bool = False

    def shape(self, which: int) -> _Scaled:
        if self.std > _STILL:
            return _Scaled(_ONE, 0.0, self._shape_at(self.mean, which), 0.0)
        if self.is_flag:
            off, on = self._shape_at(0, which), self._shape_at(1, which)
            return _Scaled(self.formula, on - off, off, abs(on - off) * min(self.std, 0.5))
        x = self.formula
        if self.limit < math.inf:
            x = call("clip", x, self._place(-self.limit), self._place(self.limit))
        return (
            _Scaled(x, 1 / self.std, -self.mean / self.std),
            _Scaled((x - self._place(0)) ** 2, 0.5**0.5 / self.std**2, -(0.5**0.5)),
            _Scaled(call("near", x, self._place(self.zero), float(f"{_DIP_WIDTH * self.std:.6g}")), -_DIP_DEPTH),
            _Scaled(call("abs", x - self._place(self.zero)), 1 / self.std),
        )[which]

    def _place(self, deviations: float) -> float:
        return round(self.mean + deviations * self.std, _DIGITS - math.floor(math.log10(self.std)))

    def _shape_at(self, value: float, which: int) -> float:
        x = min(max((value - self.mean) / self.std, -self.limit), self.limit)
        away = abs(x - self.zero)
        return (x, (x * x - 1) * 0.5**0.5, -_DIP_DEPTH * math.exp(-((away / _DIP_WIDTH) ** 2)), away)[which]


def _observed(signals: Signals, moments: Arrays) -> list[_Input]:
    """One for each number of the vector, in which a discrete entry is one-hot."""
    columns: list[tuple[Formula, bool]] = []
    for signal in signals.observed:
        values = signals.values.get(signal)
        columns += [(call("==", signal, value), True) for value in values] if values else [(signal, False)]
    mean, std, limit, zero = (moments[name].tolist() for name in ("mean", "std", "limit", "origin"))
    return [_Input(x, mean[i], std[i], limit[i], zero[i], is_flag) for i, (x, is_flag) in enumerate(columns)]


def _acted(signals: Signals) -> list[_Input]:
    """The switches, which are one-hot, and then the amounts."""
    actions, values = signals.spec.actions, signals.values
    flags = [call("==", signal, value) for signal in signals.acted for value in values.get(signal, ())]
    amounts = [signal for signal in signals.acted if signal not in values]
    ranges = zip(amounts, actions.centre.tolist(), actions.half_width.tolist(), strict=True)
    return [
        *(_Input(flag, 0.0, 1.0, is_flag=True) for flag in flags),
        *(_Input(signal, centre, half_width / _ACTION_GAIN) for signal, centre, half_width in ranges),
    ]


class _Sum:
    def __init__(self) -> None:
        self.constant = 0.0
        self._weights: dict[tuple[Formula, str], float] = defaultdict(float)
        self._spreads: dict[Formula, float] = {}

    def add(self, one: _Scaled, weight: float, source: str = "library") -> None:
        self.constant += weight * one.constant
        if one.factor:
            self._weights[one.formula, source] += weight * one.factor
            self._spreads[one.formula] = one.spread / abs(one.factor)

    def terms(self, least_importance: float) -> list[Term]:
        terms = [
            Term(formula, weight, weight, weight, importance=abs(weight) * self._spreads[formula], source=source)
            for (formula, source), weight in self._weights.items()
        ]
        return sorted((term for term in terms if term.importance > least_importance), key=lambda term: -term.importance)


def _weighed(inputs: Sequence[_Scaled], weights: np.ndarray, bias: float) -> Formula:
    pairs = list(zip(inputs, weights.tolist(), strict=True))
    factors = [(one, float(f"{one.factor * weight:.7g}")) for one, weight in pairs if one.factor]
    constant = bias + sum(one.constant * weight for one, weight in pairs if not one.factor)
    constant += sum(one.constant / one.factor * factor for one, factor in factors)
    return total([one.formula * factor for one, factor in factors] or [number(0)]) + constant


def _hidden_layer(member: Arrays, inputs: Sequence[_Scaled]) -> Iterator[tuple[_Scaled, float]]:
    """Each unit with its weight, and then what is linear: the units' leaks, and the output's bias."""
    kernel, bias, output = member["head.dense1/kernel"], member["head.dense1/bias"], member["head.dense2/kernel"][:, 0]
    if norm := part("head.dense1.norm", member):
        gain = norm["gamma"] / np.sqrt(norm["moving_variance"] + _NORM_EPSILON)
        kernel, bias = kernel * gain, (bias - norm["moving_mean"]) * gain + norm["beta"]
    for column, own, weight in zip(kernel.T, bias.tolist(), output.tolist(), strict=True):
        spread = math.hypot(*column, own)
        yield _Scaled(call("max", _weighed(inputs, column, own), 0), 1.0, spread=spread), (1 - _LEAK) * weight
    leaks, constant = _LEAK * kernel @ output, float(_LEAK * bias @ output)
    yield _Scaled(_weighed(inputs, leaks, constant), 1.0, member["head.dense2/bias"].item(), math.hypot(*leaks)), 1.0


def _add_member(
    paid: _Sum, unpaid: _Sum, member: Arrays, seen: list[_Input], done: list[_Input], share: float, change_share: float
) -> None:
    """Its arrays' shapes tell its form. share: of the mean of the members."""
    seen = [seen[int(place)] for place in member["inputs"]] if "inputs" in member else seen
    level, change = member["gains"].tolist() if "gains" in member else (1 / _LEVEL_WEIGHT, 0.0)
    now = seen if "gains" in member else seen + done

    def add(one: _Scaled, weight: float, source: str = "library") -> None:
        paid.add(one, share * weight * (level * _LEVEL_WEIGHT + change), source)
        if change:
            paid.add(one.before(), -share * weight * change, source)

    levels, changes = np.split(member["additive"], [len(now)], 1)
    constant, forgone = member["ending"].tolist()
    paid.add(_Scaled(ENDED, 1.0, spread=_RARE), share * constant)
    for (shape, place), weight in np.ndenumerate(levels):
        add(now[place].shape(shape), float(weight))
    for (row, place), weight in np.ndenumerate(changes):
        shape, gain = _CHANGES[row]
        one = seen[place].shape(shape)
        moved = one.formula - one.before().formula
        moved = moved * (_ONE - ENDED * forgone if forgone != 1 else _ONE - ENDED) if forgone else moved
        one, whole = _Scaled(moved, one.factor, spread=_RARE * one.spread), share * gain * float(weight)
        paid.add(one, whole * change_share)
        unpaid.add(one, whole * (1 - change_share), "progress")
    for (shape, place), weight in np.ndenumerate(member["ending_terms"]):
        one = seen[place].shape(shape)
        paid.add(_Scaled(ENDED * one.formula, one.factor, spread=_RARE * one.spread), share * float(weight))
        paid.add(_Scaled(ENDED, one.constant, spread=_RARE * abs(one.constant)), share * float(weight))

    inputs = [one.shape(_LINE) for one in now]
    if len(member["head.dense1/kernel"]) > len(now):
        inputs += [one.shape(_LINE).before() for one in seen]
    for unit, weight in _hidden_layer(member, inputs):
        add(unit, weight, "hidden")


def from_sparse(stored: Arrays, signals: Signals, segment_length: int = _NOMINAL_STEPS) -> tuple[Fit, Arrays]:
    """With the arrays of its normaliser. It has no intervals, and its terms' importance is a guess."""
    stored = {name: array.astype(float) for name, array in stored.items()}
    seen, done = _observed(signals, part("inputs", stored)), _acted(signals)
    normaliser, paid, unpaid, absorbing = part("normaliser", stored), _Sum(), _Sum(), 0.0
    std = float(1 / (1 / normaliser["std"]).mean())
    shares = std / normaliser["std"] / len(normaliser["std"])
    for m, share in enumerate(shares.tolist()):
        member = part(f"member{m}", stored)
        _add_member(paid, unpaid, member, seen, done, share, float(stored["change_share"]))
        absorbing += share * float(member["absorbing"])
    least = _NEGLIGIBLE * min(std, 1.0)  # a silenced reward has a huge deviation
    constant = Term(_ONE, paid.constant, paid.constant, paid.constant, source="hidden")
    fit = Fit([*paid.terms(least), constant], unpaid.terms(least), absorbing, _NOMINAL_STEPS / segment_length)
    return fit, normaliser | {"mean": np.array([shares @ normaliser["mean"]]), "std": np.array([std])}
