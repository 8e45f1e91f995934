"""The entries of `info` that formulas name. A run records those that were named when it was started or resumed."""

from collections.abc import Iterable
from dataclasses import replace

from rlhp.core.errors import UsageError
from rlhp.core.signals import IN_SCENE
from rlhp.core.spec import EnvSpec
from rlhp.terms.formula import Formula


def info_keys(formulas: Iterable[Formula]) -> set[str]:
    return {signal.value for formula in formulas for signal in formula.signals if signal.op == "info"}


def names_scene(formulas: Iterable[Formula]) -> bool:
    return any(key.startswith(IN_SCENE) for key in info_keys(formulas))


def as_typed(key: str) -> str:
    return key.removeprefix(IN_SCENE) if key.startswith(IN_SCENE) else f"info.{key}"


def reading_only(spec: EnvSpec, formulas: Iterable[Formula]) -> EnvSpec:
    """A scene's signals are recorded in case a term comes to name one. Only those that these name are needed."""
    named = info_keys(formulas)
    return replace(spec, info_keys=tuple(key for key in spec.info_keys if key in named or not key.startswith(IN_SCENE)))


def check_recorded(formula: Formula, spec: EnvSpec) -> None:
    """For a term that is added in another way."""
    for key in sorted(info_keys([formula]) - {*spec.info_keys}):
        raise UsageError(f"This run does not record {as_typed(key)}. To add a term that names it, resume with --term.")
