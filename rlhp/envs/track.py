"""Cuts one environment's steps into segments. A segment never spans a reset."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rlhp.core.segments import Frames, Origin, Place, Recording, Replay, ReplayPart, Segment, States
from rlhp.core.signals import by_key

Shot = Frames | np.ndarray | None  # what is kept to show one step: its frame, MuJoCo's state, or nothing


class Taken(NamedTuple):
    """One step. info: if a teacher may want it. named: its entries that terms name."""

    before: np.ndarray
    action: np.ndarray
    outcome: np.ndarray
    true_reward: float
    shot: Shot
    info: dict[str, Any] | None
    named: dict[str, float] | None = None


def footage_of(shots: Sequence[Any]) -> Frames | States | None:
    """None unless every step has its shot."""
    if any(shot is None for shot in shots):
        return None
    if isinstance(shots[0], Frames):
        readings = tuple(row for shot in shots for row in shot.readings)
        return Frames(shots[0].shape, tuple(shot.deflated[0] for shot in shots), readings)
    return States.of(np.stack(shots))


@dataclass
class Track:
    """Follows the running episode of the environment `env`, and cuts segments of `length` steps.

    most_actions: so many of an episode's first are kept in `actions`. stack, hides_ends: as in `EnvSpec`.
    seed: None if the episode cannot be replayed. paid: the sum of the rewards that the learner was given.
    """

    env: int
    length: int
    most_actions: float
    stack: int = 0
    hides_ends: bool = False
    seed: int | None = None
    steps: int = 0
    true_return: float = 0.0
    paid: float = 0.0
    actions: list[np.ndarray] = field(default_factory=list)
    latest: deque[Taken] = field(default_factory=deque)

    def begin(self, seed: int | None) -> None:
        self.seed, self.actions, self.latest = seed, [], deque(maxlen=self.length)
        self.steps, self.true_return, self.paid = 0, 0.0, 0.0

    def add(self, step: Taken, paid: float, terminated: bool, ended: bool) -> Recording | None:
        """Returns the segment that this step completes, if any."""
        _, action, _, true_reward, *_ = step
        self.latest.append(step)
        if self.steps < self.most_actions:
            self.actions.append(action)
        self.true_return, self.paid, self.steps = self.true_return + true_reward, self.paid + paid, self.steps + 1
        return self._cut(terminated) if ended or not self.steps % self.length else None

    def _cut(self, terminated: bool) -> Recording | None:
        """A real end is padded. What a time limit cuts short reaches back into the segment before, if there is one."""
        rest, is_padded = self.steps % self.length, terminated and not self.hides_ends
        if terminated and self.hides_ends and rest and self.steps > self.length:
            return None
        steps = list(self.latest)[-rest if is_padded else 0 :]
        before, taken, outcomes, rewards, shots, infos, named = zip(*steps, strict=True)
        seen = [*before[0], *(frames[-1] for frames in outcomes)] if self.stack else [before[0], *outcomes]
        start, length = self.steps - len(taken), self.length if is_padded else len(taken)
        origin = None if self.seed is None else Origin(self.seed, start)
        segment = Segment(np.array(seen), np.array(taken), length, None, by_key(named, named[0] or ()), origin)
        footage: Frames | States | ReplayPart | None = footage_of(shots)
        if footage is None and self.seed is not None:
            footage = ReplayPart(self.env, self.seed, segment.actions, start)
        told = tuple(info for info in infos if info is not None)
        return Recording(segment, np.array(rewards), footage, told, Place(self.env, start))

    @property
    def latest_shot(self) -> Shot:
        return self.latest[-1].shot if self.latest else None

    @property
    def episode(self) -> Replay | None:
        return Replay(self.seed, np.array(self.actions), 0) if self.seed is not None and self.actions else None
