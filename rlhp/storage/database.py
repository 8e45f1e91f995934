"""`preferences.db`: every query and label, with their segments. A change is on disk when its call returns."""

import contextlib
import json
import os
import sqlite3
import threading
import time
import urllib.parse
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any, Self

import numpy as np

from rlhp.core.errors import StorageError, UsageError
from rlhp.core.labels import Answer, BestWorst, Counts, Label, Preference, Query, Source, checked
from rlhp.core.segments import Recording, Replay, Segment
from rlhp.storage.database_migrations import database_1_to_2
from rlhp.storage.files import has_locks, pack, unpack
from rlhp.storage.formats import Format
from rlhp.storage.recordings import pack_replay, pack_segment, unpack_replay, unpack_segment

FORMAT = Format[sqlite3.Connection]((database_1_to_2,))
EXPORTED = "exported_queries"  # a key of the state: the ids of those that export_queries wrote


class NotFoundError(LookupError):
    pass


class ConflictError(Exception):
    pass


# group_concat promises no order, so each id follows its position, which is one digit.
_CLIPS = "(SELECT group_concat(position || segment) FROM query_segments WHERE query_segments.query = queries.id)"
_SELECT_QUERIES = f"SELECT id, {_CLIPS}, repeat_of FROM queries"
_SELECT_LABELS = f"""
    SELECT {_CLIPS}, choice, best, worst, labels.id, query, repeat_of, labeller, source, created,
           seconds, policy_step, loaded, first_prediction, latest_prediction
    FROM labels JOIN queries ON queries.id = query"""
_DISPUTE = """abs(latest_prediction - CASE choice
    WHEN 'left' THEN 1 WHEN 'right' THEN 0 WHEN 'equal' THEN 0.5 WHEN 'best_worst' THEN best < worst END)"""
_ORDERS = {"oldest": "labels.id", "newest": "labels.id DESC", "disputed": f"{_DISPUTE} DESC, labels.id DESC"}


def _clips(listed: str) -> tuple[str, ...]:
    return tuple(entry[1:] for entry in sorted(listed.split(",")))


def _columns(answer: Answer) -> tuple[str, int | None, int | None]:
    """choice, best and worst."""
    return ("best_worst", answer.best, answer.worst) if isinstance(answer, BestWorst) else (answer, None, None)


def _answer(choice: Any, best: int, worst: int) -> Answer:
    answer: Answer = BestWorst(best, worst) if choice == "best_worst" else choice
    return answer


def uri(path: PurePath, create: bool, locks: bool) -> str:
    """On a disk with no locks, a folder beside the file stands for one. SQLite wants a UNC path's host in the path."""
    name = urllib.parse.quote(os.fsencode(path.as_posix()), safe="/:")
    options = f"mode={'rwc' if create else 'rw'}{'' if locks else '&vfs=unix-dotfile'}"
    return f"file://{'' if name.startswith('/') else '/'}{name}?{options}"


def _connect(path: Path | None, create: bool = False) -> sqlite3.Connection:
    name = uri(path.absolute(), create, has_locks(path.parent)) if path else ""
    sql = sqlite3.connect(name, uri=True, timeout=30, isolation_level=None, check_same_thread=False)
    # The default rollback journal works on network disks, where WAL does not. EXTRA also
    # syncs the journal's removal, without which a power cut could undo a commit.
    sql.executescript("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON")
    return sql


def _version(sql: sqlite3.Connection) -> Any:
    return sql.execute("PRAGMA user_version").fetchone()[0]


def _migrated(sql: sqlite3.Connection, path: Path) -> sqlite3.Connection:
    """In place, and all or nothing."""
    try:
        sql.execute("BEGIN IMMEDIATE")
        FORMAT.upgraded(sql, _version(sql), path)
        sql.execute(f"PRAGMA user_version = {FORMAT.version}")
        sql.execute("COMMIT")
    except BaseException:
        sql.close()
        raise
    return sql


