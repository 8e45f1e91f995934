"""Where every teacher takes its queries and hands in its answers: the window, the page, scripts and models."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from rlhp.core.labels import Answer, Label, Query, Source
from rlhp.core.segments import Recording
from rlhp.preferences.progress import Progress
from rlhp.storage.database import Database

Request = Literal["pause", "unpause", "keep_labelling", "more_labels", "finish", "stop"]


@dataclass
class _Offer:
    """An unanswered query, and when each labeller was first given it. recordings: kept for a script."""

    query: Query
    given: dict[str, float] = field(default_factory=dict)
    recordings: tuple[Recording, ...] | None = None


class QueryQueue:
    """Safe to call from any thread. A lease keeps a query from others; it reserves no budget."""

    def __init__(self, database: Database, progress: Progress, lease_seconds: float, reopened: bool = True) -> None:
        """reopened: it begins with the queries that were ready for a person when the run last stopped."""
        self.database = database
        self.progress = progress
        self.counts = database.counts()
        self.suits: Callable[[str, Query], bool] = lambda labeller, query: True  # such queries are given first
        self._lease_seconds = lease_seconds
        self._lock = database.lock  # one lock for both, so that there is no order to get wrong
        self._offers = {query.id: _Offer(query) for query in database.open_queries() if reopened}
        self._last_answer: dict[str, float] = {}
        self._requests: list[tuple[Request, int]] = []

    @property
    def wants_labels(self) -> bool:
        return self.counts.new < self.progress.n_prefs

    @property
    def between_rounds(self) -> bool:
        return (
            self.progress.next_round_step is not None
            and self.progress.allowed <= self.counts.new < self.progress.n_prefs
        )

    @property
    def can_finish(self) -> bool:
        """Whether the policy has anything to train on, were no more labels to come."""
        return bool(self.counts.trainable or self.progress.steps)

    def _is_free(self, offer: _Offer) -> bool:
        """A lease runs from when it was given or from its holder's latest answer, whichever is later."""
        oldest = time.monotonic() - self._lease_seconds
        return all(max(given, self._last_answer.get(name, given)) < oldest for name, given in offer.given.items())

    @property
    def free_queries(self) -> int:
        with self._lock:
            return sum(map(self._is_free, self._offers.values()))

    def put(self, query: Query, recordings: tuple[Recording, ...] | None = None) -> None:
        with self._lock:
            self._offers[query.id] = _Offer(query, recordings=recordings)

    def discard(self, query: Query) -> None:
        with self._lock:
            self._offers.pop(query.id, None)

    def recordings(self, query: Query) -> tuple[Recording, ...]:
        """What a script judges in place of clips."""
        with self._lock:
            recordings = self._offers[query.id].recordings
        assert recordings is not None
        return recordings

    def drop_recordings(self) -> None:
        """Takes back the queries that rest on them. Clips that are made already stay good."""
        with self._lock:
            self._offers = {number: offer for number, offer in self._offers.items() if offer.recordings is None}

    @property
    def unanswered(self) -> int:
        return len(self._offers)

    def next_query(self, labeller: str, after: int | None = None, for_script: bool = False) -> Query | None:
        """The labeller's oldest unanswered query, or the one that follows `after`; None if there is none yet."""
        with self._lock:
            offers = [offer for offer in self._offers.values() if (offer.recordings is not None) == for_script]
            held = sorted((o for o in offers if labeller in o.given), key=lambda o: o.given[labeller])
            ahead = next((i + 1 for i, offer in enumerate(held) if offer.query.id == after), 0)
            if not self.wants_labels:
                return None
            if ahead < len(held):
                return held[ahead].query
            if self.counts.new + ahead >= self.progress.allowed:
                return None
            for offer in sorted(offers, key=lambda offer: not self.suits(labeller, offer.query)):
                if labeller not in offer.given and self._is_free(offer):
                    offer.given[labeller] = time.monotonic()
                    return offer.query
            return None

    def answer(
        self,
        query_id: int,
        answer: Answer,
        labeller: str,
        source: Source = "human",
        seconds: float | None = None,
    ) -> tuple[int, bool]:
        """Returns the label's id, and whether it is new, only once it is on disk."""
        with self._lock:
            now, offer = time.monotonic(), self._offers.get(query_id)
            if seconds is None and offer and labeller in offer.given and not offer.recordings:
                seconds = now - max(offer.given[labeller], self._last_answer.get(labeller, 0.0))
            label_id, is_new = self.database.add_label(query_id, answer, labeller, source, self.progress.steps, seconds)
            if is_new:
                self._offers.pop(query_id, None)
                self._last_answer[labeller] = now
                self.counts = self.database.counts()
            return label_id, is_new

    def correct(self, label_id: int, answer: Answer) -> Label:
        with self._lock:
            label = self.database.correct(label_id, answer)
            self.counts = self.database.counts()
            return label

    def withdraw(self, label_id: int) -> None:
        """The query goes back to the front of its labeller's line, which is what undo needs."""
        with self._lock:
            label = self.database.withdraw(label_id)
            self.counts = self.database.counts()
            for query in self.database.open_queries():
                if query.id == label.query:
                    now = self._last_answer[label.labeller] = time.monotonic()
                    first = min(o.given.get(label.labeller, now) for o in [*self._offers.values(), _Offer(query)])
                    self._offers[query.id] = _Offer(query, {label.labeller: first - 1e-3})

    def request(self, request: Request, count: int = 0) -> None:
        with self._lock:
            self._requests.append((request, count))

    def take_requests(self) -> list[tuple[Request, int]]:
        with self._lock:
            requests, self._requests = self._requests, []
            return requests
