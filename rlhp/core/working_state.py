"""Working state: what a run holds only in memory, such as running episodes and the segment pool.

A run can go on without it, so checkpoints leave it out. A lockstep run saves it when it is stopped, to go on exactly as
if it had not been. A class names its own in `WORKING_STATE`: attributes that hold plain data, or other such objects.
"""

from collections import deque
from collections.abc import Mapping
from dataclasses import is_dataclass
from enum import Enum
from typing import Any

import numpy as np

_PLAIN = (type(None), int, float, str, bytes, Enum, np.generic, np.ndarray, tuple, list, deque, dict, set, frozenset)


def _is_plain(value: Any) -> bool:
    return isinstance(value, _PLAIN) or is_dataclass(value)


def working_state(owner: Any) -> dict[str, Any]:
    """It shares its arrays with the owner."""
    if isinstance(owner, np.random.Generator):
        return dict(owner.bit_generator.state)
    values = {name: getattr(owner, name) for name in getattr(owner, "WORKING_STATE", ())}
    return {name: value if _is_plain(value) else working_state(value) for name, value in values.items()}


def take_up(owner: Any, state: Mapping[str, Any]) -> None:
    """Undoes `working_state`, in an owner that was made anew."""
    if isinstance(owner, np.random.Generator):
        owner.bit_generator.state = state
        return
    for name, value in state.items():
        if _is_plain(present := getattr(owner, name)):
            setattr(owner, name, value)
        else:
            take_up(present, value)
