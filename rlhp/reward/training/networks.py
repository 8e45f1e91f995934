"""Training rounds of an ensemble of networks."""

import math
from collections.abc import Generator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from rlhp.core.checkpoint import Checkpoint, part, prefixed
from rlhp.reward.feedback.comparisons import Comparison, Predicted, sides, targets_of
from rlhp.reward.fitter import predictions
from rlhp.reward.gradients.network_fitter import NetworkFitter
from rlhp.reward.model.ensemble import Ensemble, by_name
from rlhp.reward.training.round import TrainingRound
from rlhp.reward.training.trainer import RewardTraining, Trained
from rlhp.reward.training.warm_start import WarmStart, is_refuted
from rlhp.runtime.messages import LabelNotice, Role, Status

_MOST_CHECKED = 300


class NetworkTraining(RewardTraining):
    ensemble: Ensemble
    fitter: NetworkFitter
    _warm_start: WarmStart | None = None

    @property
    def _inherited_labels(self) -> int:
        return self._warm_start.labels if self._warm_start else 0

    def _meet(self, new: Sequence[Comparison]) -> None:
        implied = [] if self.counters.newest_label else self.fitter.implied_beside([])
        self.ensemble.inputs.observe(sides([*new, *implied]))

    def _forget(self) -> None:
        self.ensemble.members, self.fitter.optimiser = self.ensemble.initial_members(self.rng, self.ensemble.size), {}
        self._warm_start = None

    def _fit(self, notice: LabelNotice, changes: int, is_afresh: bool) -> Generator[Status, None, Trained]:
        """Pauses after each batch."""
        counters, comparisons = self.counters, self.dataset.comparisons
        earned, first = counters.credit + self._budget.earned(changes, len(comparisons)), 0
        if is_afresh:
            earned = self._budget.fresh_fit_of(len(comparisons))
        if not counters.pretrained:
            earned = self._budget.initial(len(comparisons))
            first = min(counters.initial_batches, round(earned) - 1)
        total, this = max(1, round(earned)), TrainingRound(self.fitter, comparisons, self._seed)

        self.in_round, was_warm = True, self._warm_start is not None
        if self._warm_start:
            self._warm_start.move(self.ensemble, 1)
        for done in this.fit(first, total, counters.batches, self.rng):
            counters.batches += 1
            counters.initial_batches += not counters.pretrained
            if done < total:
                if len(this.unlogged) == self._settings.batches:
                    self._log_loss(this)
                yield Status(
                    Role.REWARD, "training" if counters.pretrained else "pretraining", True, count=done, total=total
                )

        is_due = was_warm or notice.clearance.final or self.fit_check.is_due(changes)
        # A warning is withdrawn as soon as the labels are explained.
        if not self._holds_to_warm_start(this) and (is_due or self.fit_check.warning):
            self._check_fit(this)
        counters.credit = earned - total
        self._log_loss(this)
        l2 = self.fitter.l2 if self._settings.adaptive_l2 else math.nan
        return Trained(this.predicted, this.probabilities.mean(0), {"l2": l2})

    def _log_loss(self, this: TrainingRound) -> None:
        self.reporter.logger.log("loss", fmean(this.unlogged) if this.unlogged else math.nan, self.counters.batches)
        this.unlogged = []

    def _holds_to_warm_start(self, this: TrainingRound) -> bool:
        """A loaded ensemble counts for its labels, until there are as many new ones or they speak against it."""
        start, self._warm_start = self._warm_start, None
        if start is None or len(this.comparisons) >= start.labels:
            return False
        self._check_fit(this)
        start.move(self.ensemble, len(this.comparisons) / start.labels)
        this.predict_afresh()
        if self.fit_check.warning or is_refuted(this.probabilities.mean(0), targets_of(this.comparisons)):
            start.move(self.ensemble, 1)
            this.predict_afresh()
        else:
            self._warm_start = start
        return self._warm_start is not None

    def _check_fit(self, this: TrainingRound) -> None:
        newest, held_out = this.comparisons[-_MOST_CHECKED:], this.counts[:, -_MOST_CHECKED:] == 0
        self.fit_check.judge(Predicted(newest, predictions(self.ensemble, newest), held_out), None)

    def _own_state(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        self.fitter.read_weights()
        start, own = self._warm_start, self.ensemble.members
        if self.in_round:  # a checkpoint's model is always fit for use
            if start:
                start = replace(start)
                start.move(self.ensemble, min(1, len(self.dataset.comparisons) / start.labels))
            self._fit_normaliser()
        arrays = prefixed("model", self.ensemble.arrays())
        self.ensemble.members = own
        arrays |= prefixed("optimiser", self.fitter.optimiser)
        arrays |= prefixed("anchor", {**start.weights, "share": np.array(start.share)} if start else {})
        return arrays, {"l2": self.fitter.l2}

    def _restore_own(self, checkpoint: Checkpoint) -> None:
        if inherited := checkpoint.values["inherited_labels"]:
            loaded = part("anchor", checkpoint.arrays) or by_name(self.ensemble.members) | {"share": np.array(1.0)}
            self._warm_start = WarmStart(loaded, inherited, float(loaded.pop("share")))
        if progress := checkpoint.values.get("progress"):
            self.fitter.optimiser = part("optimiser", checkpoint.arrays)
            self.fitter.l2 = progress["l2"] if self._settings.adaptive_l2 else self.fitter.l2
