"""From the ENV that a user typed to a registration or a factory."""

import contextlib
import dataclasses
import difflib
import operator
import pkgutil
from collections.abc import Callable

import gymnasium as gym

from rlhp.core import imports
from rlhp.core.errors import UsageError, describe
from rlhp.core.model_files import is_model_file
from rlhp.envs import atari, moving_dot, suites  # noqa: F401 (the first two register their ids)
from rlhp.envs.suites.base import Env, Registration

Factory = Callable[..., Env]


def find(env_id: str, entry_point: str | None = None) -> Registration | imports.Named:
    """Of `EnvId`, `module:EnvId` or `module:function`. Without its version, an id means the latest."""
    if entry_point:
        imports.users_function(entry_point)
        try:
            return Registration(env_id, entry_point)
        except gym.error.Error:
            raise UsageError(f"With --entry_point, ENV is an id such as Mine-v0, and not {env_id!r}.") from None
    if env_id.startswith(imports.FROM_PYTHON):
        raise imports.not_given(env_id, "env")
    module_name, _, name = env_id.rpartition(":")
    module = imports.users_module(module_name) if module_name else None
    if not _versions(name) and (suite := suites.of_id(name)).modules and not module:
        suites.check_installed(suite, env_id)
        try:
            suite.load()
        except Exception as error:
            raise UsageError(
                f"Cannot import {suite.modules[-1]}: {describe(error)}. {env_id} needs {suite.install}"
            ) from error
    if not (versions := _versions(name)):
        with contextlib.suppress(AttributeError):
            if module and callable(operator.attrgetter(name)(module)):
                return imports.Named(env_id)
        near = difflib.get_close_matches(name, gym.registry, n=1)
        mend = "Give module:EnvId or module:function for one of your own."
        if module:
            mend = f"{module_name} must call gymnasium.register with that id, or have a function of that name."
        raise UsageError(f"There is no environment {env_id!r}. {f'Did you mean {near[0]}?' if near else mend}")
    registration = max(versions, key=lambda found: found.version or 0)
    entry_point = str(registration.entry_point)
    suites.check_installed(suites.of_module(entry_point.partition(":")[0]), env_id)
    if entry_point.startswith("__main__:"):  # children have another __main__
        return dataclasses.replace(registration, entry_point=pkgutil.resolve_name(entry_point))
    return registration


def _versions(name: str) -> list[Registration]:
    return [found for found in gym.registry.values() if name in (found.id, found.id.rpartition("-v")[0])]


def full_name(env_id: str, entry_point: str | None = None) -> str:
    """What presets know it by."""
    found = None if env_id.startswith(imports.FROM_PYTHON) or is_model_file(env_id) else find(env_id, entry_point)
    return found.id if isinstance(found, Registration) else env_id
