"""An off-policy learner's experience on disk. Each checkpoint appends a file with the steps since the one before."""

import contextlib
import re
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rlhp.core.errors import UsageError
from rlhp.core.transitions import Transitions
from rlhp.storage.files import reading_arrays, write_arrays
from rlhp.storage.formats import Format, NewerFormatError

FORMAT = Format[Any]()


class ExperienceFolder:
    """A file's name has the run's steps before and after it. About the latest `capacity` steps are kept.

    entries: how many of `info` the run records. Steps that have fewer cannot be paid, and are not read.
    """

    def __init__(self, path: Path, capacity: int, entries: int = 0) -> None:
        self.path = path
        self._capacity, self._entries = capacity, entries
        self._unsaved: deque[Transitions] = deque()

    def add(self, transitions: Transitions) -> None:
        self._unsaved.append(transitions)
        while len(self._unsaved) * transitions.terminated.size > self._capacity:
            self._unsaved.popleft()

    def save(self, steps: int) -> None:
        """steps: the run's, after all that was added. What the disk refuses goes into the next file."""
        if not self._unsaved:
            return
        newest = self._unsaved[-1]
        arrays = {
            name: np.concatenate([getattr(rollout, name) for rollout in self._unsaved]) for name in newest.by_step()
        }
        first = steps - arrays["terminated"].size
        for end, path in self._files():
            if not steps - self._capacity < end <= first:  # too old, or left from before a fall back
                with contextlib.suppress(OSError):
                    path.unlink()
        arrays["following"] = newest.following
        write_arrays(self.path / f"{first:010d}-{steps:010d}.npz", arrays, FORMAT, compress=False)
        self._unsaved.clear()

    def read(self, steps: int, warn: Callable[[str], None]) -> Iterator[Transitions]:
        """Those up to this step, oldest first."""
        for end, path in self._files():
            if end > steps:
                return
            try:
                with reading_arrays(path, FORMAT, "The policy goes on without its steps.") as arrays:
                    fields: dict[str, Any] = {name: arrays[name] for name in arrays if name != "format_version"}
                    transitions = Transitions(**fields)
            except NewerFormatError:
                raise
            except UsageError as error:
                warn(str(error))
            else:
                if self._entries == (0 if transitions.info is None else transitions.info.shape[2]):
                    yield transitions

    @property
    def unsaved(self) -> list[Transitions]:
        return list(self._unsaved)

    def _files(self) -> list[tuple[int, Path]]:
        names = ((re.fullmatch(r"\d+-(\d+)", path.stem), path) for path in self.path.glob("*.npz"))
        return sorted((int(name[1]), path) for name, path in names if name)
