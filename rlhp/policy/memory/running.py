"""An actor's memory, whose slots may change in mid-episode."""

from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rlhp.core.spec import EnvSpec
from rlhp.policy.memory.recall import Recall
from rlhp.terms.slots import Slots

_MOST_STEPS, _MOST_BYTES = 10_000, 64 << 20  # that are kept. To a new memory, a longer episode begins with those
_STEPS_AT_ONCE = 100


class _Taken(NamedTuple):
    """A step of each environment. first: it began an episode."""

    observations: np.ndarray
    actions: np.ndarray
    first: np.ndarray
    info: dict[str, np.ndarray]


class RunningRecall(Recall):
    """Keeps the running episodes' steps, from which a memory that comes into use is brought up to date."""

    WORKING_STATE = ("_stored_slots", "rows", "_taken", "_elapsed")

    def __init__(self, spec: EnvSpec) -> None:
        super().__init__(spec, Slots())
        self._taken: deque[_Taken] = deque()
        self._elapsed = np.zeros(0, int)

    @property
    def _stored_slots(self) -> dict[str, np.ndarray]:
        return self.slots.arrays()

    @_stored_slots.setter
    def _stored_slots(self, arrays: dict[str, np.ndarray]) -> None:
        self._take(Slots.stored(arrays))

    def begin(self, observations: np.ndarray) -> None:
        super().begin(observations)
        self._taken = deque(maxlen=min(_MOST_STEPS, _MOST_BYTES // observations.nbytes))
        self._elapsed = np.zeros(len(observations), int)

    def restart(self, which: np.ndarray, observations: np.ndarray) -> None:
        super().restart(which, observations)
        self._elapsed = self._elapsed * ~which

    def add(
        self,
        observations: np.ndarray,
        actions: np.ndarray,
        outcomes: np.ndarray,
        terminated: np.ndarray,
        info: Mapping[str, np.ndarray],
    ) -> None:
        if self.slots.size:
            self._taken.append(_Taken(observations, actions, self._elapsed == 0, dict(info)))
            self._elapsed = self._elapsed + 1
            for _ in range(len(self._taken) - self._elapsed.max()):
                self._taken.popleft()
        super().add(observations, actions, outcomes, terminated, info)

    def show(self, slots: Slots, observations: np.ndarray) -> None:
        """observations: the present ones."""
        if slots == self.slots:
            return
        self._take(slots)
        super().begin(observations)
        if self.memory.size and self._taken:
            self.rows = np.where(self._elapsed[:, None] > 0, self._caught_up(observations), self.rows)

    def _caught_up(self, observations: np.ndarray) -> np.ndarray:
        """Steps of episodes that have ended get wrong outcomes here, and are forgotten when the next begins."""
        *arrays, named = zip(*self._taken, strict=True)
        before, actions, first = map(np.stack, arrays)
        after, rows = np.concatenate([before[1:], observations[None]]), self._first_rows(before[0])
        for start in range(0, len(before), _STEPS_AT_ONCE):
            some = slice(start, start + _STEPS_AT_ONCE)
            info = {key: np.stack([own[key] for own in named[some]]) for key in self._spec.info_keys}
            steps = self.signals.steps(before[some], actions[some], after[some], 0 * first[some], info, first[some])
            rows = self.memory.after(steps, rows)[-1]
        return rows
