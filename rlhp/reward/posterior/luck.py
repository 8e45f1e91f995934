"""Finds the signals that the agent cannot change, such as a price or another's place."""

from collections.abc import Iterable

import numpy as np

from rlhp.core.segments import Origin, Segment
from rlhp.terms.formula import Formula
from rlhp.terms.signals import Signals

_LEAST_ORIGINS = 3


def exogenous(signals: Signals, segments: Iterable[Segment]) -> frozenset[Formula]:
    """Those that go the same way in all segments of one origin, whatever was done.

    One that stays still in those and moves in others, as a thing does until it is touched, is not among them.
    """
    firsts: dict[Origin, tuple[Segment, np.ndarray]] = {}
    compared: set[Origin] = set()
    differs, moves, moves_when_compared = np.zeros((3, len(signals.observed)), bool)
    for segment in segments:
        if differs.all():
            break
        seen = signals.of_observations(segment.observations)
        moves |= (own_moves := (seen != seen[0]).any(0))
        if not segment.origin:
            continue
        first, first_seen = firsts.setdefault(segment.origin, (segment, seen))
        steps = min(first.steps, segment.steps)
        gaps = (first_seen[: steps + 1] != seen[: steps + 1]).any(0)
        if gaps.any() or (first.actions[:steps] != segment.actions[:steps]).any():  # or both are one episode's
            differs |= gaps
            moves_when_compared |= own_moves
            compared.add(segment.origin)
    are_luck = ~differs & (moves == moves_when_compared) & (len(compared) >= _LEAST_ORIGINS)
    return frozenset(signals.observed[i] for i in np.flatnonzero(are_luck))
