"""An exported policy's memory, which its caller carries from each call to the next."""

from typing import Any

import numpy as np

from rlhp.core.errors import UsageError
from rlhp.core.spec import EnvSpec
from rlhp.networks.backends import Array, Backend
from rlhp.policy.memory.recall import LARGEST, Recall
from rlhp.terms.info import info_keys
from rlhp.terms.signals import Steps
from rlhp.terms.slots import Slots


class CarriedMemory:
    """A row holds a flag that the episode has begun, what is remembered, and the last step's signals.

    size: of a row, or 0 if the policy remembers nothing. All zeros begin an episode.
    """

    def __init__(self, spec: EnvSpec, slots: Slots) -> None:
        for key in sorted(info_keys(slots.shown)):
            raise UsageError(f"This policy remembers info.{key}, which an export cannot. Use rlhp.load(run).agent().")
        self._recall = recall = Recall(spec, slots)
        self._ends, self.size = np.zeros(0, int), 0
        if slots.in_use:
            self._ends = np.cumsum([1, recall.memory.size, len(recall.signals.observed), len(recall.signals.acted)])
            self.size = int(self._ends[-1])

    def recalled(self, xp: Backend, numbers: Array, carried: Array) -> Array:
        """[n, memory.size]: what is remembered, now that `numbers` are observed."""
        memory, now = self._recall.memory, self._recall.signals.of_observations(numbers, xp)[None]
        has_begun, rows, before, actions = xp.split(carried, self._ends[:-1].tolist(), 1)
        never = xp.zeros_like(now[..., 0])
        later = memory.after(Steps(before[None], actions[None], now, never, {}), rows, xp)[0]
        first = memory.before(Steps(now, actions[None], now, never, {}), xp)[0]
        return xp.where(has_begun > 0, later, first)

    def with_slots(self, xp: Backend, numbers: Array, rows: Array | None) -> Array:
        """As `Recall.inputs`. rows: None if nothing is remembered."""
        placing = self._recall.in_slots(np.eye(self._recall.memory.size))
        if rows is None:
            return xp.pad(numbers, [[0, 0], [0, self._recall.slots.size]])
        return xp.concat([numbers, xp.minimum(xp.maximum(rows, -LARGEST), LARGEST) @ placing], 1)

    def carried(self, xp: Backend, numbers: Array, rows: Array, actions: Any) -> Array:
        """For the next call. actions: as rlhp holds them."""
        signals = self._recall.signals
        parts = rows, signals.of_observations(numbers, xp), signals.of_actions(actions, xp)
        return xp.concat([xp.zeros_like(rows[:, :1]) + 1, *parts], 1)
