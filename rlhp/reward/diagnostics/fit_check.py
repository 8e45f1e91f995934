"""How well the members fit their labels, and the warning that no reward explains those."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rlhp.core.answer_model import p_left, preference_loss
from rlhp.core.improvement import CLEAR_EVIDENCE
from rlhp.networks.backends import NUMPY
from rlhp.reward.feedback.comparisons import Comparison, accuracy, targets_of
from rlhp.reward.fitter import differences
from rlhp.reward.model.ensemble import Ensemble

_GROWTH = 0.5  # a check is due whenever the labels have grown or changed by this share
_MOST_COMPARISONS = 300
# Coin flips give a small network a training accuracy of about 0.65. A large one learns them by heart.
_UNEXPLAINED_ACCURACY, _UNPREDICTED_ACCURACY, _LEAST_TO_WARN = 0.7, 0.55, 40
_RANDOM_SHARE = 0.1  # bounds what one label adds to the measured loss, so that a teacher's mistakes do not decide
_UNEXPLAINED = (
    "No reward explains the labels: every fit is little better than chance on them. They may contradict one another, "
    "or follow something that the observations do not show. `rlhp audit` lists the most disputed."
)


class Fit(NamedTuple):
    """Of the members to the newest comparisons. differences, counts: [member, comparison]. targets: [comparison]."""

    differences: np.ndarray
    targets: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, ensemble: Ensemble, comparisons: Sequence[Comparison], counts: np.ndarray) -> "Fit":
        newest = comparisons[-_MOST_COMPARISONS:]
        return cls(differences(ensemble, newest), targets_of(newest), counts[:, -_MOST_COMPARISONS:])

    @property
    def untied(self) -> np.ndarray:
        return np.asarray(self.targets != 0.5)

    @property
    def accuracy(self) -> np.ndarray:
        """[member], on what each trains on."""
        right, counts = (np.sign(self.differences) * np.sign(self.targets - 0.5) + 1) / 2, self.counts * self.untied
        return np.asarray((right * counts).sum(1) / counts.sum(1).clip(1))

    @property
    def excess_loss(self) -> np.ndarray:
        """[member], on what each trains on, beyond what a tie must cost."""
        excess = preference_loss(NUMPY, self.differences, self.targets, _RANDOM_SHARE) - math.log(2) * ~self.untied
        return np.asarray((excess * self.counts).sum(1) / self.counts.sum(1).clip(1))


class FitCheck:
    """warning: set while no fit explains the labels."""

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

    def judge(self, fit: Fit, evidence: float | None, other_accuracy: float = 0.0) -> None:
        """Warns where no fit agrees with its training labels, or the members only guess at held-out ones.

        evidence: the fitter's. People err on a third of hard pairs, where it shows a reward and accuracy does not.
        other_accuracy: the best of any other fits that were tried.
        """
        held_out, best = (fit.counts == 0) & fit.untied, max(fit.accuracy.mean(), other_accuracy)
        foreseen = accuracy(p_left(fit.differences)[held_out], np.broadcast_to(fit.targets, held_out.shape)[held_out])
        is_unfitted = fit.untied.sum() >= _LEAST_TO_WARN and best < _UNEXPLAINED_ACCURACY
        is_unpredicted = held_out.any(0).sum() >= _LEAST_TO_WARN and foreseen < _UNPREDICTED_ACCURACY
        self.warning = _UNEXPLAINED if (is_unfitted or is_unpredicted) and (evidence or 0) <= CLEAR_EVIDENCE else None

    def state(self) -> dict[str, Any]:
        return {"changes": self._changes, "check_at": self._check_at, "warning": self.warning}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._changes, self._check_at, self.warning = state["changes"], state["check_at"], state["warning"]
