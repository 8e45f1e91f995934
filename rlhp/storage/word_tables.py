"""The words in `preferences.db`: people's notes and verdicts, and all that was asked of a language model."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from rlhp.core.labels import Source
from rlhp.core.remarks import Note, NoteKind, Verdict
from rlhp.storage.sqlite_file import SqliteFile

_STANDING = "standing_verdict"  # a key of the state: the id of the one that is about the agent as it is


class Usage(NamedTuple):
    requests: int
    tokens: int


class WordTables(SqliteFile):
    def add_note(
        self, text: str, kind: NoteKind, labeller: str, source: Source, clips: Sequence[str], step: int
    ) -> int:
        row = text, kind, labeller, source, " ".join(clips), time.time(), step
        with self.transaction():
            return self._insert("INSERT INTO notes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", *row)

    def notes(self, after: int = 0) -> list[Note]:
        rows = self._rows("SELECT * FROM notes WHERE id > ? ORDER BY id", after)
        return [Note(*row[:5], tuple(row[5].split()), *row[6:]) for row in rows]  # type: ignore[call-arg]

    def wish(self) -> str | None:
        """The latest that was given on the page."""
        rows = self._rows("SELECT text FROM notes WHERE kind = 'wish' ORDER BY id DESC LIMIT 1")
        return str(rows[0][0]) if rows else None

    def add_verdict(self, accepted: bool, labeller: str, source: Source, stage: int | None, step: int) -> int:
        row = accepted, labeller, source, stage, time.time(), step
        with self.transaction():
            self.set_state(
                _STANDING, number := self._insert("INSERT INTO verdicts VALUES (NULL, ?, ?, ?, ?, ?, ?)", *row)
            )
        return number

    def standing_verdict(self) -> Verdict | None:
        """The latest, unless the agent has trained on since."""
        rows = self._rows("SELECT * FROM verdicts WHERE id = ?", self.state(_STANDING))
        return Verdict(rows[0][0], bool(rows[0][1]), *rows[0][2:]) if rows else None

    def outdate_verdict(self) -> None:
        if self.state(_STANDING):
            self.set_state(_STANDING, None)

    def add_request(self, digest: str, request: str) -> int:
        """Before it is sent, so that it counts whatever becomes of it."""
        with self.transaction():
            row = digest, request, time.time()
            return self._insert("INSERT INTO requests (digest, request, created) VALUES (?, ?, ?)", *row)

    def end_request(self, number: int, answer: str | None, problem: str | None, tokens: int) -> None:
        with self.transaction():
            self._rows(
                "UPDATE requests SET answer = ?, problem = ?, tokens = ? WHERE id = ?", answer, problem, tokens, number
            )

    def stored_answer(self, digest: str) -> str | None:
        rows = self._rows("SELECT answer FROM requests WHERE digest = ? AND answer IS NOT NULL", digest)
        return str(rows[0][0]) if rows else None

    def usage(self) -> Usage:
        return Usage(*map(int, self._rows("SELECT count(*), total(tokens) FROM requests")[0]))

    def copy_requests_from(self, other: "WordTables") -> None:
        with self.transaction():
            for _, *row in other._rows("SELECT * FROM requests ORDER BY id"):
                self._insert("INSERT INTO requests VALUES (NULL, ?, ?, ?, ?, ?, ?)", *row)
