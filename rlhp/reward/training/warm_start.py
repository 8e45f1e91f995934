"""Keeps an ensemble from another run from forgetting that run's labels over the first few of this one's."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rlhp.reward.feedback.comparisons import accuracy
from rlhp.reward.model.ensemble import Ensemble, by_member, by_name

_SOUND_ACCURACY = 0.7  # queries are chosen for being hard, so a sound reward predicts no more of them
_STANDARD_ERRORS = 3


@dataclass
class WarmStart:
    """Training goes on from its own weights, and between rounds the ensemble lies only part of the way to them.

    weights: as they were loaded. labels: how many those were fitted on. share: of the way, at present.
    """

    weights: Mapping[str, np.ndarray]
    labels: int
    share: float = 1.0

    def move(self, ensemble: Ensemble, share: float) -> None:
        moved = {
            name: np.asarray(self.weights[name] + share / self.share * (own - self.weights[name]))
            for name, own in by_name(ensemble.members).items()
        }
        ensemble.members = by_member(moved, ensemble.size)
        self.share = share


def is_refuted(p_left: np.ndarray, targets: np.ndarray) -> bool:
    """Whether these predictions are wrong too often to come from a sound reward. Both: [label]."""
    untied = int((targets != 0.5).sum())
    return untied > 0 and accuracy(p_left, targets) < _SOUND_ACCURACY - _STANDARD_ERRORS * 0.5 / untied**0.5
