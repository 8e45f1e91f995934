"""A language model as the teacher, and the spot checks by which a person keeps it honest."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, wait

from rlhp.core.errors import ReplayError, RunError
from rlhp.core.labels import Query
from rlhp.core.segments import Recording
from rlhp.language.judging import BabbleError, Judgement, ModelJudge
from rlhp.language.server import CapError, ModelError, in_background
from rlhp.preferences.query_queue import QueryQueue
from rlhp.preferences.query_supply import QueryMaker
from rlhp.preferences.teachers import Teacher
from rlhp.runtime import heartbeat
from rlhp.runtime.messages import Message, Notice

_POLL_SECONDS = 0.05
_PAUSES = 0.5, 1, 2, 4  # seconds, after each batch in a row that gave no label
_MOST_DOUBTED = 32
_CHECKED_BY = 0.5  # of the model's labels. Then the checks still come in time to matter


class ModelTeacher:
    """person: checks it, and takes over if it fails. waits: for its answers, so that a run repeats exactly."""

    def __init__(
        self,
        queue: QueryQueue,
        judge: ModelJudge,
        name: str,
        wish: Callable[[], str],
        person: Teacher | None,
        waits: bool,
    ) -> None:
        self._queue, self._judge, self.name, self._wish = queue, judge, name, wish
        self._person, self._waits = person, waits
        self._asked: dict[Query, tuple[tuple[Recording, ...], Future[Judgement]]] = {}
        self._doubted: list[tuple[Judgement, Query, tuple[Recording, ...]]] = []
        self._failures, self._retry_at, self._checked = 0, 0.0, set[int]()
        self._draws, self.has_given_up = judge.draw is not None, False

    def poll(self) -> list[Message]:
        news = self._person.poll() if self._person else []
        if self.has_given_up and not self._person and self._queue.wants_labels:  # more were asked for on the page
            self._queue.request("finish")
            return [Notice("The model is asked no more, so the run finishes on the labels that it has.")]
        if not (self._asked or self.has_given_up) and time.monotonic() >= self._retry_at:
            query = None
            while query := self._queue.next_query(self.name, query.id if query else None, for_script=True):
                pair = self._queue.recordings(query.id)
                self._asked[query] = pair, in_background(self._judge.judge, self._wish(), pair)
        answers = [answer for _, answer in self._asked.values()]
        while wait(answers, 0 if self._person and not self._waits else _POLL_SECONDS).not_done:
            heartbeat.beat()
            if not self._waits:
                return news
        if not (answers or self._person):
            time.sleep(min(max(self._retry_at - time.monotonic(), 0), _POLL_SECONDS))
        return news + (self._take_answers() if answers else [])

    def _take_answers(self) -> list[Message]:
        asked, self._asked = self._asked, {}
        errors: list[BaseException] = []
        for query, (pair, answer) in asked.items():
            if error := answer.exception():
                errors.append(error)
                if isinstance(error, BabbleError):
                    self._queue.discard(query)
            elif self._queue.wants_labels:
                self._queue.answer(query.id, answer.result().choice, self.name, "model")
                self._doubted += [(answer.result(), query, pair)] if self._person else []
        self._doubted = self._doubted[-_MOST_DOUBTED:]
        for error in (error for error in errors if isinstance(error, ReplayError) or not isinstance(error, ModelError)):
            raise error
        news: list[Message] = []
        if self._draws and not self._judge.draw:
            self._draws = False
            news.append(Notice("The server takes no pictures, so the model judges by the signals alone."))
        self._failures = self._failures + 1 if len(errors) == len(asked) else 0
        capped = [error for error in errors if isinstance(error, CapError)]
        if capped or self._failures > len(_PAUSES):
            return [*news, self._give_up((capped or errors)[0])]
        if self._failures:
            self._retry_at = time.monotonic() + _PAUSES[self._failures - 1]
        return news + [Notice(f"{error} No label is lost.") for error in errors[: self._failures == 1]]

    def _give_up(self, error: BaseException) -> Notice:
        self.has_given_up = True
        self._queue.drop_recordings()
        if self._person:
            return Notice(f"{error} The remaining labels are yours to give. Or finish on those that there are.")
        if not (isinstance(error, CapError) and self._queue.can_finish):
            raise RunError(str(error))
        self._queue.request("finish")
        return Notice(f"{error} The run finishes on the {self._queue.counts.new:,} labels that it has.")

    def least_sure(self) -> tuple[Query, tuple[Recording, ...]] | None:
        """Of its latest queries, each once. Every other one is a pick, since only those show whether it is right."""
        if self.has_given_up:
            return None
        self._doubted = self._doubted or self._unchecked()
        picks = [one for one in self._doubted if one[0].choice != "skip" and len(self._checked) % 2 == 0]
        if not (found := min(picks or self._doubted, key=lambda one: one[0].sureness, default=None)):
            return None
        self._doubted = [one for one in self._doubted if one is not found]
        self._checked.add(found[1].id)
        return found[1:]

    def _unchecked(self) -> list[tuple[Judgement, Query, tuple[Recording, ...]]]:
        """From before a resume. How sure it was of those is not kept."""
        database, labels = self._queue.database, self._queue.database.labels("newest")
        done = self._checked | {label.query for label in labels if label.labeller != self.name}
        found = [
            (Judgement(label.choice, 1.0), database.query(label.query), tuple(map(database.recording, label.clips)))
            for label in [label for label in labels if label.query not in done][:_MOST_DOUBTED]
        ]
        return [one for one in found if all(recording.footage for recording in one[2])]

    def close(self) -> None:
        """Answers that have come are kept."""
        try:
            for query, (_, answer) in self._asked.items():
                if answer.done() and not answer.exception() and self._queue.wants_labels:
                    self._queue.answer(query.id, answer.result().choice, self.name, "model")
        finally:
            if self._person:
                self._person.close()


class CheckedQueryMaker:
    """Shares the labels that are due between a model and the person who checks so many of its answers."""

    def __init__(
        self, queue: QueryQueue, model: ModelTeacher, for_model: QueryMaker, for_person: QueryMaker, checks: int
    ) -> None:
        self._queue, self._model, self._checks = queue, model, checks
        self._for_model, self._for_person = for_model, for_person

    @property
    def warning(self) -> str | None:
        return self._for_person.warning

    def refill(self, wanted: int) -> list[Message]:
        queue = self._queue
        if self._model.has_given_up:
            return self._for_person.refill(wanted)
        own, checked = queue.database.labels_since_first_of(self._model.name)
        to_check = max(0, self._checks - checked)
        to_judge = max(0, queue.progress.n_prefs - queue.counts.new - to_check)
        share = min(1, own / (_CHECKED_BY * (own + to_judge))) if to_judge else 1
        owed = min(wanted, max(0, math.ceil(self._checks * share) - checked))
        held = queue.unanswered(for_script=False) - queue.free_queries
        return self._for_model.refill(min(wanted - owed, to_judge)) + self._for_person.refill(owed - held)
