"""What this machine offers, found afresh at every start."""

import contextlib
import os
import platform
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import psutil

_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # the processes already fill the cores
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
    "SDL_NO_SIGNAL_HANDLERS": "1",  # or a process that has rendered ignores SIGTERM
    "SDL_AUDIODRIVER": "dummy",  # pygame only ever draws into arrays here
    "SDL_VIDEODRIVER": "dummy",
}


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


def hardware() -> str:
    processor = platform.processor() or platform.machine()
    with contextlib.suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            processor = found[1]
    return f"{processor}, {cores()} cores, {memory_bytes() / 2**30:.0f} GiB, {platform.system()}"


def prepare_libraries() -> None:
    """Call before they load. Every child inherits this."""
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)


@contextlib.contextmanager
def libraries_prepared() -> Iterator[None]:
    """For a user's own process, whose later windows must not get pygame's dummy driver."""
    unset = [name for name in (*_ENVIRONMENT, "RLHP_DEBUG") if name not in os.environ]
    prepare_libraries()
    try:
        yield
    finally:
        for name in unset:
            os.environ.pop(name, None)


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
