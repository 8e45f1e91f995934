"""A signal is a named number at each step: an observed one, an action, or an entry of `info`."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from rlhp.core.errors import UsageError
from rlhp.core.spaces import Path, at

SCENE = "mujoco_scene"  # the entry of `info` that holds a MuJoCo scene's signals, by name
IN_SCENE = f"{SCENE}."


def signal_name(text: str) -> str:
    """As it is typed: `Sin(hour)` is `sin_hour`."""
    return re.sub(r"\W+", "_", text.lower()).strip("_")


@dataclass(frozen=True)
class Signal:
    """path, entry: the part of its source that holds it, and its place in that part."""

    source: Literal["obs", "action", "info"]
    path: Path
    entry: int = 0

    @classmethod
    def of_info(cls, key: str) -> "Signal":
        """Dots lead into nested dicts."""
        return cls("info", tuple(key.split(".")))

    def read(self, obs: Any, action: Any, info: dict[str, Any]) -> float:
        """A flag counts as 0 or 1. An entry that `info` lacks is 0, and one that is not one number is NaN."""
        if self.source != "info":
            return float(np.ravel(at(obs if self.source == "obs" else action, self.path))[self.entry])
        return one_number(self.in_info(info))

    def in_info(self, info: dict[str, Any]) -> Any:
        try:
            return at(info, self.path)
        except (LookupError, TypeError):
            return 0.0


def one_number(value: Any) -> float:
    """NaN for anything else."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):  # a ragged list
        return math.nan
    return float(array.item()) if array.size == 1 and array.dtype.kind in "buif" else math.nan


def finite_number(value: Any) -> float:
    """An entry of `info` as a term reads it: 0 unless it is one finite number."""
    return number if math.isfinite(number := one_number(value)) else 0.0


def named_in(info: dict[str, Any], keys: Sequence[str]) -> dict[str, float]:
    """The entries that terms name, and nothing else of `info`."""
    scene, cut = info.get(SCENE) if keys else None, len(IN_SCENE)
    if scene is None and any(key.startswith(IN_SCENE) for key in keys):
        raise UsageError("The reward reads a MuJoCo scene's signals. Wrap each environment in rlhp.SceneSignals.")
    return {key: scene.get(key[cut:], 0.0) if scene and key.startswith(IN_SCENE) else _entry(info, key) for key in keys}


def _entry(info: dict[str, Any], key: str) -> float:
    return finite_number(Signal.of_info(key).in_info(info))


def by_key(rows: Iterable[dict[str, float]], keys: Iterable[str]) -> dict[str, np.ndarray]:
    """[row] for each key, from what `named_in` gave."""
    rows = list(rows)
    return {key: np.array([row[key] for row in rows]) for key in keys}


def info_table(steps: Sequence[Sequence[dict[str, float]]]) -> np.ndarray | None:
    """[time, env, key], from what `named_in` gave. None where no term names an entry."""
    return np.array([[[*named.values()] for named in step] for step in steps]) if steps[0] else None


def info_columns(table: np.ndarray | None, keys: Sequence[str]) -> dict[str, np.ndarray]:
    """[time, env] for each key, from what `info_table` gave."""
    if table is None and keys:
        raise UsageError(f"The reward reads info.{keys[0]}, so transitions that are to be paid must keep their `info`.")
    return {} if table is None else dict(zip(keys, np.moveaxis(table, -1, 0), strict=True))
