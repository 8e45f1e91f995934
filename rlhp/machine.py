"""What this machine offers, found afresh at every start."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import psutil


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def memory_bytes() -> int:
    """Physical memory, or the container's limit where that is lower."""
    total = int(psutil.virtual_memory().total)
    try:
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):
        return total


def has_display() -> bool:
    if sys.platform.startswith("linux"):
        return bool(os.environ.get("DISPLAY"))
    return "SSH_CONNECTION" not in os.environ


def be_verbose() -> None:
    """Turns on --debug, here and in every child."""
    os.environ["RLHP_DEBUG"] = "1"
    warnings.resetwarnings()


def is_verbose() -> bool:
    return bool(os.environ.get("RLHP_DEBUG"))


@contextlib.contextmanager
def muted_stderr() -> Iterator[None]:
    """Silences what native libraries write to standard error, unless --debug is on."""
    if is_verbose():
        yield
        return
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("w") as sink:
            os.dup2(sink.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
