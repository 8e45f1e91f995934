"""Asks a language model for terms whenever there is something new to tell it. Nothing waits for its answer."""

import contextlib
import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from typing import NamedTuple

from rlhp.core.errors import StorageError
from rlhp.language import proposals
from rlhp.language.proposals import Proposal
from rlhp.language.server import CapError, ModelError, Server, in_background
from rlhp.preferences.pairs import PairSupply
from rlhp.preferences.progress import Advice
from rlhp.preferences.query_queue import QueryQueue
from rlhp.preferences.words import Words, wish_in
from rlhp.runtime import heartbeat
from rlhp.runtime.component import Component
from rlhp.runtime.messages import Event, Message, Notice, Role, Status, TermsInUse
from rlhp.storage.database import Database

_TOLD = "told"  # a key of the database's state
_LABELS_BETWEEN_ASKING, _FIRST_PAUSE, _LONGEST_PAUSE = 6, 5.0, 300.0  # seconds, after a failure


class Told(NamedTuple):
    """What the model has answered to: the wish, the notes up to this id, and so many labels."""

    wish: str = ""
    note: int = 0
    labels: int = 0

    def store(self, database: Database) -> None:
        database.set_state(_TOLD, self)


def has_untold_words(database: Database, instructions: str) -> bool:
    told = Told(*database.state(_TOLD) or ())
    return wish_in(database, instructions) != told.wish or any(n.kind != "wish" for n in database.notes(told.note))


class Advisor(Component):
    """server: with none, it only surveys the signals, for a prompt that the user carries to a chat.

    waits: for each answer, so that a run repeats exactly.
    """

    def __init__(self, queue: QueryQueue, supply: PairSupply, words: Words, server: Server | None, waits: bool) -> None:
        self._queue, self._supply, self._words, self._server, self._waits = queue, supply, words, server, waits
        self._told, self._in_use = Told(*queue.database.state(_TOLD) or ()), TermsInUse()
        self._asked: tuple[Told, Future[Proposal]] | None = None
        self._has_surveyed = self._has_news = False
        self._retry_at, self._pause = 0.0, _FIRST_PAUSE

    def step(self, inbox: Sequence[Message]) -> list[Message]:
        self._in_use = next((one for one in reversed(inbox) if isinstance(one, TermsInUse)), self._in_use)
        self._has_news, pool = False, self._supply.pool
        if not self._has_surveyed and len(pool) and not self._supply.awaits_segments:
            with contextlib.suppress(StorageError):
                self._words.survey(pool.newest(len(pool), len(pool)))
            self._has_surveyed = True
        if self._queue.is_closed:  # a `resume` finds the answer, or asks
            self._queue.advice = self._queue.advice._replace(is_asking=False)
            return []
        if self._server and not self._asked and time.monotonic() >= self._retry_at:
            self._ask_if_due(self._server)
        while self._waits and self._asked and wait([self._asked[1]], 0.2).not_done:
            heartbeat.beat()
        return self._take(*self._asked) if self._asked and self._asked[1].done() else []

    def _ask_if_due(self, server: Server) -> None:
        queue, words, told, in_use = self._queue, self._words, self._told, self._in_use
        notes = queue.database.notes(after=told.note)
        now = Told(words.wish, notes[-1].id if notes else told.note, queue.counts.new)
        has_words = has_untold_words(queue.database, words.instructions)
        is_lost = queue.is_lost and now.labels >= told.labels + _LABELS_BETWEEN_ASKING // (1 + (not told.labels))
        is_unexplained = in_use.is_unexplained and now.labels >= 2 * told.labels + _LABELS_BETWEEN_ASKING
        if (has_words or (now.wish and is_lost) or is_unexplained) and (scene := words.scene()):
            prompt, kept = words.prompt(scene, in_use.terms, in_use.is_unexplained), words.staying(in_use.terms)
            self._asked = now, in_background(proposals.ask, server, prompt, scene, words.room, kept)
            queue.advice = Advice(is_asking=True)

    def _take(self, told: Told, answer: Future[Proposal]) -> list[Message]:
        self._asked = None
        try:
            terms, problems = answer.result()
            with self._queue.database.transaction():
                if terms and not self._queue.is_closed:
                    self._words.adopt(terms, self._in_use.terms if told.wish == self._told.wish else ())
                told.store(self._queue.database)
        except (ModelError, StorageError) as error:
            is_first = self._pause == _FIRST_PAUSE or isinstance(error, CapError)
            self._server = None if isinstance(error, CapError) else self._server
            self._retry_at, self._pause = time.monotonic() + self._pause, min(2 * self._pause, _LONGEST_PAUSE)
            self._queue.advice = Advice(text=f"{error} Labelling goes on.", is_problem=True)
            return [Notice(self._queue.advice.text)] if is_first else []
        self._told, self._pause, self._has_news = told, _FIRST_PAUSE, True
        if not terms:
            self._queue.advice = Advice(
                text=f"The model wrote no term that can be used. {problems[0]}", is_problem=True
            )
            return [Notice(self._queue.advice.text)]
        names = "; ".join(term.name for term in terms if term.name)
        self._queue.advice = Advice(
            text=f"The model wrote {len(terms)} term{'s' * (len(terms) != 1)}{': ' * bool(names)}{names}."
        )
        notices = [Notice(f"Left out of the model's answer. {problem}") for problem in problems[:1]]
        return [*notices, Event("model_terms", {"terms": len(terms), "left_out": len(problems)})]

    def status(self) -> Status:
        return Status(Role.PREFERENCES, "asks the model", self._has_news, self._asked is not None, done=True)

    def close(self) -> None:
        pass
