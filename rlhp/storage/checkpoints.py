"""Checkpoints. Each is a folder with one file, so that replacing the file replaces it whole."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rlhp.core.checkpoint import Checkpoint
from rlhp.core.errors import RunError, UsageError
from rlhp.storage.files import pack, unpack, write_atomically
from rlhp.storage.formats import Format, NewerFormatError
from rlhp.storage.migrations import (
    checkpoints_1_to_2,
    checkpoints_2_to_3,
    checkpoints_3_to_4,
    checkpoints_4_to_5,
    checkpoints_5_to_6,
)

FILE_NAME = "checkpoint.npz"
_VALUES = "values.json"


FORMAT = Format[Checkpoint](
    (checkpoints_1_to_2, checkpoints_2_to_3, checkpoints_3_to_4, checkpoints_4_to_5, checkpoints_5_to_6)
)


def read(folder: Path) -> Checkpoint:
    try:
        arrays = unpack((folder / FILE_NAME).read_bytes())
        values = json.loads(arrays.pop(_VALUES).item())
        version = values.pop("format_version")
    except Exception as error:  # a damaged archive raises a dozen different types
        raise UsageError(f"The checkpoint {folder} is damaged or unreadable ({type(error).__name__}).") from error
    return FORMAT.upgraded(Checkpoint(arrays, values), version, folder)


class CheckpointFolder:
    """Numbered checkpoints, with copies of the newest in `last` and the best in `best`."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def _numbered(self) -> list[Path]:
        found = [p for p in self.path.glob("*") if p.name.isdecimal()]
        return sorted(found, key=lambda p: int(p.name))

    def newest(self, warn: Callable[[str], None] = lambda text: None) -> Checkpoint | None:
        """The newest that can be read. Damaged ones are reported and passed over."""
        for folder in [self.path / "last", *reversed(self._numbered()), self.path / "best"]:
            if not (folder / FILE_NAME).exists():
                continue
            try:
                return read(folder)
            except NewerFormatError:
                raise
            except UsageError as error:
                warn(f"{error} Using the one before it.")
        return None

    def progress(self, warn: Callable[[str], None] = lambda text: None) -> dict[str, Any]:
        """The newest checkpoint's counters; empty without one."""
        checkpoint = self.newest(warn)
        return dict(checkpoint.values.get("progress", {})) if checkpoint else {}

    def write(self, number: int, checkpoint: Checkpoint, best: bool, keep: int) -> None:
        if broken := [
            name
            for name, array in checkpoint.arrays.items()
            if array.dtype.kind == "f" and not np.isfinite(array).all()
        ]:
            raise RunError(f"{broken[0]} became NaN or infinite, so it was not saved. Lower the learning rate.")
        values = json.dumps({"format_version": FORMAT.version, **checkpoint.values})
        data = pack({_VALUES: np.array(values), **checkpoint.arrays}, compress=False)
        names = [f"{number:010d}", "last"]
        if best or not (self.path / "best" / FILE_NAME).exists():
            names.append("best")
        for name in names:
            write_atomically(self.path / name / FILE_NAME, data)
        # Higher numbers are left from before a fall back to an earlier checkpoint.
        kept = [p for p in self._numbered() if int(p.name) <= number and (p / FILE_NAME).exists()][-keep:]
        for folder in set(self._numbered()) - set(kept):
            shutil.rmtree(folder, ignore_errors=True)
