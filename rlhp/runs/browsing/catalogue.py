"""The runs in a folder, and the state of each, from its smallest files."""

import functools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlhp.core.errors import UsageError, describe
from rlhp.storage import settings_file
from rlhp.storage.files import read_json
from rlhp.storage.metrics import last_step
from rlhp.storage.run_folder import RunFolder
from rlhp.storage.sqlite_file import count_labels
from rlhp.web.api import readable

_MOST_DEPTH = 6
_REMEMBERED_RUNS = 10_000
_SIGNS_OF_A_RUN = {"run.json", ".creating", "preferences.db"}
_KILLED = "It was killed before it could save. Every label is kept, and it resumes from its last checkpoint."


@dataclass(frozen=True)
class Entry:
    """status: `running`, a summary's, or `damaged`. error: why it failed, or cannot be read."""

    name: str
    env: str | None = None
    status: str = "damaged"
    steps: int = 0
    labels: int = 0
    mode: str | None = None
    true_return: float | None = None
    error: str | None = None
    updated: float = 0.0


def find_runs(root: Path) -> dict[str, RunFolder]:
    """By name, which is the path from `root`, or its own if it is a run itself. No link is followed."""
    return {readable("/".join(path.relative_to(root).parts) or root.name): RunFolder(path) for path in _runs_in(root)}


def _runs_in(folder: Path, depth: int = 0) -> Iterator[Path]:
    try:
        entries = list(os.scandir(folder))
    except OSError:
        return
    if _SIGNS_OF_A_RUN & {entry.name for entry in entries}:
        yield folder
    elif depth < _MOST_DEPTH:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False) and not entry.name.startswith("."):
                yield from _runs_in(Path(entry.path), depth + 1)


def check_inside(folder: RunFolder, root: Path, deep: bool = True) -> None:
    """Refuses a run with a link that leads out of `root`, which is resolved."""
    for inner, folders, files in os.walk(folder.path):
        for path in (Path(inner, name) for name in (*folders, *files)):
            if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(root):
                raise UsageError(f"Its {path.name} is a link to somewhere outside {root}.")
        if not deep:
            return


def summary_of(folder: RunFolder) -> dict[str, Any]:
    """While a run is going, or after it was killed, there is none, and its other files stand in."""
    if folder.summary.exists():
        return read_json(folder.summary)
    state = {"status": "running"} if folder.is_locked() else {"status": "interrupted", "error": _KILLED}
    return state | {"steps": last_step(folder.metrics, "policy/")}


@functools.lru_cache(_REMEMBERED_RUNS)
def _env_in(config: Path, modified: int) -> str:
    """Raises if the file is damaged. The list is asked for every few seconds, and this is its slowest part."""
    if not (env := settings_file.read_table(config)[0].get("env")):
        raise UsageError(f"Its {config.name} names no environment.")
    return str(env)


def entry_of(name: str, folder: RunFolder, root: Path) -> Entry:
    try:
        check_inside(folder, root, deep=False)
        if not (folder.path / "run.json").exists():
            if folder.is_locked():
                return Entry(name, status="running", updated=folder.path.stat().st_mtime)
            raise UsageError("It has no run.json, as when a run is killed before it has begun.")
        mode, summary = folder.mode, summary_of(folder)
        env = _env_in(folder.config, folder.config.stat().st_mtime_ns)
        if (mode.asks_labels or mode.trains_reward) and not folder.database.exists():
            raise UsageError(f"Its {folder.database.name} is missing.")
        labels = count_labels(folder.database) if folder.database.exists() else 0
        updated = max(path.stat().st_mtime for path in (folder.config, folder.metrics) if path.exists())
        true_return = summary.get("true_return")
        return Entry(
            *(name, env, str(summary["status"]), int(summary["steps"]), labels, mode),
            true_return=float(true_return) if true_return is not None and abs(true_return) < 1e300 else None,
            error=readable(str(summary["error"])) if summary.get("error") else None,
            updated=updated,
        )
    except (UsageError, OSError, LookupError, TypeError, ValueError, OverflowError) as error:
        return Entry(name, error=readable(describe(error)))
