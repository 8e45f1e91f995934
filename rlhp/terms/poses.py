"""Poses of a body's joints, as terms with first guesses."""

import itertools
import operator
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from rlhp.core.errors import UsageError
from rlhp.terms.formula import Formula, call, total
from rlhp.terms.given import GivenTerm

Order = Literal["in_order", "loop"]
MOST_POSES, MOST_MOVED = 6, 24
_MOVED = 0.02  # of a joint's range
_REACHED = 0.15  # of the least distance between two poses
_MOST_ALONE, _MOST_AT_REST = 6, 60  # joints
_AT_REST = 0.3  # the weight of the joints that were left where they start
_HASTE = 1.5  # a loop's target moves so much faster than its mean pace, and rests for the time that it saves


class Joint(NamedTuple):
    """start: its position as an episode begins."""

    name: str
    low: float
    high: float
    start: float
    is_angle: bool


def _round(value: float) -> float:
    return float(f"{value:.3g}")


class _Joints:
    """Distances count each joint by its range, so that they go from 0 to about 1."""

    def __init__(self, joints: Sequence[Joint], signals: Mapping[str, Formula]) -> None:
        self._joints, self._signals = joints, signals
        self._spans = np.array([joint.high - joint.low for joint in joints])

    def places(self, pose: Mapping[str, float]) -> np.ndarray:
        return np.array([pose.get(joint.name, joint.start) for joint in self._joints])

    def between(self, a: Mapping[str, float], b: Mapping[str, float]) -> float:
        return float(np.sqrt(np.mean(((self.places(a) - self.places(b)) / self._spans) ** 2)))

    def distance(
        self, pose: Mapping[str, float], toward: Sequence[tuple[Formula, Mapping[str, float]]] = ()
    ) -> Formula:
        """toward: other poses, each with the share of the way there by which this one is moved."""
        scales, places, gaps = self._spans * np.sqrt(len(self._joints)), self.places(pose), []
        for i, joint in enumerate(self._joints):
            gap = self._signals[joint.name] - _round(places[i])
            moves = [share * _round(way) for share, other in toward if (way := self.places(other)[i] - places[i])]
            gaps.append((gap - total(moves) if moves else gap) / _round(scales[i]))
        return call("hypot" if len(gaps) > 1 else "abs", *gaps)


def terms_for(
    poses: Sequence[Mapping[str, float]],
    order: Order,
    seconds: float,
    joints: Sequence[Joint],
    signals: Mapping[str, Formula],
) -> list[GivenTerm]:
    """poses: by joint, where each differs from the start. seconds: of one round of a loop."""
    by_name = {joint.name: joint for joint in joints}
    for name, value in (entry for pose in poses for entry in pose.items()):
        if name not in by_name:
            raise UsageError(f"There is no joint {name!r:.60}. There are {', '.join(by_name)}.")
        if not (joint := by_name[name]).low - 1e-2 <= value <= joint.high + 1e-2:
            raise UsageError(f"{name} goes from {joint.low:.3g} to {joint.high:.3g}, and not to {value:g}.")
    moved = [
        joint
        for joint in joints
        if any(
            abs(pose.get(joint.name, joint.start) - joint.start) > _MOVED * (joint.high - joint.low) for pose in poses
        )
    ]
    if len(poses) > 1:
        moved = [joint for joint in moved if len({pose.get(joint.name, joint.start) for pose in poses}) > 1]
    if len(moved) > MOST_MOVED:
        raise UsageError(f"Poses may move {MOST_MOVED} joints, and these move {len(moved)}. Put some back.")
    held = [joint for joint in joints if joint not in moved][:_MOST_AT_REST]
    if len(poses) == 1:
        groups = [[joint] for joint in moved] if len(moved) <= _MOST_ALONE else [moved]
        names = [f"{group[0].name} as posed" if len(group) == 1 else "as posed" for group in groups]
        found = [
            (_Joints(own, signals).distance(poses[0]), -1.0, name) for own, name in zip(groups, names, strict=True)
        ]
    else:
        found = _through(poses, order, seconds, _Joints(moved, signals) if moved else None)
    for first in range(0, len(held), MOST_MOVED):
        rest = _Joints(held[first : first + MOST_MOVED], signals).distance(poses[0])
        is_posed = any(abs(poses[0].get(joint.name, joint.start) - joint.start) > _MOVED for joint in held)
        found.append((rest, -1.0 if is_posed or not moved else -_AT_REST, "the other joints as posed"))
    upright = next((name for name in signals if name.endswith("_turn_speed")), "").replace("_turn_speed", "_upright")
    found += [(signals[upright], 1.0, "upright")] if upright in signals else []
    return [GivenTerm(formula, weight, name, origin="pose") for formula, weight, name in found]


