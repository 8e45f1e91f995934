"""What a piece of work would take on an idle machine. Choices go by this, so that a busy one changes none."""

import contextlib
import sys
import time
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

_LEAST_LAPS = 4
_WITH_RARE_WAITS = 4  # times the budget, for the waits that `mean` leaves out


class Cost(NamedTuple):
    """In seconds. waited: for anything but a core, such as a device or a server."""

    cpu: float
    waited: float

    @property
    def seconds(self) -> float:
        return self.cpu + self.waited


class Stopwatch:
    """Times this thread. With `all_threads`, it times the process, which must be doing nothing else."""

    def __init__(self, all_threads: bool = False) -> None:
        self._all_threads = all_threads
        self._cpu = time.process_time if all_threads else time.thread_time
        self.laps: list[Cost] = []

    @contextlib.contextmanager
    def lap(self) -> Iterator[None]:
        queued = self._queued()
        sleeps, wall, cpu = _sleeps(), time.perf_counter(), self._cpu()
        yield
        cpu, wall = self._cpu() - cpu, time.perf_counter() - wall
        has_slept = sleeps is None or _sleeps() != sleeps
        self.laps.append(Cost(cpu, max(wall - cpu - (self._queued() - queued), 0.0) if has_slept else 0.0))

    def _queued(self) -> float:
        """The seconds spent so far in the queue for a core. Only Linux tells."""
        threads = Path("/proc/self/task").glob("*") if self._all_threads else [Path("/proc/thread-self")]
        nanoseconds = 0
        for thread in threads:
            with contextlib.suppress(OSError):
                nanoseconds += int((thread / "schedstat").read_bytes().split()[1])
        return nanoseconds / 1e9


def _sleeps() -> int | None:
    """How often this thread has left its core of its own accord. Only Linux tells."""
    if sys.platform != "linux":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw


def typical(laps: Sequence[Cost]) -> Cost:
    """A short wait counts, since a busy machine may lengthen others, as where the server waits for a core."""
    cpu, waited = np.transpose(laps)
    return Cost(float(np.median(cpu)), float(np.quantile(waited, 0.25)))


def mean(laps: Sequence[Cost], unusual: Collection[int] = ()) -> Cost:
    """unusual: the places of laps that did other work too, and so have a typical wait of their own."""
    kinds = [[lap for i, lap in enumerate(laps) if (i in unusual) == is_unusual] for is_unusual in (False, True)]
    waited = sum(len(kind) * typical(kind).waited for kind in kinds if kind)
    return Cost(fmean(lap.cpu for lap in laps), waited / len(laps))


def has_spent(seconds: float, laps: Sequence[Cost], unusual: Collection[int] = ()) -> bool:
    """It looks only when the laps have doubled, so that a slightly different cost seldom stops at another count."""
    if len(laps) < _LEAST_LAPS or len(laps).bit_count() > 1:
        return False
    return len(laps) * mean(laps, unusual).seconds > seconds or np.sum(laps) > _WITH_RARE_WAITS * seconds
