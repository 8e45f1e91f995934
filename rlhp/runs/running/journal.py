"""What the supervisor writes into the run folder as the run goes: scalars, events and the time spent."""

import contextlib
import time
from collections.abc import Callable, Iterable, Mapping
from itertools import groupby

from rlhp.core.errors import StorageError
from rlhp.runtime.messages import Event, Scalar
from rlhp.storage.events import EventLog
from rlhp.storage.metrics import MetricsWriter
from rlhp.storage.run_folder import RunFolder

_RECORD_EVERY_SECONDS = 10


def resume_steps(folder: RunFolder, warn: Callable[[str], None]) -> dict[str, int]:
    """Where each prefix's logs will go on from."""
    steps = {
        "policy": folder.policy_checkpoints.progress(warn).get("steps", 0),
        "reward": folder.reward_checkpoints.progress(warn).get("batches", 0),
    }
    if folder.database.exists():
        with folder.open_database() as database:
            steps["labels"] = database.counts().revision
    return steps


class RunJournal:
    def __init__(
        self,
        folder: RunFolder,
        events: EventLog,
        resume_at: Mapping[str, int],
        started: float,
        warn: Callable[[str], None],
    ) -> None:
        """`started` is when the command began, on the monotonic clock."""
        self._folder = folder
        self._events = events
        self._origin: float = started - folder.record()["seconds"]
        self._recorded_at = started
        self._step = resume_at["policy"]
        self._metrics = MetricsWriter(folder.metrics, folder.tensorboard, resume_at, warn)

    @property
    def seconds(self) -> float:
        """Over all resumes."""
        return time.monotonic() - self._origin

    def log(self, scalars: Iterable[Scalar]) -> None:
        """Their events have the policy's latest step, so that all can share one axis."""
        scalars = list(scalars)
        self._metrics.write(scalars)
        for _, group in groupby(scalars, lambda scalar: (scalar.name.partition("/")[0], scalar.step)):
            batch = list(group)
            if batch[0].name.startswith("policy/"):
                self._step = max(self._step, batch[0].step)
            self._events.write(Event("metrics", {"step": self._step, "values": {s.name: s.value for s in batch}}))

    def note(self, event: Event) -> None:
        self._events.write(event)

    def tick(self) -> None:
        if time.monotonic() - self._recorded_at > _RECORD_EVERY_SECONDS:
            self._record_time()

    def _record_time(self) -> None:
        self._recorded_at = time.monotonic()
        with contextlib.suppress(StorageError):
            self._folder.update_record(seconds=round(self.seconds, 2))

    def close(self) -> None:
        self._record_time()
        self._metrics.close()
