"""Random restarts, which replace members whose fit is stuck.

Each training round starts from the last one's weights, and the loss is not convex. So a member that the first few
labels led into a poor minimum can stay there whatever later labels say. Only a fit from fresh weights can show that.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rlhp.config.reward import RewardSettings
from rlhp.core.improvement import CLEAR_EVIDENCE
from rlhp.networks import weights
from rlhp.reward.feedback.comparisons import Comparison, accuracy, targets_of
from rlhp.reward.gradients.fitter import Fitter, predictions
from rlhp.reward.model.ensemble import Ensemble
from rlhp.reward.training.round import TrainingRound

_GROWTH = 0.5  # a check is due whenever the labels have grown or changed by this share
_MOST_LABELS = 300
_LEAST_UNTIED = 10
_SUSPECT_ACCURACY = 0.8
_MUCH_BETTER = 0.8  # a fresh fit's excess loss, as a share of the member's
# Coin flips give a small network a training accuracy of about 0.65. A large one learns them by heart.
_UNEXPLAINED_ACCURACY, _UNPREDICTED_ACCURACY, _LEAST_TO_WARN = 0.7, 0.55, 40
_RANDOM_SHARE = 0.1  # bounds what one label adds to the measured loss, so that a teacher's mistakes do not decide


_UNEXPLAINED = (
    "No reward explains the labels: every fit is little better than chance on them. They may contradict one another, "
    "or follow something that the observations do not show. `rlhp audit` lists the most disputed."
)


class Fit(NamedTuple):
    """Each is [member], on the labels that it trains on. excess_loss: beyond what a tie must cost."""

    accuracy: np.ndarray
    excess_loss: np.ndarray


def measure(p_left: np.ndarray, targets: np.ndarray, counts: np.ndarray) -> Fit:
    """p_left, counts: [member, label]. targets: [label]."""
    p, tied = (1 - _RANDOM_SHARE) * p_left + _RANDOM_SHARE / 2, targets == 0.5
    excess = -targets * np.log(p) - (1 - targets) * np.log(1 - p) - math.log(2) * tied
    right, untied = (np.sign(p_left - 0.5) * np.sign(targets - 0.5) + 1) / 2, counts * ~tied
    return Fit((right * untied).sum(1) / untied.sum(1).clip(1), (excess * counts).sum(1) / counts.sum(1).clip(1))


def _warning(p_left: np.ndarray, targets: np.ndarray, counts: np.ndarray, best_accuracy: float) -> str | None:
    """Where no fit agrees with its training labels, or the members do no better than chance on held-out ones."""
    held_out = (counts == 0) & (targets != 0.5)
    held_out_accuracy = accuracy(p_left[held_out], np.broadcast_to(targets, counts.shape)[held_out])
    is_unfitted = (targets != 0.5).sum() >= _LEAST_TO_WARN and best_accuracy < _UNEXPLAINED_ACCURACY
    is_unpredicted = held_out.any(0).sum() >= _LEAST_TO_WARN and held_out_accuracy < _UNPREDICTED_ACCURACY
    return _UNEXPLAINED if is_unfitted or is_unpredicted else None


def _newest(trained: TrainingRound) -> tuple[Sequence[Comparison], np.ndarray, np.ndarray]:
    """The comparisons that fits are measured on, with their targets and counts."""
    comparisons = trained.comparisons[-_MOST_LABELS:]
    return comparisons, targets_of(comparisons), trained.counts[:, -_MOST_LABELS:]


class Restarts:
    """warning: set while no fit, old or fresh, explains the labels. replaced: members, at the latest check."""

    def __init__(self, fitter: Fitter, settings: RewardSettings, round_size: float) -> None:
        self._fitter = fitter
        self._settings = settings
        self._round_size = round_size
        self._spare: Fitter | None = None
        self._changes = self._check_at = 0.0
        self._tried_every_start = False
        self.warning: str | None = None
        self.replaced = 0

    def is_due(self, changes: int) -> bool:
        return self._changes + changes >= self._check_at

    def count(self, changes: int) -> None:
        """After each training round. Checks fall at fixed counts, however the labels were grouped into rounds."""
        self._changes += changes
        self._check_at = self._check_at or max(1, self._changes)
        while self._changes >= self._check_at:
            self._check_at += max(_GROWTH * self._check_at, self._round_size)

    def replace_stuck(self, trained: TrainingRound, batches: int, rng: np.random.Generator) -> Iterator[int]:
        """Tries fresh fits of so many batches while a member is suspect, and once from each other start in any case.

        Yields a fit's count after each batch.
        """
        ensemble, (newest, targets, counts) = self._fitter.ensemble, _newest(trained)
        replaced, self.replaced = np.zeros(ensemble.size, bool), 0
        if (targets != 0.5).sum() < _LEAST_UNTIED:
            self.warning = None
            return
        p_left = predictions(ensemble, newest)
        present = measure(p_left, targets, counts)
        best = present.accuracy.mean()
        for place, start in reversed(list(enumerate(ensemble.members[0].starts))):
            if present.accuracy.min() >= _SUSPECT_ACCURACY and (self._tried_every_start or place == 0):
                break
            spare = self._fresh(start, rng)
            for done, _ in enumerate(spare.descend(trained.comparisons, trained.counts, batches, rng), 1):
                yield done
            fresh_p_left = predictions(spare.ensemble, newest)
            fresh = measure(fresh_p_left, targets, counts)
            stuck = fresh.excess_loss < _MUCH_BETTER * present.excess_loss
            for m in np.flatnonzero(stuck).tolist():
                self._fitter.take_member(m, spare)
            p_left[stuck], replaced = fresh_p_left[stuck], replaced | stuck
            present = measure(p_left, targets, counts)
            best = max(best, fresh.accuracy.mean(), present.accuracy.mean())
        self._tried_every_start, self.replaced = True, int(replaced.sum())
        self._warn(p_left, targets, counts, best)

    def judge(self, trained: TrainingRound) -> None:
        """Sets the warning by the present members alone."""
        newest, targets, counts = _newest(trained)
        p_left = predictions(self._fitter.ensemble, newest)
        self._warn(p_left, targets, counts, measure(p_left, targets, counts).accuracy.mean())

    def _warn(self, p_left: np.ndarray, targets: np.ndarray, counts: np.ndarray, best_accuracy: float) -> None:
        """People err on a third of hard pairs. Linear terms' evidence shows a reward there, where accuracy does not."""
        is_shown = self._fitter.ensemble.members[0].linear and self._fitter.verdict.evidence > CLEAR_EVIDENCE
        self.warning = None if is_shown else _warning(p_left, targets, counts, best_accuracy)

    def _fresh(self, start: Mapping[str, np.ndarray], rng: np.random.Generator) -> Fitter:
        """The spare's graphs are made once, and only in a run that needs them."""
        present = self._fitter.ensemble
        drawn = Ensemble(present.spec, self._settings, present.segment_length, rng)
        for member in drawn.members:
            weights.assign({name: member.variables[name] for name in start}, start)
        spare = self._spare = self._spare or Fitter(drawn, self._settings, self._fitter.implied)
        spare.ensemble.load(present.arrays() | weights.read(drawn.variables))
        spare.adam.reset()
        spare.l2 = self._fitter.l2
        return spare

    def state(self) -> dict[str, Any]:
        return {
            "changes": self._changes,
            "check_at": self._check_at,
            "tried_every_start": self._tried_every_start,
            "warning": self.warning,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self._changes, self._check_at = state["changes"], state["check_at"]
        self._tried_every_start, self.warning = state["tried_every_start"], state["warning"]
