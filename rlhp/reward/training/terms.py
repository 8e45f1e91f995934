"""Training rounds of a sum of terms. Each fits all the labels afresh."""

from collections.abc import Generator, Sequence
from typing import Any

import numpy as np

from rlhp.core.answer_model import p_left, preference_loss
from rlhp.core.checkpoint import Checkpoint, part, prefixed
from rlhp.core.segments import Segment
from rlhp.networks.backends import NUMPY
from rlhp.reward.feedback.comparisons import Predicted, targets_of
from rlhp.reward.fitter import differences
from rlhp.reward.model.fit import Fit
from rlhp.reward.model.term_reward import TermReward
from rlhp.reward.posterior.term_fitter import Inherited, TermFitter
from rlhp.reward.training.trainer import RewardTraining, Trained
from rlhp.runtime.messages import LabelNotice, Message, Role, Status, TermsInUse
from rlhp.terms.given import Weighed, from_stored, has_guesses

_ENOUGH_LABELS, _NO_EVIDENCE = 15, 1.0  # nats


class TermTraining(RewardTraining):
    """A fit is also due when the user's terms or the library's limits change, and once no more labels will come."""

    ensemble: TermReward
    fitter: TermFitter
    _was_last = False
    _fitted_limits: Sequence[str] = ()

    @property
    def _inherited_labels(self) -> int:
        return self.fitter.inherited.labels if self.fitter.inherited else 0

    @property
    def _is_informed(self) -> bool:
        return super()._is_informed or has_guesses(self.dataset.terms)

    def is_due(self, notice: LabelNotice) -> bool:
        is_edited = self.dataset.terms != tuple(self.fitter.given)
        if not self.dataset.comparisons:
            return self._is_informed and bool(self.sample) and (is_edited or not self.counters.version)
        is_edited = is_edited or (self.counters.pretrained and [*self._fitted_limits] != self.fitter.limits)
        return super().is_due(notice) or is_edited or (notice.clearance.final and not self._was_last)

    def watch(self, present: Sequence[Segment]) -> None:
        counters, self.fitter.scouted = self.counters, self.earlier
        if self._was_last and self.fitter.be_wary(self.dataset.comparisons, present):
            counters.version, counters.batches = counters.version + 1, counters.batches + 1
            self.reporter.logger.log("terms", len(self.ensemble.fit.terms), counters.batches)

    def news(self) -> list[Message]:
        """For a language model that revises the terms."""
        labels = sum(one.is_headline for one in self.dataset.comparisons)
        is_unexplained = bool(self.fit_check.warning) or (
            labels >= _ENOUGH_LABELS and self.fitter.evidence < _NO_EVIDENCE
        )
        weighed = (Weighed(term.formula, term.weight, term.is_sure) for term in self.ensemble.fit.terms)
        return [TermsInUse(tuple(weighed), labels, is_unexplained)]

    def _forget(self) -> None:
        self.fitter.inherited = None

    def _fit(self, notice: LabelNotice, changes: int, is_afresh: bool) -> Generator[Status, None, Trained]:
        comparisons, fitter, is_last = self.dataset.comparisons, self.fitter, notice.clearance.final
        if len(comparisons) >= self._inherited_labels:
            self._forget()
        fitter.given, fitter.scouted, self.in_round = self.dataset.terms, self.earlier, True
        fitter.is_lost = self.dataset.is_lost
        work, activity = fitter.fit(comparisons, self.sample, is_last, self.rng), self.counters.pretrained
        while True:
            try:
                next(work)
            except StopIteration as end:
                held_out = end.value
                break
            yield Status(Role.REWARD, "training" if activity else "pretraining", True)
        self._was_last, self._fitted_limits, self.counters.batches = is_last, fitter.limits, self.counters.batches + 1
        found = differences(self.ensemble, comparisons) if comparisons else np.zeros((1, 0))
        p = np.vstack([p_left(found), held_out])
        predicted = Predicted(comparisons, p, np.broadcast_to([[False], [True]], p.shape))
        self.fit_check.judge(predicted, fitter.evidence)
        loss = preference_loss(NUMPY, found, targets_of(comparisons)).mean() if comparisons else np.nan
        return Trained(predicted, p[0], {"loss": float(loss), "terms": len(self.ensemble.fit.terms)})

    def _own_state(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """The model changes only at a round's end."""
        inherited = self.fitter.inherited.fit.arrays() if self.fitter.inherited else {}
        given = None if self.in_round else [term.stored() for term in self.fitter.given]
        arrays = prefixed("model", self.ensemble.arrays()) | prefixed("anchor", inherited)
        return arrays, {"given": given, "was_last": self._was_last, "limits": [*self._fitted_limits]}

    def _restore_own(self, checkpoint: Checkpoint) -> None:
        progress = checkpoint.values.get("progress")
        # Another run's reward counts as one label at least, since it may rest on guesses alone.
        if labels := max(checkpoint.values["inherited_labels"], int(not progress)):
            anchor = part("anchor", checkpoint.arrays)
            self.fitter.inherited = Inherited(Fit.stored(anchor) if anchor else self.ensemble.fit, labels)
        if progress:
            self._fitted_limits = progress.get("limits", self.fitter.limits)
            self.fitter.given, self._was_last = from_stored(progress["given"] or ()), progress["was_last"]
