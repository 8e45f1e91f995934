"""Loads plug-ins: learners, reward networks and ways to choose queries from outside the package.

Reading settings never imports one. Only a command that will run a plug-in's code loads it, as with an environment.
"""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import create_model

from rlhp.config.kinds import Kind, KindSettings, Plugins, is_code_name
from rlhp.config.learners import OnPolicySettings
from rlhp.config.run import EnvSettings
from rlhp.config.settings import FLAT, SEAMS, known_settings
from rlhp.core import imports
from rlhp.core.errors import UsageError
from rlhp.storage.settings_file import Given

FLAGS = ("algo", "reward_network", "query")
_DECLARED = ("Settings", "defaults", "vectors", "pictures", "discrete", "convolutional")
# Flags, arguments of `train` and keys of files that are no settings.
_RESERVED = (
    *("config", "callback", "total_steps", "help", "help_all", "json"),
    *("format_version", "envs", "seeds", "grid", "controls", "published"),
)


def named_in(values: Mapping[str, Any]) -> set[str]:
    """The flags that name one."""
    return {flag for flag in FLAGS if is_code_name(values.get(flag))}


def loaded(given: Mapping[str, Given], supplied: Mapping[str, Any] | None = None) -> dict[str, Given]:
    """The same settings, with the plug-ins that they name. supplied: code that was given from Python, by flag."""
    given, taken = dict(given), dict[str, str]()
    for flag in sorted(named_in({flag: setting.value for flag, setting in given.items()})):
        name = given[flag].value
        kind = given[flag].plugin or _kind(flag, name, (supplied or {}).get(flag))
        for own in known_settings({flag: kind}).keys() - FLAT.keys():
            if taken.setdefault(own, name) != name:
                raise UsageError(f"{taken[own]} and {name} each have a setting {own}. Rename one of them.")
        given[flag] = replace(given[flag], plugin=kind)
    return given


def among(given: Mapping[str, Given]) -> Plugins:
    """Those that are loaded."""
    return {flag: setting.plugin for flag, setting in given.items() if setting.plugin}


def _kind(flag: str, name: str, code: Any) -> Kind:
    if code is None:
        if name.startswith(imports.FROM_PYTHON):
            raise imports.not_given(name, flag)
        code = imports.users_function(name)
    what, base = f"--{flag} {name}", SEAMS[flag]
    kind = _of_function(code, what, base) if flag == "query" else _of_class(code, what, base)
    _check_settings(kind, what, base)
    imports.sendable(kind, what)
    return kind


def _of_function(function: Any, what: str, base: type[KindSettings]) -> Kind:
    """Its settings are those of its further parameters whose defaults are numbers, switches or text."""
    try:
        (signature := inspect.signature(function)).bind("rewards", "rng")
    except (TypeError, ValueError):
        raise UsageError(f"{what} must be a function of (rewards, rng). Give any other parameter a default.") from None
    defaults = {name: one.default for name, one in list(signature.parameters.items())[2:]}
    own: dict[str, Any] = {name: (type(x), x) for name, x in defaults.items() if type(x) in (bool, int, float, str)}
    for name in (name for name in own if hasattr(base, name) or name in base.model_fields):
        raise UsageError(f"{what} cannot have a setting {name}: rlhp uses that name. Rename it.")
    return Kind(function, create_model("Settings", __base__=base, **own))


def _of_class(code: Any, what: str, base: type[KindSettings]) -> Kind:
    """It is like the built-in kind that it derives from, if any, in all that its attributes do not declare."""
    from rlhp.policy.learners.interface import Learner
    from rlhp.policy.learners.on_policy import OnPolicyLearner
    from rlhp.reward.networks.base import RewardNet

    if not isinstance(code, type):
        raise UsageError(f"{what} must be a class, and is a {type(code).__name__}.")
    if base.flag == "algo":
        require(code, Learner, what)
    elif not issubclass(code, RewardNet):
        raise UsageError(f"{what} must be a subclass of rlhp.extend.RewardNet.")
    elif inspect.isabstract(code):
        raise UsageError(f"{what} lacks {', '.join(code.__abstractmethods__)}. See help(rlhp.extend.RewardNet).")
    parents = [f"{parent.__module__}:{parent.__qualname__}" for parent in code.__mro__]
    built_in = (replace(kind, tuned_as=name) for name, kind in base.kinds.items() if kind.code in parents)
    like = next(built_in, Kind(code, OnPolicySettings if issubclass(code, OnPolicyLearner) else base))
    kind = replace(like, code=code, **{name: getattr(code, name) for name in _DECLARED if hasattr(code, name)})
    if not (isinstance(kind.Settings, type) and issubclass(kind.Settings, like.Settings)):
        raise UsageError(f"The Settings of {what} must be a subclass of {like.Settings.__name__}.")
    return kind


def require(code: type, protocol: type, what: str) -> None:
    """That the class has written each of the protocol's methods."""
    methods = {name: stub for name, stub in inspect.getmembers(protocol, inspect.isfunction) if name[0] != "_"}
    if lacking := [name for name, stub in methods.items() if getattr(code, name, stub) is stub]:
        raise UsageError(f"{what} lacks {', '.join(lacking)}. See help(rlhp.extend.{protocol.__name__}).")


def _check_settings(kind: Kind, what: str, base: type[KindSettings]) -> None:
    inherited = next(one for one in kind.Settings.mro() if one.__module__.startswith("rlhp."))
    assert issubclass(inherited, KindSettings)
    for name, field in kind.Settings.fields().items():
        if (name in FLAT and name not in inherited.fields()) or name in _RESERVED:
            raise UsageError(f"{what} cannot have a setting {name}: rlhp uses that name. Rename it.")
        if field.is_required() or isinstance(field.default, Mapping):
            raise UsageError(f"The setting {name} of {what} needs a default: a number, a switch, text or a tuple.")
    for name in kind.defaults.keys() - known_settings({base.flag: kind}).keys():
        raise UsageError(f"The defaults of {what} name {name!r}, which is no setting.")
    for name in kind.defaults.keys() & {*EnvSettings.fields(), *FLAGS, "preset", "test_mode"}:
        raise UsageError(f"The defaults of {what} cannot set {name}, which is settled before them. Give it as a flag.")
