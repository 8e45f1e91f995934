"""Atomic writes, JSON files, and pickle-free arrays."""

import contextlib
import errno
import io
import json
import os
import secrets
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rlhp.core.errors import StorageError, UsageError
from rlhp.storage.formats import Format, NewerFormatError

NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_PAUSES_FOR_READERS = (0.05, 0.2, 0.5, 1, 2)
_JSON_FORMAT = Format[dict[str, Any]]()


def write_atomically(path: Path, data: bytes, mode: int = 0o666, shared: bool = False) -> None:
    """After a crash or a refused write, `path` holds either all of `data` or what it held before.

    `shared` says that other processes may be writing the same file. Without it, the next write reuses
    what a crash left behind.
    """
    partial = path.with_name(f".{path.name}{secrets.token_hex(4) * shared}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        _replace(partial, path)
    except OSError as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        raise StorageError(f"Cannot write {path}: {error.strerror}.") from error


def _replace(new: Path, old: Path) -> None:
    """Windows refuses while a reader has the old file open, which is never for long."""
    for pause in _PAUSES_FOR_READERS if sys.platform == "win32" else ():
        with contextlib.suppress(PermissionError):
            new.replace(old)
            return
        time.sleep(pause)
    new.replace(old)


def has_locks(folder: Path) -> bool:
    """Whether its disk has the locks that SQLite uses. Some network disks have none."""
    if sys.platform == "win32":
        return True
    import fcntl

    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in NO_LOCKS
    return True


def empty_folder(path: Path, unless: str | None = None) -> Path:
    """Makes a folder for a command's output. One in use is refused, unless it has the file `unless`."""
    path = path.expanduser().absolute()
    try:
        path.mkdir(parents=True, exist_ok=True)
        if any(path.iterdir()) and not (unless and (path / unless).exists()):
            raise UsageError(f"{path} is not empty, and nothing in it may be lost. Give a new folder.")
    except OSError as error:
        raise UsageError(f"Cannot make the folder {path}: {error.strerror}. Give another.") from None
    return path


def write_json(path: Path, values: Mapping[str, Any], mode: int = 0o666, shared: bool = False) -> None:
    text = json.dumps({"format_version": _JSON_FORMAT.version, **values}, indent=2)
    write_atomically(path, f"{text}\n".encode(), mode, shared)


def read_json(path: Path, form: Format[dict[str, Any]] = _JSON_FORMAT) -> dict[str, Any]:
    try:
        values = dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise UsageError(f"Cannot read {path}: {error}") from error
    return form.upgraded(values, values.get("format_version"), path)


def append_json_lines(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """They begin on a new line, even if a crash or a full disk has cut the last one short."""
    with path.open("a+b") as file:
        file.seek(max(0, file.tell() - 1))
        was_cut_short = file.read(1) not in (b"", b"\n")
        file.write(b"\n" * was_cut_short + json_lines(rows))


def json_lines(rows: Iterable[Mapping[str, Any]]) -> bytes:
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


def write_arrays(path: Path, arrays: Mapping[str, Any], form: Format[Any], compress: bool) -> None:
    write_atomically(path, pack({"format_version": form.version, **arrays}, compress))


@contextlib.contextmanager
def reading_arrays(path: Path, form: Format[Any], mend: str = "") -> Iterator[Mapping[str, np.ndarray]]:
    """Each is read from the disk when it is asked for. Any error in the block is put down to a damaged file."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            yield form.upgraded(arrays, arrays["format_version"].item(), path)
    except NewerFormatError:
        raise
    except Exception as error:  # a damaged archive raises a dozen different types
        raise UsageError(f"{path} is missing or damaged ({type(error).__name__}). {mend}".strip()) from error


def pack(arrays: Mapping[str, Any], compress: bool) -> bytes:
    buffer = io.BytesIO()
    (np.savez_compressed if compress else np.savez)(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack(data: bytes) -> dict[str, np.ndarray]:
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        return dict(archive)
