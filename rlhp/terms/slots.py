"""Which of a policy's spare inputs shows which memory."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from rlhp.core.errors import RunError
from rlhp.terms.formula import MEMORY_SIZES, Formula
from rlhp.terms.parsing import parse_stored


@dataclass(frozen=True)
class Slots:
    """size: how many there are. places: the slots that each memory has been given. in_use: otherwise all hold 0."""

    size: int = 0
    places: Mapping[Formula, tuple[int, ...]] = field(default_factory=dict)
    in_use: bool = False

    @cached_property
    def shown(self) -> Mapping[Formula, tuple[int, ...]]:
        return self.places if self.in_use else {}

    def holding(self, memories: Collection[Formula]) -> "Slots":
        """With a place for each of these, and as little change as can be to what the policy has learned to read.

        A memory that differs only in its numbers from one that has left takes that one's place. Others that have left
        are still shown, until their slots are needed or no memory is in use.
        """
        by_slot = sorted(self.places, key=self.places.__getitem__)
        places = {memory: self.places[memory] for memory in by_slot if memory in memories or not _reads_info(memory)}
        new, left = [one for one in memories if one not in places], [one for one in places if one not in memories]
        alike = [(one, old) for one in new for old in left if _form(one) == _form(old)]
        for one, old in sorted(alike, key=lambda pair: _distance(*pair)):
            if one not in places and old in places:
                places[one] = places.pop(old)
        for one in (one for one in new if one not in places):
            leaving = sorted((old for old in left if old in places), key=lambda old: len(old.signals & one.signals))
            while len(free := sorted(set(range(self.size)).difference(*places.values()))) < MEMORY_SIZES[one.op]:
                if not leaving:
                    raise RunError(f"The policy has {self.size} inputs for memory, which leave no room for {one}.")
                del places[leaving.pop()]
            places[one] = tuple(free[: MEMORY_SIZES[one.op]])
        return replace(self, places=places, in_use=bool(memories))

    def renewed(self, before: "Slots") -> list[int]:
        """The slots that mean something else than they did."""
        kept = {(_form(memory), own) for memory, own in before.places.items()}
        return [slot for memory, own in self.shown.items() if (_form(memory), own) not in kept for slot in own]

    def of(self, memories: Collection[Formula]) -> list[int]:
        """Their slots, in order."""
        return [slot for memory in memories for slot in self.shown[memory]]

    def arrays(self) -> dict[str, np.ndarray]:
        """formulas: [slot], or an empty text for a slot that has never been given."""
        texts = {slot: memory.text() for memory, own in self.places.items() for slot in own}
        formulas = np.array([texts.get(slot, "") for slot in range(self.size)], str)
        return {"formulas": formulas, "in_use": np.array(self.in_use)}

    @classmethod
    def stored(cls, arrays: Mapping[str, np.ndarray]) -> "Slots":
        """No arrays, no slots."""
        if not arrays:
            return cls()
        texts = arrays["formulas"]
        places = {parse_stored(text): tuple(np.flatnonzero(texts == text).tolist()) for text in texts.tolist() if text}
        return cls(len(texts), places, bool(arrays["in_use"]))


NO_SLOTS = Slots()


def _reads_info(formula: Formula) -> bool:
    return any(signal.op == "info" for signal in formula.signals)


def _form(formula: Formula) -> tuple[Any, ...]:
    """All but its numbers."""
    return tuple((part.op, None if part.op == "number" else part.value) for part in formula.parts())


def _distance(one: Formula, other: Formula) -> float:
    """Between the numbers of two formulas of one form."""
    pairs = [(a.value, b.value) for a, b in zip(one.parts(), other.parts(), strict=True) if a.op == "number"]
    return float(sum(abs(a - b) / (abs(a) + abs(b)) for a, b in pairs if a != b))
