"""`policy_checkpoints/kept/`: the weights of a few policies from along a run, one of which it may hand over.

`shown/` has those of the stages, in a run where someone may accept one.
"""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rlhp.core.checkpoint import Checkpoint, part, prefixed
from rlhp.core.errors import UsageError
from rlhp.storage.checkpoints import CheckpointFolder, read

Weights = dict[str, np.ndarray]

_MOST = 12


class KeptPolicies:
    """Each is a checkpoint with no optimiser, named by the steps that it had learned from."""

    def __init__(self, checkpoints: CheckpointFolder, header: Mapping[str, Any], name: str = "kept") -> None:
        self._header = header
        self._folder = CheckpointFolder(checkpoints.path / name)
        self.path = self._folder.path
        self._tried = self._steps()

    def _steps(self) -> list[int]:
        return sorted(int(folder.name) for folder in self.path.glob("*") if folder.name.isdecimal())

    def __contains__(self, steps: int) -> bool:
        return steps in self._steps()

    def last(self, until: int) -> int | None:
        """The step of the latest that was to be kept. Any after `until` is left from before a resume."""
        return max((steps for steps in self._tried if steps <= until), default=None)

    def write(self, steps: int, weights: Weights) -> None:
        self._tried = [*(earlier for earlier in self._tried if earlier < steps), steps]
        self._folder.write(steps, Checkpoint(prefixed("model", weights), dict(self._header)), True, _MOST)

    def read(self) -> Iterator[tuple[int, Weights]]:
        """By steps. A damaged one is left out."""
        for steps in self._steps():
            with contextlib.suppress(UsageError):
                yield steps, part("model", read(self.path / f"{steps:010d}").arrays)
