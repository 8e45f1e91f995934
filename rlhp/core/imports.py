"""The user's own code: modules named on the command line, and callables handed over from Python."""

import importlib
import inspect
import operator
import pkgutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from rlhp.core.errors import UsageError, describe

# How config.toml names an environment, a teacher or a plug-in that was given as a callable.
FROM_PYTHON = "python:"


def users_module(name: str) -> ModuleType:
    """Also finds one in the current folder. Children inherit the path."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        missing = getattr(error, "name", None) if isinstance(error, ModuleNotFoundError) else None
        mend = "Mend the module."
        if missing == "gym":
            mend = "rlhp needs Gymnasium, which continues gym: write `import gymnasium as gym`."
        elif missing and f"{name}.".startswith(f"{missing}."):
            mend = "Run in the folder that holds it, and name it without .py."
        raise UsageError(f"Cannot import {name}: {describe(error)}. {mend}") from error


def users_function(name: str) -> Any:
    module, _, path = name.partition(":")
    try:
        return operator.attrgetter(path)(users_module(module))
    except AttributeError:
        raise UsageError(f"{module} has no {path or 'function named'}. Write module:function.") from None


def lasting_name(thing: Any) -> str | None:
    """`module:name`, by which any later command finds it again; None if it lives in `__main__` or in a function."""
    name = f"{getattr(thing, '__module__', '__main__')}:{getattr(thing, '__qualname__', '<')}"
    return None if name.startswith("__main__:") or "<" in name else name


def importable_name(thing: Any, what: str) -> str:
    if (name := lasting_name(thing)) is None:
        raise UsageError(f"A {what} must be importable from a module. Move it to one, or apply it in a factory.")
    return name


def name_of(function: Callable[..., Any]) -> str:
    return FROM_PYTHON + getattr(function, "__name__", type(function).__name__).strip("<>")


def sendable(thing: Any, what: str) -> bytes:
    """For other processes, in memory only."""
    try:
        return bytes(cloudpickle.dumps(thing))
    except Exception as error:
        raise UsageError(
            f"{what} cannot be sent to another process ({describe(error)}). Let it open its files and connections "
            "itself, when it is called."
        ) from error


def not_given(name: str, argument: str) -> UsageError:
    mends = {"env": ", or add --factory module:function", "teacher": ""}
    mend = mends.get(argument, f", or move it to a module and write its module:name as {argument} in config.toml")
    return UsageError(
        f"This run's {argument}, {name.removeprefix(FROM_PYTHON)}, was given from Python, and code is not stored. "
        f"Open the run with rlhp.load(path, {argument}=...){mend}."
    )


@dataclass(frozen=True)
class Supplied:
    """What was given from Python, where settings can only name it. plugins: classes and functions, by flag."""

    env: Callable[..., Any] | None = None
    teacher: Callable[..., Any] | None = None
    start_policy: Any = None
    plugins: Mapping[str, Any] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        """It may live in `__main__`, where another process cannot look it up."""
        return _received, (sendable(vars(self), "The code that was given from Python"),)


def _received(sent: bytes) -> Supplied:
    return Supplied(**cloudpickle.loads(sent))


NOTHING = Supplied()


def teacher(name: str, supplied: Supplied) -> bytes:
    """The function that `module:function` names, unless one was supplied."""
    function: Any = supplied.teacher
    if function is None:
        if name.startswith(FROM_PYTHON):
            raise not_given(name, "teacher")
        function = users_function(name)
    try:
        inspect.signature(function).bind("left", "right")
    except TypeError:
        raise UsageError(f"The teacher {name} must be a function of two segments, left and right.") from None
    if supplied.teacher is None:  # imported afresh, so that a model that it holds need not be sendable
        return sendable(Named(name), name)
    return sendable(function, f"The teacher {name}")


def start_policy(name: str, supplied: Supplied) -> tuple[Any, bytes]:
    """The thing that `module:name` names, unless one was supplied; and the same for other processes."""
    if (policy := supplied.start_policy) is None:
        if name.startswith(FROM_PYTHON):
            raise UsageError(f"This run stopped before it had cloned {name}, and code is not stored. Start it again.")
        return users_function(name), sendable(Named(name), name)
    if hasattr(policy, "get_vec_normalize_env"):  # a model of Stable-Baselines3's
        is_overridden = not policy.predict.__module__.startswith(("stable_baselines3.", "sb3_contrib."))
        policy = policy if is_overridden else _BareModel(policy.policy.predict, policy.get_vec_normalize_env())
    return policy, sendable(policy, f"The start policy {name}")


@dataclass(frozen=True)
class _BareModel:
    """One of Stable-Baselines3's without its environment, buffer and log files."""

    predict: Callable[..., Any]
    normaliser: Any

    def get_vec_normalize_env(self) -> Any:
        return self.normaliser


@dataclass(frozen=True)
class Named:
    """Unpickles as the function of this name."""

    name: str

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (self.name,)
