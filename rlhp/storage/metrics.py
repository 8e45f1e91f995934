"""`metrics.jsonl` and `tensorboard/`: the same scalars twice. The first is the record."""

import contextlib
import json
import mmap
import os
import shutil
import socket
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from rlhp.runtime.messages import Scalar
from rlhp.storage.files import append_json_lines, json_lines, write_atomically

Row = dict[str, Any]


def _parse(lines: Iterable[bytes]) -> Iterator[Row]:
    for line in lines:
        try:
            row = json.loads(line)
        except ValueError:  # a line cut short by a crash or a full disk
            continue
        if isinstance(row, dict) and row.keys() >= {"name", "step", "value", "time"}:
            yield row


def last_step(path: Path, prefix: str) -> int:
    """Of the names with this prefix. It reads from the end, as far back as it must."""
    if not path.exists() or not path.stat().st_size:
        return 0
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        start = text.rfind(f'{{"name": "{prefix}'.encode(), 0, max(0, text.rfind(b"\n")))
        return next((row["step"] for row in _parse([text[start : text.find(b"\n", start)]] * (start >= 0))), 0)


class Curves:
    """Reads `metrics.jsonl`, also while it grows, into (step, value) points by name."""

    def __init__(self, path: Path, names: Iterable[str]) -> None:
        self._path = path
        self._offset = self._file = 0
        self._points: dict[str, list[tuple[int, float]]] = {name: [] for name in names}

    def read(self) -> dict[str, list[tuple[int, float]]]:
        if self._path.exists():
            with self._path.open("rb") as file:
                if (number := os.fstat(file.fileno()).st_ino) != self._file:  # a resumed run writes it anew
                    self._file, self._offset, self._points = number, 0, {name: [] for name in self._points}
                file.seek(self._offset)
                whole_lines = file.read().rpartition(b"\n")[0]
            self._offset += len(whole_lines)
            for row in _parse(whole_lines.splitlines()):
                if row["name"] in self._points:
                    self._points[row["name"]].append((row["step"], row["value"]))
        return self._points


class MetricsWriter:
    """The only writer. Failing to log is worth a warning, never the run."""

    def __init__(self, path: Path, events: Path, resume_at: Mapping[str, int], warn: Callable[[str], None]) -> None:
        """Rows under a prefix in `resume_at` that lie past its step are dropped: those steps will be redone."""
        self._path = path
        self._warn = warn
        rows = list(_parse(path.read_bytes().splitlines())) if path.exists() else []
        rows = [row for row in rows if row["step"] <= resume_at.get(row["name"].split("/")[0], row["step"])]
        self._last_steps = {row["name"]: row["step"] for row in rows}
        write_atomically(path, json_lines(rows))
        shutil.rmtree(events, ignore_errors=True)
        self._events = _EventFile(events)
        self._events.write(rows)

    def write(self, scalars: Iterable[Scalar]) -> None:
        """Passes over those that are written already, which a resumed component cannot know."""
        now, rows = round(time.time(), 3), []
        for scalar in scalars:
            if scalar.step > self._last_steps.get(scalar.name, -1):
                self._last_steps[scalar.name] = scalar.step
                rows.append({"name": scalar.name, "step": scalar.step, "value": scalar.value, "time": now})
        try:
            append_json_lines(self._path, rows)
            self._events.write(rows)
        except OSError as error:
            self._warn(f"Cannot write metrics in {self._path.parent}: {error.strerror}. Training goes on.")

    def close(self) -> None:
        self._events.close()


class _EventFile:
    """TensorBoard's records without its own writer, which loads TensorFlow and blocks for ever on a full disk."""

    def __init__(self, folder: Path) -> None:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        folder.mkdir(exist_ok=True)
        self._writer = RecordWriter(
            (folder / f"events.out.tfevents.{time.time():.0f}.{socket.gethostname()}").open("wb")
        )
        self._writer.write(Event(wall_time=time.time(), file_version="brain.Event:2").SerializeToString())

    def write(self, rows: Iterable[Row]) -> None:
        from tensorboard.compat.proto.event_pb2 import Event

        for row in rows:
            event = Event(wall_time=row["time"], step=row["step"])
            event.summary.value.add(tag=row["name"], simple_value=row["value"])
            self._writer.write(event.SerializeToString())
        self._writer.flush()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._writer.close()
