"""An actor's own side. Nothing here, or in what it is sent, loads TensorFlow."""

import time
from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
import numpy as np

from rlhp.core.segments import Capture, Recording, ReplayPart
from rlhp.policy.acting.actor import Actor, Rollout
from rlhp.policy.learners.interface import Behaviour

_SECONDS_BETWEEN_ANSWERS = 0.25


@dataclass(frozen=True)
class Order:
    """For one rollout. epoch: when it changes, new episodes begin. behaviour: None for the same as before."""

    epoch: int
    behaviour: Behaviour | None

    def __reduce__(self) -> tuple[Any, ...]:
        """By cloudpickle, since a plug-in's policy may live in `__main__`."""
        return _received, (self.epoch, cloudpickle.dumps(self.behaviour))


def _received(epoch: int, behaviour: bytes) -> Order:
    return Order(epoch, cloudpickle.loads(behaviour))


class RemoteActor:
    """first_env: where its environments begin, among all the actors'. stack: as the spec's."""

    def __init__(self, actor: Actor, capture: Capture, first_env: int, stack: int) -> None:
        self._actor, self._capture, self._first_env, self._stack = actor, capture, first_env, stack
        self._epoch: int | None = None
        self._behaviour: Behaviour
        self._work: Generator[None, None, Rollout]

    def __call__(self, order: Order | None) -> "PackedRollout | None":
        """Begins an order, or goes on with it. None says that it is alive, and has not finished."""
        if order:
            if self._epoch is None:
                self._actor.start(self._capture)
            elif self._epoch != order.epoch:
                self._actor.reset()
            self._epoch, self._behaviour = order.epoch, order.behaviour or self._behaviour
            self._work = self._actor.collect(self._behaviour)
        deadline = time.monotonic() + _SECONDS_BETWEEN_ANSWERS
        try:
            while time.monotonic() < deadline:
                next(self._work)
        except StopIteration as end:
            return PackedRollout.of(self._renumbered(end.value), self._stack)
        return None

    def _renumbered(self, rollout: Rollout) -> Rollout:
        first = self._first_env
        recordings = (self._moved(recording) for recording in rollout.recordings)
        episode = None if first else rollout.episode
        return replace(rollout, envs=first + rollout.envs, recordings=tuple(recordings), episode=episode)

    def _moved(self, recording: Recording) -> Recording:
        assert recording.place
        footage, env = recording.footage, self._first_env + recording.place.env
        footage = replace(footage, env=env) if isinstance(footage, ReplayPart) else footage
        return replace(recording, footage=footage, place=recording.place._replace(env=env))

    def close(self) -> None:
        self._actor.close()


@dataclass(frozen=True)
class PackedRollout:
    """A rollout that holds each frame once, where `Transitions` hold a game's eight times.

    Its observations are the first step's alone, and its outcomes only their newest frames.
    openings: the first observations of the episodes that began within it, in order.
    """

    rollout: Rollout
    openings: np.ndarray
    stack: int

    @classmethod
    def of(cls, rollout: Rollout, stack: int) -> "PackedRollout":
        whole = rollout.transitions
        newest = whole.outcomes[:, :, -1:] if stack else whole.outcomes
        short = replace(whole, observations=whole.observations[0], outcomes=newest)
        return cls(replace(rollout, transitions=short), whole.observations[1:][whole.ended[:-1]], stack)

    def opened(self) -> Rollout:
        short, openings = self.rollout.transitions, iter(self.openings)
        observations = np.empty((len(short.outcomes), *short.observations.shape), short.observations.dtype)
        outcomes = np.empty_like(observations) if self.stack else short.outcomes
        for t, ended_before in enumerate([np.zeros(0), *short.ended[:-1]]):
            observations[t] = outcomes[t - 1] if t else short.observations
            for env in np.flatnonzero(ended_before):
                observations[t, env] = next(openings)
            if self.stack:
                outcomes[t, :, :-1], outcomes[t, :, -1:] = observations[t, :, 1:], short.outcomes[t]
        return replace(self.rollout, transitions=replace(short, observations=observations, outcomes=outcomes))
