"""Follows the label schedule: how many labels are due now, how far the policy may go, and what teachers are told."""

import contextlib
import time
from dataclasses import replace

from rlhp.core.errors import RunError, StorageError
from rlhp.core.remarks import Verdict
from rlhp.preferences.progress import Phase, Progress, Speed
from rlhp.preferences.query_queue import QueryQueue, Request
from rlhp.preferences.schedule import Plan
from rlhp.runtime.messages import (
    Alarm,
    Evaluation,
    Experience,
    LabelNotice,
    Message,
    NewEnd,
    Notice,
    Result,
    StopRequest,
)

PAUSED = "paused"  # a key of the database's state
LABELS_AFTER_A_NO = 10
_WATCHED_SECONDS = 10
_ONLY_SKIPS = "Every answer so far is “can’t tell”, which teaches nothing. The run needs another answer."


class LabelPacer:
    """steps: the policy's, unknown until it has started. result: its score, once training is over."""

    def __init__(
        self,
        queue: QueryQueue,
        max_rounds: int,
        has_ensemble: bool,
        stored_steps: int,
        trains: bool,
        ends_training: bool,
        verdict_timeout: float = 0.0,
    ) -> None:
        """has_ensemble: one was loaded, or terms have first guesses, so the policy can train with no label.

        stored_steps: where the policy goes on from. trains: a reward and a policy learn from the labels.
        ends_training: the plan decides when they stop.
        """
        self._trains, self._ends_training = trains, ends_training
        self._stored_steps = stored_steps
        self._queue = queue
        self._max_rounds = max_rounds
        queue.began_with_ensemble = has_ensemble
        self.plan = Plan.stored(queue.database)
        self.steps: int | None = None
        self.paused = bool(queue.database.state(PAUSED))
        self.result: Evaluation | None = None
        self._speed = Speed()
        self._opened_early = 0  # labels that a person may give ahead of the schedule
        self._warning: str | None = None
        self._verdict, self._verdict_timeout = queue.database.standing_verdict(), verdict_timeout
        self._over_since: float | None = None
        if self.accepted and ends_training and self.plan.total_steps > max(stored_steps, 1):  # it was cut off just then
            self.handle("accept", 0)

    @property
    def accepted(self) -> Verdict | None:
        return self._verdict if self._verdict and self._verdict.accepted else None

    def receive(self, message: Message) -> None:
        if isinstance(message, Experience):
            self.steps = message.steps
            self._speed.note(message.steps)
            is_past = self._verdict and message.steps > self._verdict.policy_step
            if is_past and not (self.accepted and self._ends_training):
                self._outdate_verdict()
        elif isinstance(message, NewEnd):
            is_current = message.before == self.plan.total_steps and self._queue.counts.new >= self.plan.n_prefs
            if is_current and not self.accepted:  # a person may have changed the plan meanwhile
                self._adopt(replace(self.plan, total_steps=message.total_steps))
        elif isinstance(message, Alarm):
            self._warning = message.text
        elif isinstance(message, Result):
            self.result = message.evaluation

    def handle(self, request: Request, count: int) -> list[Message]:
        plan, labels, steps = self.plan, self._queue.counts.new, self.steps or self._stored_steps
        if request == "stop":
            return [StopRequest("the window was closed")]
        if request in ("accept", "reject"):
            self._verdict = self._queue.database.standing_verdict()
        elif request == "more_labels" and self.accepted:
            self._outdate_verdict()
        if request == "reject" and labels >= plan.n_prefs:
            request, count = "more_labels", LABELS_AFTER_A_NO
        if request in ("pause", "unpause"):
            self.paused = request == "pause"
        elif request == "accept":
            total = max(steps, 1) if self._ends_training else plan.total_steps
            self.paused, plan = False, replace(plan.in_one_round(labels), total_steps=total)
        elif request in ("keep_labelling", "reject"):
            self._opened_early = plan.labels_after(plan.round_of(labels))
        elif request == "finish":
            self.paused, plan = False, plan.in_one_round(labels)
        elif not self._trains:
            plan = plan.in_one_round(max(labels, plan.n_prefs) + count)
        else:
            # New labels need steps left to act on, so the run grows where too few remain.
            n_prefs = max(labels, plan.n_prefs) + count
            total = max(plan.total_steps, steps + plan.steps_for(n_prefs - labels) * self._ends_training)
            plan = plan.replanned(n_prefs, total, labels, steps, self._max_rounds)
        if request in ("pause", "unpause", "finish", "accept"):
            with contextlib.suppress(StorageError):  # it holds until the run stops
                self._queue.database.set_state(PAUSED, self.paused)
        return self._adopt(plan)

    def _outdate_verdict(self) -> None:
        with contextlib.suppress(StorageError):  # it is tried again
            self._queue.database.outdate_verdict()
            self._verdict = None

    def ask_until_trainable(self) -> list[Message]:
        """For a person who has taken back all that the agent could learn from. One more is due until they give some."""
        queue, plan = self._queue, self.plan
        if queue.can_finish or queue.is_closed or queue.counts.new < plan.n_prefs or not self._trains:
            return []
        given = (answer for label in queue.database.labels(standing="all") for answer in label.answers)
        if all(answer == "skip" for answer in given) and not queue.database.marks("all"):
            return []
        return self._adopt(plan.in_one_round(queue.counts.new + 1))

    def _adopt(self, plan: Plan) -> list[Message]:
        if plan != self.plan:
            self.plan = plan
            try:
                plan.store(self._queue.database)
            except StorageError as error:
                return [Notice(f"{error} The new number of labels holds only until this run stops.")]
        return []

    @property
    def allowed(self) -> int:
        """How many labels may have been given by now."""
        plan, counts = self.plan, self._queue.counts
        if self.steps is None or self.steps < plan.exploration:
            return 0
        allowed = max(plan.due(self.steps), self._opened_early)
        if not self._queue.can_finish:  # only skips so far: the policy cannot move on
            allowed = max(allowed, plan.labels_after(plan.round_of(counts.new)))
        return min(allowed, plan.n_prefs)

    @property
    def needs_sample(self) -> bool:
        """Whether segments must be scored: to choose queries, or to normalise a reward that rests on no label."""
        counts = self._queue.counts
        is_unlabelled = self._queue.has_ensemble and not counts.trainable and counts.new >= self.plan.first_labels
        return self.allowed > counts.new or (is_unlabelled and self.steps is not None)

    def notice(self) -> LabelNotice:
        plan, counts = self.plan, self._queue.counts
        clearance = plan.clearance(counts, self._queue.has_ensemble)
        if clearance.final and self._trains and not (self._queue.can_finish or self._queue.is_closed):
            if counts.labels:
                raise RunError(
                    f"The teacher skipped all {counts.labels:,} queries, so there is nothing to train on. Find out why "
                    "it cannot judge these clips: it must answer left, right or equal to some of them."
                )
            raise RunError("No more labels will come, and there is none to train on. Resume with a larger --n_prefs.")
        return LabelNotice(counts.revision, counts.new >= self.allowed, clearance)

    def _phase(self) -> Phase:
        plan, counts = self.plan, self._queue.counts
        if self.result or (not self._trains and counts.new >= plan.n_prefs):
            return "finished"
        if self.steps is None:
            return "starting"
        if self.paused:
            return "paused"
        if self.steps == plan.exploration == 0 and not self.accepted:
            return "gathering" if counts.new < plan.first_labels else "pretraining"
        is_over = self.steps >= plan.total_steps and counts.new >= plan.n_prefs and self._ends_training
        if not is_over:
            self._over_since = None
            return "training"
        return "confirming" if self._awaits_verdict() else "evaluating"

    def _awaits_verdict(self) -> bool:
        """Only if it has trained, and while someone is looking, so that a run which was left alone ends by itself."""
        now = time.monotonic()
        self._over_since = self._over_since or now
        is_watched = now - self._queue.watched_at < _WATCHED_SECONDS and now - self._over_since < self._verdict_timeout
        return is_watched and self.steps != self._stored_steps and not (self.accepted or self._queue.is_closed)

    def progress(self, awaits_segments: bool, clip_warning: str | None) -> Progress:
        plan, counts, steps, allowed = self.plan, self._queue.counts, self.steps or self._stored_steps, self.allowed
        phase, waiting_for, next_step, seconds = self._phase(), None, None, None
        if counts.new < allowed:
            waiting_for = "segments" if awaits_segments else "labels"
        elif phase in ("starting", "pretraining"):
            waiting_for = "policy" if phase == "starting" else "ensemble"
        if allowed <= counts.new < plan.n_prefs and self.steps is not None:
            next_step = plan.step_of(plan.round_of(counts.new))
            seconds = None if self.paused else self._speed.seconds_for(next_step - steps)
        total = plan.total_steps if self._trains else 0
        return Progress(
            phase,
            steps,
            total,
            plan.n_prefs,
            allowed,
            waiting_for,
            next_step,
            seconds,
            self.result,
            clip_warning or (_ONLY_SKIPS if counts.new and not self._queue.can_finish else self._warning),
        )
