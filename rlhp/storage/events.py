"""`events.jsonl`: what happens in a run, a line as it happens, for other programs to follow."""

import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rlhp.runtime.messages import Event
from rlhp.storage.files import append_json_lines

Listener = Callable[[dict[str, Any]], None]


class EventLog:
    """Only ever appends, through resumes too. A full disk costs events, never the run."""

    def __init__(self, path: Path, listener: Listener | None) -> None:
        self._path = path
        self._listener = listener

    def write(self, event: Event) -> None:
        row = {"event": event.kind, "time": round(time.time(), 3), **event.values}
        with contextlib.suppress(OSError):
            append_json_lines(self._path, [row])
        if self._listener:
            self._listener(row)
