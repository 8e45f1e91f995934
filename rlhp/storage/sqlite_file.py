"""The file beneath `preferences.db`: opening and migrating it, transactions, and its table of state."""

import contextlib
import json
import os
import sqlite3
import threading
import urllib.parse
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any, Self

from rlhp.core.errors import StorageError, UsageError
from rlhp.storage.database_migrations import MIGRATIONS
from rlhp.storage.files import has_locks
from rlhp.storage.formats import Format

FORMAT = Format[sqlite3.Connection](MIGRATIONS)
_MEND = (
    "Put back a copy, or save what is left with: sqlite3 preferences.db .recover | sqlite3 mended.db. Then give "
    "mended.db its name."
)


class NotFoundError(LookupError):
    pass


class ConflictError(Exception):
    pass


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


def count_labels(path: Path) -> int:
    """Those in force, in any format, and with no copy made."""
    try:
        with contextlib.closing(_connect(path)) as sql:
            return int(sql.execute("SELECT count(query) FROM labels WHERE NOT withdrawn").fetchone()[0])
    except sqlite3.Error as error:
        raise _unreadable(path, error) from error


def _unreadable(path: Path | None, error: sqlite3.Error) -> UsageError:
    is_damaged = not isinstance(error, sqlite3.OperationalError) or "no such" in str(error)
    return UsageError(f"Cannot open the labels in {path}: {error}. {_MEND * is_damaged}".strip())


class SqliteFile:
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
            self._rows("SELECT total(withdrawn), (SELECT count(value) FROM state) FROM labels")
        except sqlite3.Error as error:
            raise _unreadable(path, error) from error

    @property
    def is_copy(self) -> bool:
        """Whether it misses what others write to the file."""
        return self._outdated is not None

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
