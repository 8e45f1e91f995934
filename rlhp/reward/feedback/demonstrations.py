"""What demonstrations imply: each of their clips is better than one of random play, until the labels say otherwise."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rlhp.core.episodes import RecordedEpisode, RecordedSegments
from rlhp.reward.feedback.dataset import Example, targets_of

LABELLER = "\0demonstrations"  # no person can have this name
_WORTH_IN_LABELS, _HALF_LIFE_IN_LABELS = 20, 20
_NEGLIGIBLE = 0.02


def implied_pairs(
    demonstrations: list[RecordedEpisode], random_play: list[RecordedEpisode], length: int, rng: np.random.Generator
) -> list[Example]:
    shown = RecordedSegments(demonstrations, length, rng).deal(len(random_play))
    weight = min(1, _WORTH_IN_LABELS / len(shown))
    return [
        Example(0, better.segment, worse.recording(0, length).segment, 1.0, labeller=LABELLER, weight=weight)
        for better, worse in zip(shown, random_play, strict=True)
    ]


def faded(implied: Sequence[Example], labelled: Sequence[Example]) -> list[Example]:
    """They count for less with every label that takes a side."""
    sided = int((targets_of([example for example in labelled if example.is_headline]) != 0.5).sum())
    share = 0.5 ** (sided / _HALF_LIFE_IN_LABELS)
    return [replace(example, weight=share * example.weight) for example in implied if share > _NEGLIGIBLE]
