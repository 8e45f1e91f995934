"""The reward component: follows the database, and passes the policy its weights and clearance."""

import time
from collections.abc import Generator, Sequence
from dataclasses import replace

from rlhp.core.checkpoint import Checkpoint
from rlhp.reward.diagnostics.coverage import DriftMonitor
from rlhp.reward.diagnostics.stage_scores import Rescorer
from rlhp.reward.diagnostics.stall import StallMonitor
from rlhp.reward.fitter import query_scores
from rlhp.reward.training.terms import TermTraining
from rlhp.reward.training.trainer import RewardTraining
from rlhp.runtime.machine import release_memory
from rlhp.runtime.messages import (
    Alarm,
    Clearance,
    LabellerModels,
    LabelNotice,
    Message,
    PoolSample,
    RecentSegments,
    Restart,
    Role,
    Scores,
    StageKept,
    Status,
    Weights,
)
from rlhp.storage.saver import Saver

_BATCHES_BETWEEN_PAUSES = 5
_LAST_SCORING_SECONDS = 3
_LATEST_CHANGE = 0.8  # as a share of the run. After that, the policy could not follow a change of the reward
_TIES_TO_WARN = 20
_ALL_TIES = (
    "Every answer so far is 'equal', so there is no reward to learn from yet. If clips look alike, raise "
    "--segment_length. A teacher who goes by a rare reward may need more labels."
)


