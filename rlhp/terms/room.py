"""How much a run's terms may remember. That is settled as it begins, since it gives the policy's network its shape."""

from collections.abc import Iterable
from typing import NamedTuple

from rlhp.core.errors import UsageError
from rlhp.terms.formula import Formula
from rlhp.terms.memory import Memory

SPARE_MEMORY, SPARE_FOR_WORDS = 4, 12  # numbers, for terms that the user adds later, or that a model may write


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

    def holds(self, formulas: Iterable[Formula]) -> bool:
        """formulas: all of the user's own."""
        return self.slots is None or remembered(formulas) <= self.slots - self.library - self.inherited

    def check(self, formulas: Iterable[Formula]) -> None:
        if not self.holds(formulas := [*formulas]):
            needed, free = remembered(formulas), (self.slots or 0) - self.library - self.inherited
            raise UsageError(
                f"Your terms would remember {needed} number{'s' * (needed != 1)}, and this run's policy has room for "
                f"{free}. Leave out a term with memory, or start a new run, with --load_prefs_dir to keep the labels."
            )
