"""A stopped lockstep run's working state on disk: JSON for its structure, and one array of bytes for its arrays."""

import contextlib
import dataclasses
import json
import sys
import zlib
from collections import deque
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from rlhp.core.errors import StorageError, UsageError
from rlhp.core.segments import Past, Segment
from rlhp.storage.files import reading_arrays, write_arrays
from rlhp.storage.formats import Format

FORMAT = Format[Any]()

_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}


class WorkingStateFile:
    """It is of use only to the very run that wrote it, as that stood."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def write(self, state: Any, standing: Any) -> None:
        """standing: what must be the same when it is taken, as JSON holds it."""
        blob = bytearray()
        text = json.dumps({"standing": standing, "state": _encoded(state, blob, {})}).encode()
        arrays = {"structure": np.frombuffer(zlib.compress(text, 1), np.uint8), "blob": np.frombuffer(blob, np.uint8)}
        write_arrays(self.path, arrays, FORMAT, compress=False)

    def take(self, standing: Any) -> Any:
        """Removes the file. None if it is of another standing. Raises `StorageError` if it is damaged."""
        try:
            with reading_arrays(self.path, FORMAT) as arrays:
                stored = json.loads(zlib.decompress(arrays["structure"].tobytes()))
                return _decoded(stored["state"], arrays["blob"], []) if stored["standing"] == standing else None
        except UsageError as error:
            raise StorageError(str(error)) from error
        finally:
            with contextlib.suppress(OSError):
                self.path.unlink()


def _encoded(value: Any, blob: bytearray, segments: dict[Segment, int]) -> Any:
    """Whatever JSON lacks becomes a list that begins with its kind. segments: those so far, each written once."""

    def each(items: Any) -> list[Any]:
        return [_encoded(item, blob, segments) for item in items]

    if isinstance(value, bytes):
        blob += value
        return ["bytes", len(blob) - len(value), len(blob)]
    if isinstance(value, np.ndarray | np.generic):
        kind = "array" if isinstance(value, np.ndarray) else "scalar"
        return [kind, value.dtype.str, value.shape, *each([zlib.compress(value.tobytes(), 1)])]
    if isinstance(value, Past):
        return ["past", *each(value.stretches)]
    if isinstance(value, Segment):
        if value in segments:
            return ["again", segments[value]]
        items = each(getattr(value, field.name) for field in dataclasses.fields(value))
        segments[value] = len(segments)
        return ["segment", *items]
    if dataclasses.is_dataclass(value):
        return ["record", *_name_of(value), *each(getattr(value, field.name) for field in dataclasses.fields(value))]
    if isinstance(value, Enum):
        return ["record", *_name_of(value), value.value] if _is_ours(type(value)) else each([value.value])[0]
    if isinstance(value, tuple) and _is_ours(type(value)):
        return ["record", *_name_of(value), *each(value)]
    if isinstance(value, dict):
        return ["dict", *each(value.items())]
    if isinstance(value, deque):
        return ["deque", value.maxlen, *each(value)]
    for name, kind in _COLLECTIONS.items():
        if isinstance(value, kind):
            return [name, *each(value)]
    return value


def _name_of(value: Any) -> tuple[str, str]:
    return type(value).__module__, type(value).__name__


def _is_ours(kind: Any) -> bool:
    """Whether it is one of rlhp's own kinds of plain data. A file can name no other."""
    is_plain = dataclasses.is_dataclass(kind) or issubclass(kind, Enum | tuple)
    return bool(is_plain and kind.__module__.startswith("rlhp."))


def _decoded(value: Any, blob: np.ndarray, segments: list[Segment]) -> Any:
    if not isinstance(value, list):
        return value
    kind, *rest = value
    if kind == "bytes":
        return blob[rest[0] : rest[1]].tobytes()
    if kind in ("array", "scalar"):
        array = np.frombuffer(zlib.decompress(_decoded(rest[2], blob, segments)), rest[0]).reshape(rest[1]).copy()
        return array if kind == "array" else array[()]
    items = [_decoded(item, blob, segments) for item in rest]
    if kind == "segment":
        segments.append(Segment(*items).deflated())
        return segments[-1]
    if kind == "again":
        return segments[items[0]]
    if kind == "past":
        return Past(items)
    if kind == "record":
        if not _is_ours(record := getattr(sys.modules[items[0]], items[1])):
            raise TypeError(record)
        return record(*items[2:])
    if kind == "deque":
        return deque(items[1:], items[0])
    return dict(items) if kind == "dict" else _COLLECTIONS[kind](items)
