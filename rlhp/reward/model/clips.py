"""Terms over whole segments: a few segments at a time, and as a labeller weighs their steps."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from rlhp.core.segments import Segment
from rlhp.terms.evaluation import Evaluator
from rlhp.terms.formula import Formula
from rlhp.terms.signals import Signals

_STEPS_AT_ONCE, _NUMBERS_AT_ONCE = 4000, 2_000_000


def batches(
    signals: Signals, segments: Sequence[Segment], formulas: Sequence[Formula]
) -> Iterator[tuple[Sequence[Segment], Evaluator]]:
    """In order, and an even number at a time. Each evaluator has what these formulas remember."""
    if not segments:
        return
    length = max(segment.length for segment in segments)
    past = max(s.past.steps if s.past else 0 for s in segments) * any(formula.memories for formula in formulas)
    most = min(_STEPS_AT_ONCE // length, _NUMBERS_AT_ONCE // (length + past) // len(signals.observed))
    size = max(2, most - most % 2)
    for some in (segments[i : i + size] for i in range(0, len(segments), size)):
        with np.errstate(all="ignore"):
            evaluator = Evaluator.of_segments(signals, some, formulas)
        yield some, evaluator


def live_steps(segments: Sequence[Segment]) -> np.ndarray:
    """[time, segment]: false in the absorbing state, and past a segment's end."""
    return np.arange(max(segment.length for segment in segments))[:, None] < [segment.steps for segment in segments]


@cache
def _trend(length: int) -> np.ndarray:
    """[length]: weights that give how much better a clip's end is than its beginning, times its length."""
    place = np.linspace(-1, 1, length) * (length > 1)
    weights = place * np.abs(place)
    return np.asarray(length * weights / max(weights.clip(0).sum(), 1e-9))


def step_weights(segments: Sequence[Segment], progress: float) -> np.ndarray:
    """[time, segment]: what each step counts for, to a labeller who gives so much credit for progress."""
    weights = np.zeros((max(segment.length for segment in segments), len(segments)))
    for column, segment in zip(weights.T, segments, strict=True):
        column[: segment.length] = 1 + progress * _trend(segment.length)
    return weights
