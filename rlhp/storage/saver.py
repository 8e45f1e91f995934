"""When and how a component's checkpoints are written."""

import contextlib
import time
from collections.abc import Callable, Mapping
from dataclasses import astuple
from typing import Any

from rlhp.config.run import RunSettings
from rlhp.core.checkpoint import Checkpoint
from rlhp.core.errors import StorageError, UsageError
from rlhp.runtime.logger import Logger
from rlhp.runtime.messages import Event, Message, Notice, Scalar
from rlhp.storage.checkpoints import CheckpointFolder, read


class Saver:
    def __init__(self, folder: CheckpointFolder, run: RunSettings, header: Mapping[str, Any], logger: Logger) -> None:
        """header: the values that every checkpoint has. logger: the one whose unwritten scalars they hold."""
        self._folder = folder
        self._run = run
        self._header = header
        self._logger = logger
        self._last_attempt = time.monotonic()
        self._saved = 0  # the number of the newest on disk
        self._is_outdated = False
        self._best: list[float] = []

    def newest(self) -> Checkpoint | None:
        return self._folder.newest()

    def go_on_from(self, checkpoint: Checkpoint, number: int) -> None:
        self._saved = number
        self._logger.unwritten += [Scalar(*row) for row in checkpoint.values.get("unwritten_logs", [])]
        with contextlib.suppress(UsageError):
            self._best = read(self._folder.path / "best").values.get("rank", [])

    @property
    def overdue(self) -> bool:
        return time.monotonic() - self._last_attempt >= self._run.ckpt_seconds

    def save(self, number: int, state: Callable[[], Checkpoint], rank: list[float]) -> list[Message]:
        """In mid-run, where a disk that refuses costs only a warning. `best` gets the one of the highest rank."""
        try:
            return self._write(number, state, rank)
        except StorageError as error:
            return [Notice(f"{self._refusal(error)} The last good one is kept.")]

    def save_first(self, state: Callable[[], Checkpoint]) -> list[Message]:
        """Number 0, which is otherwise left out as holding nothing."""
        self.outdate()
        return self.save(0, state, [])

    def outdate(self) -> None:
        """The state has changed though its number has not, so that number is to be written again."""
        self._is_outdated = True

    def save_last(self, number: int, state: Callable[[], Checkpoint], rank: list[float], what: str) -> list[Message]:
        """As the run stops, with no chance to try again. `what` names what would be missing."""
        try:
            return self._write(number, state, rank)
        except StorageError as error:
            kept = f"The newest checkpoint there is {self._saved:010d}" if self._saved else "It has no checkpoint"
            raise StorageError(f"{what} was not saved. {self._refusal(error)} {kept}.") from error

    def _refusal(self, error: StorageError) -> str:
        return f"Cannot write a checkpoint in {self._folder.path}: {getattr(error.__cause__, 'strerror', error)}."

    def _write(self, number: int, state: Callable[[], Checkpoint], rank: list[float]) -> list[Message]:
        self._last_attempt = time.monotonic()
        if number == self._saved and not self._is_outdated:
            return []
        checkpoint, logs = state(), [astuple(scalar) for scalar in self._logger.unwritten]
        values = {**self._header, **checkpoint.values, "rank": rank, "unwritten_logs": logs}
        self._folder.write(number, Checkpoint(checkpoint.arrays, values), rank >= self._best, self._run.max_ckpts)
        self._saved, self._best, self._is_outdated = number, max(rank, self._best), False
        return [Event("checkpoint", {"path": f"{self._folder.path.name}/{number:010d}"})]