class Database:
    """Safe to share between threads. One process writes; any may read.

    A file of an earlier format is read through a migrated scratch copy. The first write migrates the file itself.

    lock: held during each call and transaction. Whatever mirrors the database in memory shares it.
    """

    def __init__(self, path: Path | None, create: bool = False) -> None:
        """Without a path, it is a scratch database that vanishes when closed."""
        self.path = path
        self.lock = threading.RLock()
        try:
            self._sql = _connect(path, create)
            if create:
                schema = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
                self._sql.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT.version}; COMMIT")
            self._outdated = path if FORMAT.is_outdated(_version(self._sql), path or Path()) else None
            if self._outdated:
                with contextlib.closing(self._sql) as file:
                    file.backup(copy := _connect(None))
                self._sql = _migrated(copy, self._outdated)
            self.counts()
        except sqlite3.Error as error:
            raise UsageError(f"Cannot open the labels in {path}: {error}.") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self.lock:
            self._sql.close()

    def _rows(self, statement: str, *values: Any) -> list[Any]:
        with self.lock:
            return self._sql.execute(statement, values).fetchall()

    def _insert(self, statement: str, *values: Any) -> int:
        return int(self._sql.execute(statement, values).lastrowid or 0)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """All that is written inside is stored, or none. Nested ones join the outermost."""
        with self.lock:
            if self._sql.in_transaction:
                yield
                return
            try:
                if self._outdated:
                    file = _migrated(_connect(self._outdated), self._outdated)
                    self._sql.close()
                    self._sql, self._outdated = file, None
                self._sql.execute("BEGIN IMMEDIATE")
                yield
                self._sql.execute("COMMIT")
            except sqlite3.OperationalError as error:
                raise StorageError(f"Cannot write to {self.path}: {error}.") from error
            finally:
                if self._sql.in_transaction:
                    with contextlib.suppress(sqlite3.Error):
                        self._sql.rollback()

    def state(self, key: str) -> Any:
        rows = self._rows("SELECT value FROM state WHERE key = ?", key)
        return json.loads(rows[0][0]) if rows else None

    def set_state(self, key: str, value: Any) -> None:
        with self.transaction():
            self._insert("REPLACE INTO state VALUES (?, ?)", key, json.dumps(value))

    def _raise_revision(self) -> None:
        self.set_state("revision", self.state("revision") + 1)

    def counts(self) -> Counts:
        row = self._rows(
            """SELECT (SELECT value FROM state WHERE key = 'revision'), count(*), total(NOT loaded),
                      total(choice != 'skip') FROM labels WHERE NOT withdrawn"""
        )[0]
        return Counts(*map(int, row))

    # Segments and clips

    def add_segment(self, recording: Recording, clip: bytes | None = None) -> str:
        segment, rewards = recording.segment, recording.true_rewards
        with self.transaction():
            if not self._rows("SELECT 1 FROM segments WHERE id = ?", segment.id):
                self._insert(
                    "INSERT INTO segments VALUES (?, ?, ?, ?)",
                    segment.id,
                    pack_segment(segment),
                    pack({"true_rewards": rewards}, compress=False) if len(rewards) else None,
                    pack_replay(recording.footage),
                )
            if clip is not None:
                self._insert("INSERT OR IGNORE INTO clips VALUES (?, ?)", segment.id, clip)
        return segment.id

    def segment(self, segment_id: str) -> Segment:
        rows = self._rows("SELECT arrays FROM segments WHERE id = ?", segment_id)
        if not rows:
            raise NotFoundError(f"There is no segment {segment_id}.")
        return unpack_segment(rows[0][0])

    def replay(self, segment_id: str) -> Replay | None:
        return unpack_replay(self._rows("SELECT replay FROM segments WHERE id = ?", segment_id)[0][0])

    def clip(self, segment_id: str) -> bytes | None:
        rows = self._rows("SELECT mp4 FROM clips WHERE segment = ?", segment_id)
        return bytes(rows[0][0]) if rows else None

    # Queries

    def add_query(self, *clips: str, repeat_of: int | None = None) -> Query:
        with self.transaction():
            query_id = self._insert("INSERT INTO queries VALUES (NULL, ?, ?, ?)", *clips[:2], repeat_of)
            for position, segment_id in enumerate(clips):
                self._insert("INSERT INTO query_segments VALUES (?, ?, ?)", query_id, position, segment_id)
        return Query(query_id, clips, repeat_of)

    def _queries(self, condition: str, *values: Any) -> list[Query]:
        rows = self._rows(f"{_SELECT_QUERIES} WHERE {condition} ORDER BY id", *values)
        return [Query(query_id, _clips(clips), repeat_of) for query_id, clips, repeat_of in rows]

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
        exported = set(self.state(EXPORTED) or ())
        unanswered = self._queries_with_clips("id NOT IN (SELECT query FROM labels WHERE NOT withdrawn)")
        return [query for query in unanswered if query.id not in exported]

    def repeatable_queries(self) -> list[Query]:
        """Those that were seen and answered, and neither repeat another nor were repeated."""
        return self._queries_with_clips(
            """id IN (SELECT query FROM labels WHERE NOT withdrawn) AND repeat_of IS NULL
               AND id NOT IN (SELECT repeat_of FROM queries WHERE repeat_of IS NOT NULL)"""
        )

    # Labels

    def add_label(
        self,
        query_id: int,
        answer: Answer,
        labeller: str,
        source: Source,
        step: int,
        seconds: float | None = None,
        loaded: bool = False,
    ) -> tuple[int, bool]:
        """The label's id, and whether it is new. The same answer again is not stored again."""
        with self.transaction():
            answer = checked(answer, len(self.query(query_id).clips))
            for given in self._labels("AND query = ? AND labeller = ?", query_id, labeller):
                if given.answer != answer:
                    raise ConflictError(f"Query {query_id} already has the answer '{given.answer}' from this labeller.")
                return given.id, False
            self._raise_revision()
            return self._insert(
                """INSERT INTO labels (query, choice, best, worst, labeller, source, created, seconds, policy_step,
                   loaded) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
                *(query_id, *_columns(answer), labeller, source, time.time(), seconds, step, loaded),
            ), True

    def correct(self, label_id: int, answer: Answer) -> Label:
        """The predictions go if the headline pair becomes another, since they were of the old one."""
        with self.transaction():
            old = self.label(label_id)
            new = Preference(old.clips, checked(answer, len(old.clips)))
            if new.answer != old.answer:
                update = "UPDATE labels SET {} WHERE id = ?".format
                self._rows(update("choice = ?, best = ?, worst = ?"), *_columns(new.answer), label_id)
                if (new.left, new.right) != (old.left, old.right):
                    self._rows(update("first_prediction = NULL, latest_prediction = NULL"), label_id)
                self._raise_revision()
            return self.label(label_id)

    def withdraw(self, label_id: int) -> Label:
        """The row stays, out of force, so that its id is never used again."""
        with self.transaction():
            label = self.label(label_id)
            self._rows("UPDATE labels SET withdrawn = 1 WHERE id = ?", label_id)
            self._raise_revision()
        return label

    def _labels(self, clauses: str, *values: Any, withdrawn: bool = False) -> list[Label]:
        rows = self._rows(f"{_SELECT_LABELS} WHERE {'' if withdrawn else 'NOT'} withdrawn {clauses}", *values)
        return [Label(_clips(clips), _answer(choice, best, worst), *rest) for clips, choice, best, worst, *rest in rows]

    def label(self, label_id: int) -> Label:
        if not (found := self._labels("AND labels.id = ?", label_id)):
            raise NotFoundError(f"There is no label {label_id}, or it was withdrawn.")
        return found[0]

    def labels(self, order: str = "oldest", offset: int = 0, limit: int = -1) -> list[Label]:
        """Those in force."""
        return self._labels(f"ORDER BY {_ORDERS[order]} LIMIT ? OFFSET ?", limit, offset)

    def withdrawn_labels(self) -> list[Label]:
        return self._labels("", withdrawn=True)

    def true_rewards(self) -> dict[str, np.ndarray]:
        """Of each segment that has them. No learner may call this, unless the user gave --task_reward_weight."""
        rows = self._rows("SELECT id, true_rewards FROM segments WHERE true_rewards IS NOT NULL")
        return {name: unpack(data)["true_rewards"] for name, data in rows}

    def training_labels(self, limit: int) -> tuple[int, Sequence[Label]]:
        """The revision, and the latest labels that are not skips, oldest first."""
        revision = int(self.state("revision"))  # read first: the labels may then be newer, never older
        return revision, self._labels("AND choice != 'skip' ORDER BY labels.id DESC LIMIT ?", limit)[::-1]

    def add_predictions(self, first: Mapping[int, float], latest: Mapping[int, float]) -> None:
        with self.transaction():
            self._sql.executemany(
                "UPDATE labels SET first_prediction = ? WHERE id = ? AND first_prediction IS NULL",
                [(p, label_id) for label_id, p in first.items()],
            )
            self._sql.executemany(
                "UPDATE labels SET latest_prediction = ? WHERE id = ?",
                [(p, label_id) for label_id, p in {**first, **latest}.items()],
            )

    def copy_labels_from(self, other: "Database") -> None:
        """Copies the labels in force, marked as loaded, with their queries, segments and clips.

        One that is here already, as when two runs loaded it from a third, is left out.
        """
        here = {(label.clips, label.labeller, label.answer) for label in self.labels()}
        copies: dict[int | None, int] = {}
        with self.transaction():
            for label in other.labels():
                if (label.clips, label.labeller, label.answer) in here:
                    continue
                for segment_id in label.clips:
                    for row in other._rows("SELECT * FROM segments WHERE id = ?", segment_id):
                        self._insert("INSERT OR IGNORE INTO segments VALUES (?, ?, ?, ?)", *row)
                    if clip := other.clip(segment_id):
                        self._insert("INSERT OR IGNORE INTO clips VALUES (?, ?)", segment_id, clip)
                if label.query not in copies:
                    copies[label.query] = self.add_query(*label.clips, repeat_of=copies.get(label.repeat_of)).id
                label_id, _ = self.add_label(
                    copies[label.query],
                    label.answer,
                    label.labeller,
                    label.source,
                    label.policy_step,
                    label.seconds,
                )
                self._rows("UPDATE labels SET loaded = 1, created = ? WHERE id = ?", label.created, label_id)
