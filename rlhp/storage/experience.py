"""An off-policy learner's experience on disk. Each checkpoint appends a file with the steps since the one before."""

import contextlib
import re
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rlhp.core.transitions import Transitions
from rlhp.storage.files import pack, unpack, write_atomically
from rlhp.storage.formats import Format, NewerFormatError

FORMAT = Format[dict[str, Any]]()


class ExperienceFolder:
    """A file's name has the run's steps before and after it. About the latest `capacity` steps are kept."""

    def __init__(self, path: Path, capacity: int) -> None:
        self.path = path
        self._capacity = capacity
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
        arrays |= {"following": newest.following, "format_version": np.array(FORMAT.version)}
        write_atomically(self.path / f"{first:010d}-{steps:010d}.npz", pack(arrays, compress=False))
        self._unsaved.clear()

    def read(self, steps: int, warn: Callable[[str], None]) -> Iterator[Transitions]:
        """Those up to this step, oldest first."""
        for end, path in self._files():
            if end > steps:
                return
            try:
                arrays: dict[str, Any] = unpack(path.read_bytes())
                version = arrays.pop("format_version").item()
                transitions = Transitions(**FORMAT.upgraded(arrays, version, path))
            except NewerFormatError:
                raise
            except Exception as error:  # a damaged archive raises a dozen different types
                warn(f"{path} is damaged or unreadable ({type(error).__name__}). The policy goes on without its steps.")
            else:
                yield transitions

    def _files(self) -> list[tuple[int, Path]]:
        names = ((re.fullmatch(r"\d+-(\d+)", path.stem), path) for path in self.path.glob("*.npz"))
        return sorted((int(name[1]), path) for name, path in names if name)
