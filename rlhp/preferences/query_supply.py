"""Keeps the query queue filled: with clips for people, and with recordings for scripts."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rlhp.core.errors import ReplayError, StorageError
from rlhp.core.labels import Query
from rlhp.core.segments import Recording
from rlhp.core.view import View
from rlhp.preferences.pairs import PairSupply
from rlhp.preferences.query_queue import QueryQueue
from rlhp.runtime.helper import finished
from rlhp.runtime.messages import Message, Notice
from rlhp.video.charts import has_lost, in_clip
from rlhp.video.defects import Clip, defect_of
from rlhp.video.renderer import Renderer

_SPARE_QUERIES = 2  # more would be chosen by an older ensemble, from an older policy's segments
_RETRY_SECONDS = 2
_BAD_QUERIES_TO_WARN = 4
_VIEW = "view"  # a key of the database's state


class QueryMaker(Protocol):
    @property
    def warning(self) -> str | None:
        """Why no query can be offered."""

    def refill(self, wanted: int) -> list[Message]:
        """`wanted` labels may still be given in this round. It may return warnings."""


class RecordingQueryMaker:
    """A script can wait, so it gets queries only from a sample that the newest ensemble has scored."""

    warning = None

    def __init__(self, queue: QueryQueue, supply: PairSupply, at_once: int) -> None:
        self._queue = queue
        self._supply = supply
        self._at_once = at_once

    def refill(self, wanted: int) -> list[Message]:
        if wanted > 0 and not (self._supply.is_renewing or self._queue.unanswered(for_script=True)):
            database, taken = self._queue.database, self._supply.take(min(wanted, self._at_once))
            with database.transaction():
                queries = [database.add_query(*map(database.add_segment, recordings)) for recordings in taken]
                self._supply.save()
            for query, recordings in zip(queries, taken, strict=True):
                self._queue.put(query, recordings)
        return []


@dataclass(frozen=True)
class _Shown:
    recording: Recording
    clip: Future[Clip]


class ClipQueryMaker:
    """A person must not wait, so a few queries are kept ready, with their clips made.

    to_check: gives a query that another has answered, if it has one. Those come before new ones.
    """

    def __init__(
        self,
        queue: QueryQueue,
        supply: PairSupply,
        renderer: Renderer,
        repeat_fraction: float,
        rng: np.random.Generator,
        to_check: Callable[[], tuple[Query, tuple[Recording, ...]] | None] = lambda: None,
    ) -> None:
        self._to_check = to_check
        self._queue = queue
        self._supply = supply
        self._renderer = renderer
        self._repeat_fraction = repeat_fraction
        self._rng = rng
        self._rendering: deque[tuple[Query | None, list[_Shown]]] = deque()
        self._retry_at = 0.0
        self._withheld = self._frozen = 0  # queries in a row
        self.warning: str | None = None
        self._view = queue.database.state(_VIEW) or _as_json(renderer.view)  # that of the open queries' clips
        self._drawn: set[str] = set()  # the segments whose stored clips are known to be in that view
        self._open: dict[str, Recording] = {}
        self._redrawing: dict[str, Future[Clip]] | None = None

    def _follow_view(self) -> None:
        """When the view changes, the clips that wait for an answer are drawn again. One that cannot be stays."""
        queue, database, view = self._queue, self._queue.database, _as_json(self._renderer.view)
        if view != self._view and not self._rendering:
            self._view, self._drawn, self._redrawing = view, set(), {}
            for query in queue.offered():
                shown = [self._open.get(name) or database.recording(name) for name in query.clips]
                self._redrawing |= {one.segment.id: self._renderer.submit_watched(one, shown) for one in shown}
        if self._redrawing is not None and all(clip.done() for clip in self._redrawing.values()):
            for name, clip in self._redrawing.items():
                if clip.exception() is None and not has_lost(clip.result().mp4, database.clip(name) or b""):
                    database.replace_clip(name, clip.result().mp4)
            self._redrawing, queue.redrawn = None, queue.redrawn + 1
        if self._redrawing is None and database.state(_VIEW) != self._view:
            database.set_state(_VIEW, self._view)

    def refill(self, wanted: int) -> list[Message]:
        self._renderer.check_alive()
        if time.monotonic() < self._retry_at:
            return []
        warned = self.warning
        try:
            self._store_rendered()
            self._follow_view()
            # While a newer sample is on its way, the last one gives just enough that nobody waits.
            spare = 1 if self._supply.is_renewing else _SPARE_QUERIES
            for _ in range(min(wanted, spare) - self._queue.free_queries - len(self._rendering)):
                if check := self._to_check():
                    self._rendering.append((check[0], self._render(check[1])))
                elif not (self._rng.random() < self._repeat_fraction and self._repeat()):
                    self._rendering.extend((None, self._render(shown)) for shown in self._supply.take(1))
        except StorageError as error:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            return [Notice(f"{error} No new pair is offered until there is room.")]
        except ReplayError:
            self._rendering.clear()
            raise
        return [Notice(self.warning)] if self.warning and self.warning != warned else []

    def _render(self, shown: Sequence[Recording]) -> list[_Shown]:
        """A chart's axes are its query's, so it is never used again."""

        def clip(recording: Recording) -> Future[Clip]:
            stored = self._queue.database.clip(name) if (name := recording.segment.id) in self._drawn else None
            is_good = stored and not in_clip(stored)
            return finished(Clip(stored)) if stored and is_good else self._renderer.submit_watched(recording, shown)

        return [_Shown(recording, clip(recording)) for recording in shown]

    def _store_rendered(self) -> None:
        """A query is on disk before anyone sees it, so an answer finds its query even after a crash."""
        database = self._queue.database
        while self._rendering and all(each.clip.done() for each in self._rendering[0][1]):
            query, shown = self._rendering[0]
            if self._can_be_judged([each.clip.result() for each in shown]):
                with database.transaction():
                    names = [database.add_segment(each.recording) for each in shown]
                    for name, each in zip(names, shown, strict=True):
                        database.replace_clip(name, each.clip.result().mp4)
                    query = query or database.add_query(*names)
                self._queue.put(query)
                self._drawn.update(names)
                known = self._open | {each.recording.segment.id: each.recording for each in shown}
                self._open = {name: known[name] for one in self._queue.offered() for name in one.clips if name in known}
            self._rendering.popleft()

    def _can_be_judged(self, clips: list[Clip]) -> bool:
        defect = defect_of(*clips)
        self._withheld = self._withheld + 1 if defect else 0
        self._frozen = self._frozen + 1 if all(clip.frozen for clip in clips) else 0
        self.warning = None
        if self._withheld >= _BAD_QUERIES_TO_WARN:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            self.warning = (
                f"The clips have gone {defect}, so no pair is offered until they show something again. "
                "Finish on the labels given, or stop the run, mend the environment's render(), and resume it."
            )
        elif self._frozen >= _BAD_QUERIES_TO_WARN:
            self.warning = "The clips seem frozen: they stand still while the observations change. Check render()."
        return defect is None

    def _repeat(self) -> bool:
        """Offers an earlier query again, in reverse order, if there is one."""
        earlier = self._queue.database.repeatable_queries()
        if earlier:
            query = earlier[self._rng.integers(len(earlier))]
            self._queue.put(self._queue.database.add_query(*reversed(query.clips), repeat_of=query.id))
        return bool(earlier)


def _as_json(view: View) -> list[object]:
    return [view.camera, [*(view.chart or ())]]
