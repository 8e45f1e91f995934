"""The entries of `info` that formulas name. A run records those that were named when it was started or resumed."""

from collections.abc import Iterable

from rlhp.core.errors import UsageError
from rlhp.core.spec import EnvSpec
from rlhp.terms.formula import Formula


def info_keys(formulas: Iterable[Formula]) -> set[str]:
    return {signal.value for formula in formulas for signal in formula.signals if signal.op == "info"}


def check_recorded(formula: Formula, spec: EnvSpec) -> None:
    """For a term that is added in another way."""
    for key in sorted(info_keys([formula]) - {*spec.info_keys}):
        raise UsageError(f"This run does not record info.{key}. To add a term that names it, resume with --term.")
