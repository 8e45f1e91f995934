"""What some terms keep of the episode so far, as one row of numbers."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from rlhp.terms.evaluation import Evaluator, State
from rlhp.terms.formula import MEMORY_SIZES, Formula
from rlhp.terms.signals import Steps

LIBRARY_MEMORY = 8  # numbers, that the terms in use may remember beside those of the user's own


class Memory:
    """columns: where the state of each part that remembers lies in a row. size: of a row."""

    def __init__(self, formulas: Iterable[Formula], fps: float) -> None:
        self.fps, self.size = fps, 0
        self.columns: dict[Formula, range] = {}
        for memory in dict.fromkeys(memory for formula in formulas for memory in formula.memories):
            self.columns[memory] = range(self.size, self.size + MEMORY_SIZES[memory.op])
            self.size += MEMORY_SIZES[memory.op]

    def states(self, rows: Any) -> dict[Formula, State]:
        """rows: [n, size]."""
        return {memory: tuple(rows[:, i] for i in columns) for memory, columns in self.columns.items()}

    def before(self, steps: Steps, xp: Any = np) -> Any:
        """[time, n, size]: the rows if an episode began with each step's first observation."""
        evaluator = Evaluator(steps, self.fps, xp=xp)
        with np.errstate(all="ignore"):
            return self._rows(steps, (evaluator.first_state(memory) for memory in self.columns), xp)

    def after(self, steps: Steps, rows: np.ndarray | None = None, xp: Any = np) -> Any:
        """[time, n, size], after each step. rows: [n, size], before the first; by default, episodes begin there."""
        evaluator = Evaluator(steps, self.fps, None if rows is None else self.states(rows), xp)
        with np.errstate(all="ignore"):
            evaluator.remember(list(self.columns))
        return self._rows(steps, (evaluator.after[memory] for memory in self.columns), xp)

    def along(self, steps: Steps, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """[time, n, size] each, before and after each step."""
        after, fresh = self.after(steps, rows), self.before(steps)
        before = np.concatenate([fresh[:1] if rows is None else rows[None], after[:-1]])
        return (before if steps.first is None else np.where(steps.first[..., None], fresh, before)), after

    def _rows(self, steps: Steps, states: Iterable[State], xp: Any) -> Any:
        parts = [part for state in states for part in state]
        return xp.stack(parts, -1) if parts else np.zeros((*steps.actions.shape[:2], 0))
