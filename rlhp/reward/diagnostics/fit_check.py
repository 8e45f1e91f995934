"""The warning that no reward explains the labels."""

from collections.abc import Mapping
from typing import Any

from rlhp.core.improvement import CLEAR_EVIDENCE
from rlhp.reward.feedback.comparisons import Predicted

_GROWTH = 0.5  # a check is due whenever the labels have grown or changed by this share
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

    def judge(self, predicted: Predicted, evidence: float | None) -> None:
        """Warns where the reward disagrees with its training labels, or only guesses at held-out ones.

        evidence: the fitter's. People err on a third of hard pairs, where it shows a reward and accuracy does not.
        """
        trained, held_out = (predicted.accuracy(held_out, _LEAST_TO_WARN) for held_out in (False, True))
        is_unexplained = trained < _UNEXPLAINED_ACCURACY or held_out < _UNPREDICTED_ACCURACY
        self.warning = _UNEXPLAINED if is_unexplained and (evidence or 0) <= CLEAR_EVIDENCE else None

    def state(self) -> dict[str, Any]:
        return {"changes": self._changes, "check_at": self._check_at, "warning": self.warning}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._changes, self._check_at, self.warning = state["changes"], state["check_at"], state["warning"]
