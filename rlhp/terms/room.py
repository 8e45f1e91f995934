"""How much a run's terms may remember. That is settled as it begins, since it gives the policy's network its shape."""

from collections.abc import Iterable
from typing import NamedTuple

from rlhp.core.errors import UsageError
from rlhp.terms.formula import Formula
from rlhp.terms.memory import Memory

SPARE_MEMORY = 4  # numbers, for terms that the user adds later


def remembered(formulas: Iterable[Formula]) -> int:
    """How many numbers they keep."""
    return Memory(formulas, 1.0).size


class Room(NamedTuple):
    """In numbers. slots: the policy's, or None if the run trains none, and so sets no limit.

    library: what the library's terms may keep. inherited: what a reward that was loaded keeps.
    """

    slots: int | None = None
    library: int = 0
    inherited: int = 0

    def check(self, formulas: Iterable[Formula]) -> None:
        """formulas: all of the user's own."""
        needed = remembered(formulas)
        if self.slots is not None and needed > (free := self.slots - self.library - self.inherited):
            raise UsageError(
                f"Your terms would remember {needed} number{'s' * (needed != 1)}, and this run's policy has room for "
                f"{free}. Leave out a term with memory, or start a new run, with --load_prefs_dir to keep the labels."
            )
