"""The queries in `preferences.db`, with their segments and clips."""

from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from rlhp.core.labels import Query
from rlhp.core.segments import Past, Recording, Replay, Segment
from rlhp.storage.files import pack, unpack
from rlhp.storage.recordings import pack_replay, pack_segment, stretch_id, unpack_replay, unpack_segment
from rlhp.storage.sqlite_file import NotFoundError, SqliteFile

EXPORTED = "exported_queries"  # a key of the state: the ids of those that export_queries wrote
_CLOSED = "closed_queries"  # another: the ids of those that are never asked again

# group_concat promises no order, so each id follows its position, which is one digit.
_CLIPS = "(SELECT group_concat(position || segment) FROM query_segments WHERE query_segments.query = queries.id)"
_ANSWERED = "(SELECT query FROM labels WHERE NOT withdrawn AND query IS NOT NULL)"
_SELECT_QUERIES = f"SELECT id, {_CLIPS}, repeat_of FROM queries"


def _clips_in(listed: str) -> tuple[str, ...]:
    """From what `_CLIPS` selects."""
    return tuple(entry[1:] for entry in sorted(listed.split(",")))


class QueryTables(SqliteFile):
    def add_segment(self, recording: Recording, clip: bytes | None = None) -> str:
        segment, rewards = recording.segment, recording.true_rewards
        with self.transaction():
            if not self._rows("SELECT 1 FROM segments WHERE id = ?", segment.id):
                self._insert(
                    "INSERT INTO segments VALUES (?, ?, ?, ?, ?)",
                    segment.id,
                    pack_segment(segment),
                    pack({"true_rewards": rewards}, compress=False) if len(rewards) else None,
                    pack_replay(recording.footage),
                    self._add_past(segment),
                )
            if clip is not None:
                self._insert("INSERT OR IGNORE INTO clips VALUES (?, ?)", segment.id, clip)
        return segment.id

    def replace_clip(self, segment_id: str, clip: bytes) -> None:
        """With one of the same steps, in another view."""
        with self.transaction():
            self._insert("INSERT OR REPLACE INTO clips VALUES (?, ?)", segment_id, clip)

    def _add_past(self, segment: Segment) -> str:
        """Stores those of its stretches that are new, and returns the ids of all."""
        names = [stretch_id(stretch) for stretch in segment.stretches_before]
        for name, stretch in zip(names, segment.stretches_before, strict=True):
            if not self._rows("SELECT 1 FROM stretches WHERE id = ?", name):
                self._insert("INSERT INTO stretches VALUES (?, ?)", name, pack_segment(stretch))
        return " ".join(names)

    def _copy_segment(self, other: "QueryTables", segment_id: str) -> None:
        """With its past and its clip."""
        for *row, past in other._rows("SELECT * FROM segments WHERE id = ?", segment_id):
            self._insert("INSERT OR IGNORE INTO segments VALUES (?, ?, ?, ?, ?)", *row, past)
            for name in past.split():
                (stretch,) = other._rows("SELECT * FROM stretches WHERE id = ?", name)
                self._insert("INSERT OR IGNORE INTO stretches VALUES (?, ?)", *stretch)
        if clip := other.clip(segment_id):
            self._insert("INSERT OR IGNORE INTO clips VALUES (?, ?)", segment_id, clip)

    def segment(self, segment_id: str) -> Segment:
        rows = self._rows("SELECT arrays, past FROM segments WHERE id = ?", segment_id)
        if not rows:
            raise NotFoundError(f"There is no segment {segment_id}.")
        stretches = [self._stretch(name) for name in rows[0][1].split()]
        return unpack_segment(rows[0][0], Past(stretches) if stretches else None)

    @cached_property
    def _stretches_in_use(self) -> WeakValueDictionary[str, Segment]:
        return WeakValueDictionary()

    def _stretch(self, name: str) -> Segment:
        if (stretch := self._stretches_in_use.get(name)) is None:
            data = self._rows("SELECT arrays FROM stretches WHERE id = ?", name)[0][0]
            stretch = self._stretches_in_use[name] = unpack_segment(data)
        return stretch

    def replay(self, segment_id: str) -> Replay | None:
        return unpack_replay(self._rows("SELECT replay FROM segments WHERE id = ?", segment_id)[0][0])

    def recording(self, segment_id: str) -> Recording:
        """To make a clip from. It has no true rewards."""
        return Recording(self.segment(segment_id), np.zeros(0), self.replay(segment_id))

    def clip(self, segment_id: str) -> bytes | None:
        rows = self._rows("SELECT mp4 FROM clips WHERE segment = ?", segment_id)
        return bytes(rows[0][0]) if rows else None

    def true_rewards(self) -> dict[str, np.ndarray]:
        """Of each segment that has them. No learner may call this, unless the user gave --task_reward_weight."""
        rows = self._rows("SELECT id, true_rewards FROM segments WHERE true_rewards IS NOT NULL")
        return {name: unpack(data)["true_rewards"] for name, data in rows}

    def add_query(self, *clips: str, repeat_of: int | None = None) -> Query:
        with self.transaction():
            query_id = self._insert("INSERT INTO queries VALUES (NULL, ?, ?, ?)", *clips[:2], repeat_of)
            for position, segment_id in enumerate(clips):
                self._insert("INSERT INTO query_segments VALUES (?, ?, ?)", query_id, position, segment_id)
        return Query(query_id, clips, repeat_of)

    def _queries(self, condition: str, *values: Any) -> list[Query]:
        rows = self._rows(f"{_SELECT_QUERIES} WHERE {condition} ORDER BY id", *values)
        return [Query(query_id, _clips_in(clips), repeat_of) for query_id, clips, repeat_of in rows]

    def query(self, query_id: int) -> Query:
        if not (found := self._queries("id = ?", query_id)):
            raise NotFoundError(f"There is no query {query_id}.")
        return found[0]

    def _queries_with(self, a: str, b: str) -> list[Query]:
        return self._queries(
            """id IN (SELECT query FROM query_segments AS a JOIN query_segments AS b USING (query)
                      WHERE a.segment = ? AND b.segment = ? AND a.position != b.position)""",
            a,
            b,
        )

    def find_query(self, *clips: str) -> Query | None:
        """The first with these clips in this order, or failing that, in any."""
        alike = [query for query in self._queries_with(*clips[:2]) if sorted(query.clips) == sorted(clips)]
        return min(alike, key=lambda query: query.clips != clips, default=None)

    def was_asked(self, a: str, b: str) -> bool:
        """Whether any query has both, wherever among its clips."""
        return bool(self._queries_with(a, b))

    def _queries_with_clips(self, condition: str) -> list[Query]:
        lacking = "SELECT query FROM query_segments WHERE segment NOT IN (SELECT segment FROM clips)"
        return self._queries(f"id NOT IN ({lacking}) AND {condition}")

    def open_queries(self) -> list[Query]:
        """Those that a person could be shown, that have no label in force, and that were not sent elsewhere."""
        left_out = {*(self.state(EXPORTED) or ()), *(self.state(_CLOSED) or ())}
        unanswered = self._queries_with_clips(f"id NOT IN {_ANSWERED}")
        return [query for query in unanswered if query.id not in left_out]

    def close_withdrawn_queries(self) -> None:
        """Those whose labels are all withdrawn are not open any more. So each label can still be restored."""
        rows = self._rows("SELECT query FROM labels WHERE query IS NOT NULL GROUP BY query HAVING min(withdrawn)")
        self.set_state(_CLOSED, [query for (query,) in rows])

    def repeatable_queries(self) -> list[Query]:
        """Those that were seen and answered, and neither repeat another nor were repeated."""
        return self._queries_with_clips(
            f"""id IN {_ANSWERED} AND repeat_of IS NULL
               AND id NOT IN (SELECT repeat_of FROM queries WHERE repeat_of IS NOT NULL)"""
        )
