"""Demonstrations: each of their clips is better than one of random play, until the labels say otherwise."""

from collections.abc import Sequence

import numpy as np

from rlhp.core.episodes import RecordedEpisode, RecordedSegments
from rlhp.core.feedback import Feedback, Span
from rlhp.reward.feedback.comparisons import Comparison

LABELLER = "\0demonstrations"  # no person can have this name
_WORTH_IN_LABELS, _HALF_LIFE_IN_LABELS = 20, 20
_NEGLIGIBLE = 0.02


def against_random_play(
    demonstrations: list[RecordedEpisode], random_play: list[RecordedEpisode], length: int, rng: np.random.Generator
) -> Feedback:
    """Its spans are clips of the demonstrations, and then as many of random play."""
    shown = RecordedSegments(demonstrations, length, rng).deal(len(random_play))
    recordings = [*shown, *(episode.recording(0, length) for episode in random_play)]
    return Feedback("demonstrations", tuple(Span(recording.segment) for recording in recordings), "left", LABELLER)


def likelihood(feedback: Feedback, known: Sequence[Comparison]) -> list[Comparison]:
    """Together they count for a few labels, and for less with every label that takes a side."""
    sided, n = sum(one.is_headline and one.target != 0.5 for one in known), len(feedback.spans) // 2
    if (share := 0.5 ** (sided / _HALF_LIFE_IN_LABELS)) <= _NEGLIGIBLE:
        return []
    pairs = zip(feedback.spans[:n], feedback.spans[n:], strict=True)
    return [Comparison(feedback, shown, random, 1.0, share * min(1, _WORTH_IN_LABELS / n)) for shown, random in pairs]
