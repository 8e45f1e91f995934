"""Where every teacher takes its queries and hands in its answers: the window, the page, scripts and models."""

import contextlib
import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from rlhp.core.errors import StorageError
from rlhp.core.feedback import Span
from rlhp.core.labels import NEITHERS_IN_A_ROW, Answer, Label, Query, Source, end_in_neithers
from rlhp.core.segments import Recording
from rlhp.preferences.progress import Advice, Progress
from rlhp.storage.database import Database
from rlhp.storage.sqlite_file import ConflictError
from rlhp.storage.terms import store_terms, stored_terms
from rlhp.terms.given import GivenTerm, has_guesses

Request = Literal["pause", "unpause", "keep_labelling", "more_labels", "finish", "accept", "reject", "stop"]

_LEASES = "leases"  # a key of the database's state: [query, labeller] pairs, in the order in which they were given
NOTHING_TO_FINISH_ON = "There is no label to finish on yet: the agent learns nothing from “can’t tell”."
_OVER = "Training is over, so nothing could come of that now."


@dataclass
class _Offer:
    """An unanswered query, and when each labeller was first given it. recordings: kept for a script."""

    query: Query
    given: dict[str, float] = field(default_factory=dict)
    recordings: tuple[Recording, ...] | None = None


class QueryQueue:
    """Safe to call from any thread. A lease keeps a query from others; it reserves no budget."""

    def __init__(self, database: Database, progress: Progress, lease_seconds: float, reopened: bool = True) -> None:
        """reopened: it begins with the queries that were ready for a person when the run last stopped.

        Their leases begin afresh, since pages that stayed open still show them.
        """
        self.database = database
        self.progress = progress
        self.counts = database.counts()
        self.suits: Callable[[str, Query], bool] = lambda labeller, query: True  # such queries are given first
        self.began_with_ensemble = self._has_guesses = False
        self.has_checks = False  # people answer queries that a model has answered
        self.advice = Advice()
        self.redrawn = 0  # how often the open queries' clips have been drawn in another view
        self.watched_at = -math.inf  # when a page last showed the agent, and asked for a verdict
        self._lost: tuple[int, bool] = -1, False
        self._lease_seconds, self._reopens = lease_seconds, reopened
        self._lock = database.lock  # one lock for both, so that there is no order to get wrong
        self._offers = {query.id: _Offer(query) for query in database.open_queries() if reopened}
        for order, (query_id, labeller) in enumerate(reversed(database.state(_LEASES) or [])):
            if query_id in self._offers:
                self._offers[query_id].given[labeller] = time.monotonic() - 1e-3 * order
        self._last_answer: dict[str, float] = {}
        self._requests: list[tuple[Request, int]] = []

    @property
    def wants_labels(self) -> bool:
        return self.counts.new < self.progress.n_prefs and self.progress.phase != "stored"

    @property
    def is_closed(self) -> bool:
        """The policy was told that it may finish, so no query can be reopened. The phase is set under the lock."""
        return self.progress.phase in ("evaluating", "finished") and self.progress.total_steps > 0

    @property
    def between_rounds(self) -> bool:
        return (
            self.progress.next_round_step is not None
            and self.progress.allowed <= self.counts.new < self.progress.n_prefs
        )

    @property
    def has_ensemble(self) -> bool:
        """One was loaded or guessed, so the policy can train with no label."""
        return self.began_with_ensemble or self._has_guesses

    @property
    def can_finish(self) -> bool:
        """Whether the policy has anything to train on, were no more labels to come."""
        return bool(self.counts.trainable or self.has_ensemble)

    @property
    def is_lost(self) -> bool:
        """Whether the latest answers all say that no clip is what is wanted."""
        with self._lock:
            if self._lost[0] != self.counts.revision:
                latest = self.database.labels("newest", limit=4 * NEITHERS_IN_A_ROW)
                self._lost = self.counts.revision, end_in_neithers([label.answer for label in reversed(latest)])
            return self._lost[1]

    def _is_free(self, offer: _Offer) -> bool:
        """A lease runs from when it was given or from its holder's latest answer, whichever is later."""
        oldest = time.monotonic() - self._lease_seconds
        return all(max(given, self._last_answer.get(name, given)) < oldest for name, given in offer.given.items())

    @property
    def free_queries(self) -> int:
        with self._lock:
            return sum(self._is_free(offer) for offer in self._offers.values() if offer.recordings is None)

    def put(self, query: Query, recordings: tuple[Recording, ...] | None = None) -> None:
        with self._lock:
            self._offers[query.id] = _Offer(query, recordings=recordings)

    def offered(self) -> list[Query]:
        """Those that wait for a person."""
        with self._lock:
            return [offer.query for offer in self._offers.values() if offer.recordings is None]

    def discard(self, query: Query) -> None:
        with self._lock:
            self._offers.pop(query.id, None)

    def recordings(self, query_id: int) -> tuple[Recording, ...]:
        """What a script judges in place of clips."""
        with self._lock:
            recordings = self._offers[query_id].recordings
        assert recordings is not None
        return recordings

    def drop_recordings(self) -> None:
        """Takes back the queries that rest on them. Clips that are made already stay good."""
        with self._lock:
            self._offers = {number: offer for number, offer in self._offers.items() if offer.recordings is None}

    def unanswered(self, for_script: bool) -> int:
        with self._lock:
            return sum((offer.recordings is not None) == for_script for offer in self._offers.values())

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
                    if not for_script:
                        self._store_leases()
                    return offer.query
            return None

    def _store_leases(self) -> None:
        held = [offer for offer in self._offers.values() if offer.given and not self._is_free(offer)]
        leases = sorted((given, offer.query.id, name) for offer in held for name, given in offer.given.items())
        with contextlib.suppress(StorageError):  # at worst, a resumed run shows two people one query
            self.database.set_state(_LEASES, [lease[1:] for lease in leases])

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

    def mark(
        self,
        spans: Sequence[Span],
        fps: float,
        good: bool,
        labeller: str,
        source: Source,
        recording: Recording | None = None,
    ) -> tuple[int, bool]:
        """As `answer`. recording: of the marked clip, if that may not be stored yet."""
        with self.database.transaction():
            if recording:
                self.database.add_segment(recording)
            stored = self.database.add_mark(spans, fps, good, labeller, source, self.progress.steps)
            self.counts = self.database.counts()
        return stored

    def give_verdict(self, accepted: bool, labeller: str, source: Source, stage: int | None) -> int:
        """While the run trains, yes ends it, and no makes sure that it goes on."""
        with self._lock:
            trains = self.progress.total_steps > 0 and not (self.is_closed or self.progress.phase == "stored")
            if accepted and trains and not self.can_finish:
                raise ConflictError(NOTHING_TO_FINISH_ON)
            number = self.database.add_verdict(accepted, labeller, source, stage, self.progress.steps)
            self._requests += [("accept" if accepted else "reject", 0)] if trains else []
            return number

    def correct(self, label_id: int, answer: Answer, by: str | None = None) -> Label:
        with self._lock:
            label = self.database.correct(label_id, answer, by)
            self.counts = self.database.counts()
            return label

    def withdraw(self, label_id: int, by: str | None = None) -> None:
        """The query goes back to the front of its labeller's line, which is what undo needs."""
        with self._lock:
            self._check_not_scoring()
            label = self.database.withdraw(label_id, by)
            self._offer_afresh([label])
            if (offer := self._offers.get(label.query)) and by in (None, label.labeller):
                now = self._last_answer[label.labeller] = time.monotonic()
                offer.given[label.labeller] = (
                    min(o.given.get(label.labeller, now) for o in self._offers.values()) - 1e-3
                )
                self._store_leases()

    def set_withdrawn(self, label_ids: Iterable[int], withdrawn: bool, by: str | None = None) -> list[Label]:
        with self._lock:
            if withdrawn:
                self._check_not_scoring()
            labels = self.database.set_withdrawn(label_ids, withdrawn, by)
            self._offer_afresh(labels)
            return labels

    def _check_not_scoring(self) -> None:
        if self.progress.phase == "evaluating":
            raise ConflictError(f"{_OVER} Withdraw it once the run has finished, and resume.")

    def _offer_afresh(self, labels: Sequence[Label]) -> None:
        """Their queries are reopened for anyone, or closed again."""
        self.counts, queries = self.database.counts(), {label.query for label in labels}
        self._offers = {number: offer for number, offer in self._offers.items() if number not in queries}
        if self._reopens and not self.is_closed:  # a script cannot take one with clips
            self._offers |= {query.id: _Offer(query) for query in self.database.open_queries() if query.id in queries}
            checks = [
                one for one in labels if self.has_checks and one.withdrawn and one.query and one.source != "model"
            ]
            self._offers |= {one.query: _Offer(self.database.query(one.query)) for one in checks}

    def edit_terms(self, edit: Callable[[Sequence[GivenTerm]], Sequence[GivenTerm]]) -> None:
        """Returns once the user's terms are on disk as `edit` leaves them."""
        with self._lock:
            store_terms(self.database, terms := edit(stored_terms(self.database)))
            self._has_guesses = has_guesses(terms)
            self.counts = self.database.counts()

    def request(self, request: Request, count: int = 0) -> None:
        """One that is not refused will be obeyed."""
        with self._lock:
            if request != "stop" and self.progress.phase in ("evaluating", "finished", "stored"):
                raise ConflictError(f"{_OVER} To go on, use: rlhp resume RUN --n_prefs N")
            self._requests.append((request, count))

    def take_requests(self) -> list[tuple[Request, int]]:
        with self._lock:
            requests, self._requests = self._requests, []
            return requests
