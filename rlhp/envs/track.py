"""Cuts one environment's steps into segments as `Recorder` does, at the least cost for each step."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from rlhp.core.segments import Footage, Frames, Recording, Replay, ReplayPart, Segment


class Taken(NamedTuple):
    """One step. frame: deflated, with its shape, if it was drawn. info: if a teacher may want it."""

    before: np.ndarray
    action: np.ndarray
    outcome: np.ndarray
    true_reward: float
    frame: Frames | None
    info: dict[str, Any] | None


class Track:
    """true_return, paid, steps: of the running episode."""

    def __init__(self, number: int, length: int, shown_steps: int) -> None:
        """shown_steps: of a whole episode, so many are kept for whoever watches."""
        self._number, self._length, self._shown_steps = number, length, shown_steps
        self.begin(None)

    def begin(self, seed: int | None) -> None:
        """seed: None if the episode cannot be replayed."""
        self._seed, self._latest = seed, deque[Taken](maxlen=self._length)
        self._opening: list[np.ndarray] = []
        self.true_return = self.paid = 0.0
        self.steps = 0

    def add(self, step: Taken, paid: float, terminated: bool, ended: bool) -> Recording | None:
        self._latest.append(step)
        if self.steps < self._shown_steps:
            self._opening.append(step.action)
        self.true_return, self.paid, self.steps = self.true_return + step.true_reward, self.paid + paid, self.steps + 1
        rest = self.steps % self._length
        if rest and not ended:
            return None
        steps = list(self._latest)[-rest if terminated else 0 :]
        actions = np.array([one.action for one in steps])
        observations = np.array([steps[0].before, *(one.outcome for one in steps)])
        segment = Segment(observations, actions, self._length if terminated else len(steps))
        footage: Footage | None = None
        if all(frames := [one.frame for one in steps]):
            footage = Frames(frames[0].shape, tuple(frame.deflated[0] for frame in frames))  # type: ignore[union-attr]
        elif self._seed is not None:
            footage = ReplayPart(self._number, self._seed, actions, self.steps - len(steps))
        infos = tuple(one.info for one in steps if one.info is not None)
        return Recording(segment, np.array([one.true_reward for one in steps], np.float32), footage, infos)

    @property
    def seed(self) -> int | None:
        return self._seed

    @property
    def latest_frame(self) -> Frames | None:
        return self._latest[-1].frame if self._latest else None

    @property
    def episode(self) -> Replay | None:
        return Replay(self._seed, np.array(self._opening), 0) if self._seed is not None and self._opening else None
