"""What running episodes remember, as a policy's inputs."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from rlhp.core.signals import by_key
from rlhp.core.spec import EnvSpec
from rlhp.envs.acting import Act, Following
from rlhp.envs.batch import Step
from rlhp.terms.memory import Memory
from rlhp.terms.signals import Signals
from rlhp.terms.slots import NO_SLOTS, Slots

LARGEST = 1e30  # of an input, so that float32 holds it


def slots_of(reader: Any) -> Slots:
    """Those that a behaviour or a reward expects after each observation."""
    return getattr(reader, "slots", NO_SLOTS)


def padded(observations: np.ndarray, slots: int) -> np.ndarray:
    """With empty slots."""
    if not slots:
        return observations
    return np.concatenate([observations, np.zeros((*observations.shape[:-1], slots), observations.dtype)], -1)


class Recall:
    """Follows an episode in each of some environments. rows: [env, memory.size], what each remembers now."""

    def __init__(self, spec: EnvSpec, slots: Slots) -> None:
        self._spec, self.rows = spec, np.zeros((0, 0))
        self._take(slots)

    def _take(self, slots: Slots) -> None:
        self.slots, self.memory = slots, Memory(sorted(slots.shown, key=slots.shown.__getitem__), self._spec.fps)
        self._columns = [column for memory in slots.shown for column in self.memory.columns[memory]]
        self._slots = slots.of(slots.shown)

    @cached_property
    def signals(self) -> Signals:
        return Signals(self._spec)

    def in_slots(self, rows: np.ndarray | None = None) -> np.ndarray:
        """[..., slot]. rows: by default, the present ones."""
        rows = self.rows if rows is None else rows
        slots = np.zeros((*rows.shape[:-1], self.slots.size))
        slots[..., self._slots] = rows[..., self._columns].clip(-LARGEST, LARGEST)
        return slots

    def inputs(self, observations: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """Each observation, followed by the slots."""
        if not self.memory.size:
            return padded(observations, self.slots.size)
        return np.concatenate([observations, self.in_slots(rows)], -1, dtype=observations.dtype)

    def rows_of(self, other: Memory) -> np.ndarray:
        """The present rows of a memory that is part of this one."""
        return self.rows[:, [column for memory in other.columns for column in self.memory.columns[memory]]]

    def begin(self, observations: np.ndarray) -> None:
        self.rows = self._first_rows(observations) if self.memory.size else np.zeros((len(observations), 0))

    def restart(self, which: np.ndarray, observations: np.ndarray) -> None:
        """New episodes, in some of the environments."""
        if self.memory.size and which.any():
            self.rows[which] = self._first_rows(observations[which])

    def _first_rows(self, observations: np.ndarray) -> np.ndarray:
        seen, actions = observations[None], np.zeros((1, len(observations), *self._spec.actions.shape))
        return np.asarray(self.memory.before(self.signals.steps(seen, actions, seen, None))[0])

    def add(
        self,
        observations: np.ndarray,
        actions: np.ndarray,
        outcomes: np.ndarray,
        terminated: np.ndarray,
        info: Mapping[str, np.ndarray],
    ) -> None:
        """A step of each episode."""
        if self.memory.size:
            named = {key: values[None] for key, values in info.items()}
            steps = self.signals.steps(observations[None], actions[None], outcomes[None], terminated[None], named)
            self.rows = self.memory.after(steps, self.rows)[0]

    def follow(self, observations: np.ndarray, actions: np.ndarray, step: Step) -> np.ndarray:
        """Adds the step, and begins anew where it ended an episode. Returns the inputs of its outcomes."""
        self.add(observations, actions, step.outcomes, step.terminated, by_key(step.named, self._spec.info_keys))
        outcomes = self.inputs(step.outcomes)
        self.restart(step.ended, step.observations)
        return outcomes


class Recalling(Following):
    """Gives `act` its memory."""

    def __init__(self, act: Act, recall: Recall) -> None:
        self._act, self._recall = act, recall

    def __call__(self, observations: np.ndarray, masks: np.ndarray | None) -> np.ndarray:
        return self._act(self._recall.inputs(observations), masks)

    def begin(self, observations: np.ndarray) -> None:
        self._recall.begin(observations)

    def follow(self, observations: np.ndarray, actions: np.ndarray, step: Step) -> None:
        self._recall.follow(observations, actions, step)
