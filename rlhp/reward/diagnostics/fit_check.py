"""The warning that no reward explains the labels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rlhp.core.improvement import CLEAR_EVIDENCE
from rlhp.reward.feedback.comparisons import Comparison, accuracy, targets_of
from rlhp.reward.fitter import predictions
from rlhp.reward.model.ensemble import Ensemble

_GROWTH = 0.5  # a check is due whenever the labels have grown or changed by this share
_MOST_COMPARISONS = 300
# Coin flips give a small network a training accuracy of about 0.65. A large one learns them by heart.
_UNEXPLAINED_ACCURACY, _UNPREDICTED_ACCURACY, _LEAST_TO_WARN = 0.7, 0.55, 40
_UNEXPLAINED = (
    "No reward explains the labels: the fit is little better than chance on them. They may contradict one another, "
    "or follow something that the observations do not show. `rlhp audit` lists the most disputed."
)


class FitCheck:
    """warning: set while the fit does not explain the labels."""

    def __init__(self, round_size: float) -> None:
        self._round_size = round_size
        self._changes = self._check_at = 0.0
        self.warning: str | None = None

    def is_due(self, changes: int) -> bool:
        return self._changes + changes >= self._check_at

    def count(self, changes: int) -> None:
        """After each training round. Checks fall at fixed counts, however the labels were grouped into rounds."""
        self._changes += changes
        self._check_at = self._check_at or max(1, self._changes)
        while self._changes >= self._check_at:
            self._check_at += max(_GROWTH * self._check_at, self._round_size)

    def judge(
        self, ensemble: Ensemble, comparisons: Sequence[Comparison], counts: np.ndarray, evidence: float | None
    ) -> None:
        """Warns where the members disagree with their training labels, or only guess at held-out ones.

        counts: [member, comparison], 0 if held out.
        evidence: the fitter's. People err on a third of hard pairs, where it shows a reward and accuracy does not.
        """
        newest, counts = comparisons[-_MOST_COMPARISONS:], counts[:, -_MOST_COMPARISONS:]
        predicted, targets = predictions(ensemble, newest), np.broadcast_to(targets_of(newest), counts.shape)

        def is_poor(chosen: np.ndarray, least_accuracy: float) -> bool:
            chosen = chosen & (targets != 0.5)
            are_enough = chosen.any(0).sum() >= _LEAST_TO_WARN
            return bool(are_enough and accuracy(predicted[chosen], targets[chosen]) < least_accuracy)

        is_unexplained = is_poor(counts > 0, _UNEXPLAINED_ACCURACY) or is_poor(counts == 0, _UNPREDICTED_ACCURACY)
        self.warning = _UNEXPLAINED if is_unexplained and (evidence or 0) <= CLEAR_EVIDENCE else None

    def state(self) -> dict[str, Any]:
        return {"changes": self._changes, "check_at": self._check_at, "warning": self.warning}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._changes, self._check_at, self.warning = state["changes"], state["check_at"], state["warning"]
