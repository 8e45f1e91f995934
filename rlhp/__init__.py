"""Teach a reinforcement-learning agent from preferences between clips.

The names in `__all__`, `rlhp.extend` and the commands are the public interface. Every other module is internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

from rlhp.core.errors import RunError, UsageError
from rlhp.core.version import VERSION

if TYPE_CHECKING:
    from rlhp.api import (
        Agent,
        LearnedReward,
        Live,
        PreferenceReward,
        Run,
        SceneSignals,
        hashed_words,
        load,
        start,
        train,
    )

__version__ = VERSION
__all__ = [
    "Agent",
    "LearnedReward",
    "Live",
    "PreferenceReward",
    "Run",
    "RunError",
    "SceneSignals",
    "UsageError",
    "hashed_words",
    "load",
    "start",
    "train",
]


def __getattr__(name: str) -> Any:
    """Loads the API on first use, so that `import rlhp` and --help are quick."""
    if name in __all__:
        return getattr(importlib.import_module("rlhp.api"), name)
    if name == "extend":
        return importlib.import_module("rlhp.extend")
    raise AttributeError(f"module 'rlhp' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
