"""A step's `info`, as a teacher of the user's own gets it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rlhp.core.signals import SCENE

_MOST_NUMBERS = 1024  # every segment in the pool keeps its own
_LEFT_OUT = object()


def plain_info(info: Mapping[Any, Any]) -> dict[Any, Any]:
    """A copy, of its numbers, text and small arrays, and of dicts, lists and tuples of those.

    A MuJoCo scene's signals are left out, since they are many.
    """
    return {name: kept for name, value in info.items() if name != SCENE and (kept := _plain(value)) is not _LEFT_OUT}


def info_of(infos: Mapping[Any, Any], i: int) -> dict[Any, Any]:
    """`plain_info` for one environment of a vector, whose `_name` says which of them have `name`."""
    own = {name: values for name, values in infos.items() if f"_{name}" in infos and infos[f"_{name}"][i]}
    return plain_info({name: info_of(v, i) if isinstance(v, Mapping) else v[i] for name, v in own.items()})


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, int | float | str | np.generic):
        return value
    if isinstance(value, np.ndarray):
        return value.copy() if value.size <= _MOST_NUMBERS and value.dtype != object else _LEFT_OUT
    if isinstance(value, Mapping):
        return plain_info(value)
    if isinstance(value, list | tuple) and len(value) <= _MOST_NUMBERS:
        items = [_plain(item) for item in value]
        if all(item is not _LEFT_OUT for item in items):
            return items if isinstance(value, list) else tuple(items)
    return _LEFT_OUT
