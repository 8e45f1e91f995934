"""The preference component: gets the labels that are due from the teacher, and tells the others of them."""

import contextlib
from collections.abc import Sequence

from rlhp.core.errors import ReplayError, StorageError
from rlhp.envs.make import HOW_CLIPS_ARE_MADE
from rlhp.preferences import labellers
from rlhp.preferences.pacing import LabelPacer
from rlhp.preferences.pairs import PairSupply
from rlhp.preferences.query_queue import QueryQueue
from rlhp.preferences.query_supply import QueryMaker
from rlhp.preferences.reporting import Reporter
from rlhp.preferences.teachers import Teacher
from rlhp.runtime.messages import (
    Experience,
    LabellerModels,
    Message,
    Notice,
    Orders,
    Predictions,
    RecentSegments,
    Role,
    Scores,
    Status,
)

_STEPS_BETWEEN_DRIFT_CHECKS = 0.04  # as a share of the run's
_SEGMENTS_IN_A_DRIFT_CHECK = 48


class PreferenceComponent:
    """Its whole state lives in the database."""

    WORKING_STATE = ("_supply", "_drift_checked_at", "_received_at_check")

    def __init__(
        self,
        queue: QueryQueue,
        pacer: LabelPacer,
        supply: PairSupply,
        query_maker: QueryMaker,
        teacher: Teacher,
        asks_people: bool,
        checks_drift: bool,
    ) -> None:
        self.queue, queue.suits = queue, supply.suits
        self._pacer = pacer
        self._supply = supply
        self._query_maker = query_maker
        self._teacher = teacher
        self._asks_people = asks_people
        self._checks_drift = checks_drift
        self._reporter = Reporter(queue)
        self._drift_checked_at = self._received_at_check = 0
        self._last_sent: dict[type, Message] = {}
        self._busy, self._has_closed = True, False

    def step(self, inbox: Sequence[Message]) -> list[Message]:
        queue, pacer, supply = self.queue, self._pacer, self._supply
        outbox: list[Message] = []
        for message in inbox:
            self._receive(message)
            outbox += self._reporter.careless(message.careless) if isinstance(message, LabellerModels) else []
        with queue.database.lock:  # so that no request comes between the last one and the end of training
            outbox += self._obey()
            queue.progress = pacer.progress(supply.awaits_segments, self._query_maker.warning)
        outbox += supply.begin(pacer.allowed) if pacer.needs_sample else []
        wanted = pacer.allowed - queue.counts.new
        self._busy = wanted > 0 and not (self._asks_people or supply.is_renewing)
        try:
            outbox += self._query_maker.refill(wanted) + self._teacher.poll()
        except ReplayError as error:  # no segment so far can be shown truly, so new ones must bring more
            self._busy = True
            queue.drop_recordings()
            supply.start_afresh()
            outbox.append(Notice(f"{error} From now on, {HOW_CLIPS_ARE_MADE[supply.capture]}."))
        if pacer.steps is not None and not (pacer.result or self._has_closed):  # what changes later is for `resume`
            with queue.database.lock:
                outbox += pacer.ask_until_trainable() if self._asks_people else []
                outbox += self._announce(pacer.steps)
            self._has_closed = queue.is_closed
        return outbox + self._reporter.news(len(supply.pool), inbox)

    def _obey(self) -> list[Message]:
        return [message for request in self.queue.take_requests() for message in self._pacer.handle(*request)]

    def _receive(self, message: Message) -> None:
        self._pacer.receive(message)
        if isinstance(message, Experience):
            self._supply.add(message)
        elif isinstance(message, Scores):
            self._supply.receive(message)
        elif isinstance(message, Predictions):
            with contextlib.suppress(StorageError):  # they only inform the page
                self.queue.database.add_predictions(message.first, message.latest)
        elif isinstance(message, LabellerModels):
            with contextlib.suppress(StorageError):
                self.queue.database.set_state(labellers.MODEL, labellers.estimates(message))

    def _announce(self, steps: int) -> list[Message]:
        queue, pacer, supply = self.queue, self._pacer, self._supply
        orders = Orders(
            supply.segments_wanted,
            pacer.paused,
            supply.capture,
            queue.is_closed,
            pacer.plan.steps,
            queue.is_lost,
            queue.progress.phase == "confirming",
            pacer.accepted,
        )
        news: list[Message] = [orders, pacer.notice()]
        changed = [message for message in news if self._last_sent.get(type(message)) != message]
        self._last_sent |= {type(message): message for message in changed}
        if steps == pacer.plan.began > 0:  # these segments are not the policy's
            self._drift_checked_at, self._received_at_check = steps, supply.pool.received
        done = pacer.plan.share_done(steps)
        is_time = done >= pacer.plan.share_done(self._drift_checked_at) + _STEPS_BETWEEN_DRIFT_CHECKS
        if is_time and self._checks_drift and len(supply.pool):
            since, self._received_at_check = supply.pool.received - self._received_at_check, supply.pool.received
            self._drift_checked_at = steps
            segments = supply.pool.newest(_SEGMENTS_IN_A_DRIFT_CHECK, since)
            changed.append(RecentSegments(segments, done))
        return changed

    def status(self) -> Status:
        progress, done = self.queue.progress, self.queue.progress.phase == "finished"
        if not self.queue.wants_labels:
            activity = "waits for a verdict" if progress.phase == "confirming" else "finished"
        elif progress.waiting_for == "labels":
            waits = "waits for the teacher" if self._busy else "waits for scores"
            activity = "waits for a person" if self._asks_people else waits
        elif progress.next_round_step is not None:
            activity = f"next round at step {progress.next_round_step:,}"
        else:
            activity = "waits for segments"
        labels = self.queue.counts.new
        return Status(Role.PREFERENCES, activity, self._busy, self._asks_people, done, labels, progress.n_prefs)

    def save(self) -> list[Message]:
        notices = self._obey()
        try:
            self._supply.save()
        except StorageError as error:  # only the generator's state is lost
            notices.append(Notice(str(error)))
        return notices

    def close(self) -> None:
        self._teacher.close()