def _through(
    poses: Sequence[Mapping[str, float]], order: Order, seconds: float, joints: _Joints | None
) -> list[tuple[Formula, float, str]]:
    pairs = itertools.pairwise(range(len(poses)))  # it may come back to an earlier one
    gaps = {pair: joints.between(*(poses[i] for i in pair)) if joints else 0 for pair in pairs}
    (a, b), least = min(gaps.items(), key=operator.itemgetter(1))
    if joints is None or least < 2 * _MOVED:
        raise UsageError(f"Poses {a + 1} and {b + 1} are all but the same. Move a joint in one of them, or remove one.")
    if order == "loop":
        return [(_loop(poses, seconds, joints), -1.0, "from pose to pose, in time")]
    distances = [joints.distance(pose) for pose in poses]
    are_reached = [call("<", distance, _round(_REACHED * least)) for distance in distances]
    return _in_order(distances, are_reached, max(gaps.values()))


def _in_order(
    distances: Sequence[Formula], are_reached: Sequence[Formula], far: float
) -> list[tuple[Formula, float, str]]:
    """Each pays from when the one before was reached, and for good once it is reached itself. The last is held."""
    found, is_due = [], None
    for number, (distance, is_reached) in enumerate(zip(distances, are_reached, strict=True), 1):
        nearness = call("-", 1, call("tanh", distance / _round(2 * far)))
        was_reached = call("ever", is_due * is_reached if is_due else is_reached)
        paid = nearness if number == len(distances) else call("max", nearness, was_reached)
        found.append((is_due * paid if is_due else paid, 1.0, f"pose {number}, in its turn"))
        is_due = was_reached
    return found


def _loop(poses: Sequence[Mapping[str, float]], seconds: float, joints: _Joints) -> Formula:
    """The distance from a target that goes round them by the clock, and rests a little at each.

    The clock's sine and cosine are remembered, so that the policy sees them. Paying for a pace instead charges for
    the noise with which a policy explores, and it learns to keep still.
    """
    turned = call("since", 0) * _round(2 * np.pi / seconds)
    phase = call("arctan2", *(call("prev", call(part, turned)) for part in ("sin", "cos")))
    apart, shares = 2 * np.pi / len(poses), []
    for i in range(1, len(poses)):
        own = _round(i * apart - 2 * np.pi * (2 * i > len(poses)))
        nearness = call("abs", call("abs", phase - own) - _round(np.pi)) - _round(np.pi - apart / 2)
        shares.append(call("clip", nearness * _round(_HASTE / apart) + 0.5, 0, 1))
    return joints.distance(poses[0], [*zip(shares, poses[1:], strict=True)])


def with_poses(terms: Sequence[GivenTerm], posed: Sequence[GivenTerm]) -> list[GivenTerm]:
    """They take the place of earlier poses, but for any term whose weight was fixed."""
    kept = [term for term in terms if term.origin != "pose" or term.fixed is not None]
    return [*kept, *(term for term in posed if all(term.formula != one.formula for one in kept))]