class RewardComponent:
    WORKING_STATE = ("training", "_drift", "_stall", "_recent")

    def __init__(
        self,
        training: RewardTraining,
        saver: Saver,
        rescorer: Rescorer,
        notice: LabelNotice | None = None,
        stall: StallMonitor | None = None,
    ) -> None:
        """notice: the only one, in a run that has no preference process.

        stall: only where the policy is after the learned reward alone, so that falling short of that means something.
        """
        self.training = training
        self._saver = saver
        self._settings = training.ensemble.settings
        self._notice = notice
        self._rescorer = rescorer
        if checkpoint := saver.newest():
            self.restore(checkpoint)
        training.dataset.sync()
        self._drift = DriftMonitor()
        self._stall, self._watches_stalls = stall or StallMonitor(), stall is not None
        self._recent: RecentSegments | None = None
        self._unscored: PoolSample | None = None
        self._published: tuple[int, Clearance] | None = None
        self._alarm = Alarm(None)
        self._batches_at_checkpoint = training.counters.batches
        self._outbox: list[Message] = []
        self._status = Status(Role.REWARD, "starting", busy=True)
        self._work = self._run()

    def step(self, inbox: Sequence[Message]) -> list[Message]:
        for message in inbox:
            if isinstance(message, LabelNotice):
                self._notice = message
            elif isinstance(message, PoolSample):
                self.training.sample, self.training.earlier = message.segments, message.earlier
                self._unscored = message
            elif isinstance(message, RecentSegments):
                self._recent = message
            elif isinstance(message, StageKept):
                self._rescorer.note_stage()
        if self._saver.overdue or self._is_checkpoint_due():  # before new work, so that weights have left first
            self._batches_at_checkpoint = self.training.counters.batches
            self._outbox += self._saver.save(self.training.counters.batches, self.state, self._rank)
        next(self._work)
        outbox, self._outbox = self._outbox, []
        return self.training.reporter.drain(inbox) + outbox

    def _run(self) -> Generator[None, None, None]:
        """The whole job, pausing often so that `step` returns soon."""
        training = self.training
        while True:
            notice = self._notice
            if notice and notice.clearance.steps > 0:
                if notice.revision > training.dataset.record.revision:
                    training.dataset.sync()
                if training.is_due(notice):
                    for self._status in training.train_round(notice):
                        if self._status.count % _BATCHES_BETWEEN_PAUSES == 0:
                            yield
            if self._recent and self._recent.progress < _LATEST_CHANGE:
                training.watch(self._recent.segments)
            if notice and training.counters.version:
                self._publish(notice.clearance)
            self._score_sample()
            self._watch()
            finished = notice is not None and notice.clearance.final
            if self._rescore(finished):
                self._status = Status(Role.REWARD, "scores the stages", busy=True)
            elif self._notice is notice:
                if finished and self._status.busy:
                    release_memory()
                self._status = Status(Role.REWARD, "finished" if finished else "waits for labels", done=True)
            yield

    def _publish(self, clearance: Clearance) -> None:
        training, version = self.training, self.training.counters.version
        if self._published != (version, clearance):
            is_new = self._published is None or self._published[0] != version
            confidence = 1.0 if clearance.final else training.confidence  # no label will come to raise it
            self._outbox.append(Weights(version, training.ensemble.arrays() if is_new else None, clearance, confidence))
            self._outbox += training.news() if is_new else []
            if is_new and training.verdict.models:
                self._outbox.append(LabellerModels(training.verdict.models, training.careless))
            self._published = version, clearance

    def _score_sample(self) -> None:
        training, sample, self._unscored = self.training, self._unscored, None
        if sample and training.counters.version:
            segments = [*sample.segments, *sample.earlier]
            scored = query_scores(training.fitter, training.dataset, segments, training.present_labeller, training.rng)
            labellers = [one.labeller for one in training.dataset.comparisons if one.is_headline]
            self._outbox.append(replace(scored, doubted=training.verdict.doubted(labellers)))
        elif sample:
            self._outbox.append(Scores(None))

    def _rescore(self, is_final: bool) -> bool:
        training = self.training
        return self._rescorer.step(training.counters.version, is_final, training.fitter, training.dataset.comparisons)

    def _watch(self) -> None:
        training, comparisons = self.training, self.training.dataset.comparisons
        if self._recent and training.counters.version and comparisons:
            self._drift.check(self._recent.segments, training.fitter, training.dataset)
            if training.confidence < 1 or not self._watches_stalls:  # nothing is known to be better yet
                self._stall.forget()
            elif self._stall.needs_restart(self._recent.segments, self._recent.progress, training.ensemble):
                self._outbox.append(Restart())
            else:
                self._stall.check(self._recent.segments, training.ensemble, comparisons)
            self._recent = None
        is_flat = len(comparisons) >= _TIES_TO_WARN and all(one.feedback.answer == "equal" for one in comparisons)
        warning = training.fit_check.warning or self._stall.warning or self._drift.warning
        if (alarm := Alarm(_ALL_TIES if is_flat else warning)) != self._alarm:
            self._alarm = alarm
            self._outbox.append(alarm)

    def status(self) -> Status:
        return self._status

    def _is_checkpoint_due(self) -> bool:
        """Between rounds, once they add up to `ckpt_interval` epochs. A fit of terms is one."""
        labels, batches = (
            len(self.training.dataset.comparisons),
            self.training.counters.batches - self._batches_at_checkpoint,
        )
        seen = batches * min(self._settings.batch_size, labels)
        seen = batches * max(labels, 1) if isinstance(self.training, TermTraining) else seen
        return not self.training.in_round and seen >= max(1, self._settings.ckpt_interval * labels)

    @property
    def _rank(self) -> list[float]:
        """The newest finished round is the best: accuracies on different labels cannot be compared."""
        return [] if self.training.in_round else [self.training.counters.version]

    def save(self) -> list[Message]:
        messages = self._saver.save_last(self.training.counters.batches, self.state, self._rank, "The newest ensemble")
        if not self.training.in_round:  # the last stage's news may not have come yet
            self._rescorer.note_stage()
            deadline = time.process_time() + _LAST_SCORING_SECONDS  # so a busy machine scores no fewer
            while self._rescore(is_final=True) and time.process_time() < deadline:
                pass
        return messages

    def state(self) -> Checkpoint:
        return self.training.state()

    def restore(self, checkpoint: Checkpoint) -> None:
        self.training.restore(checkpoint)
        self._saver.go_on_from(checkpoint, self.training.counters.batches)

    def close(self) -> None:
        self._work.close()
        self.training.dataset.close()
