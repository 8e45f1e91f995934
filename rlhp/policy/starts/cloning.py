"""Starts a policy as a clone: of demonstrations, and of a start policy by DAgger (Ross et al. 2011).

A clone drifts into states that its examples lack. So it plays, and the start policy says what it would have done.
"""

from collections.abc import Generator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rlhp.core.actions import Actions
from rlhp.core.episodes import RecordedEpisode
from rlhp.core.errors import UsageError
from rlhp.core.spec import EnvSpec
from rlhp.core.transitions import flattened
from rlhp.envs.acting import Act
from rlhp.networks.backends import Array, Backend, Weights
from rlhp.networks.optimisers import Adam
from rlhp.policy.acting.actor import Acting
from rlhp.policy.learners.interface import Decision, Policy
from rlhp.policy.memory.recall import padded, slots_of
from rlhp.policy.memory.relabelling import without_memory
from rlhp.policy.memory.remembering import learned_part
from rlhp.policy.networks.network_policy import NetworkPolicy

_ROUNDS = 5
_ROUND_SHARE, _LEAST_ROUND_STEPS, _MOST_ROUND_STEPS = 0.04, 2000, 10_000
_MOST_BYTES = 256 << 20
_BATCHES, _BATCH_SIZE, _RATE = 1500, 256, 3e-3
_PICTURE_BATCHES, _PICTURE_BATCH_SIZE, _PICTURE_RATE = 400, 64, 1e-3
_BATCHES_BETWEEN_PAUSES = 20
_OTHER_ACTIONS = 0.05  # of a discrete clone's choices, so that it still explores
_HUBER_DELTA = 0.05  # beyond this the loss is linear, so a switch between two actions is not averaged away
_NOISE = 0.2  # on the start policy's continuous actions while it plays


class _Examples(NamedTuple):
    observations: np.ndarray
    actions: np.ndarray


class Cloning:
    """steps: those that it has played, which no total counts."""

    def __init__(
        self, spec: EnvSpec, start: Act | None, demonstrations: Sequence[RecordedEpisode], rng: np.random.Generator
    ) -> None:
        self._spec, self._start, self._rng = spec, start, rng
        self._examples = [_Examples(spec.unstacked(e.observations)[:-1], e.actions) for e in demonstrations]
        self.steps = 0

    def run(self, policy: Policy, actor: Acting, total_steps: int) -> Generator[None, None, None]:
        player, policy = policy, learned_part(policy)
        if not isinstance(policy, NetworkPolicy):
            raise UsageError("This learner's policy cannot be cloned into. Choose another --algo.")
        step = policy.xp.compile(partial(_step, policy, Adam(policy.xp, policy.weights, policy.trained)))
        for number in range(_ROUNDS if self._start else 1):
            if self._start:
                yield from self._play(player if number else self, actor, self._start, total_steps)
            examples = _Examples(*map(np.concatenate, zip(*self._examples, strict=True)))
            examples = examples._replace(observations=padded(examples.observations, policy.spec.observations.slots))
            if not number:
                policy.observe_inputs(examples.observations)
                # The clone depends on how its inputs are scaled, so that may change only slowly from now on.
                policy.set_statistics_count(total_steps)
            yield from self._fit(policy, step, examples, 1 if self._start else 3)
            policy.finish_cloning()
        self._examples = []
        actor.reset()

    def act(
        self, observations: np.ndarray, rng: np.random.Generator | None, masks: np.ndarray | None = None
    ) -> Decision:
        """As the start policy."""
        assert self._start is not None
        chosen, actions = self._start(observations, masks), self._spec.actions
        if actions.amounts:
            noise = self._rng.normal(0, _NOISE, (len(chosen), actions.amounts))
            chosen = actions.chosen(actions.features(chosen) + np.pad(noise, ((0, 0), (actions.logits, 0))))
        return Decision(chosen, chosen, np.zeros(len(chosen)))

    def _play(self, player: Any, actor: Acting, start: Act, total_steps: int) -> Generator[None, None, None]:
        wanted = np.clip(_ROUND_SHARE * total_steps, _LEAST_ROUND_STEPS, _MOST_ROUND_STEPS)
        size = np.prod(self._spec.observation_shape) * np.dtype(self._spec.observation_dtype).itemsize
        end = self.steps + min(wanted, total_steps, _MOST_BYTES / _ROUNDS / size)
        actor.reset()
        while self.steps < end:
            transitions = without_memory((yield from actor.collect(player)).transitions, slots_of(player).size)
            observations, masks = flattened(transitions.observations), flattened(transitions.masks)
            self._examples.append(_Examples(observations, start(observations, masks if masks.size else None)))
            self.steps += len(observations)
            yield

    def _fit(self, policy: NetworkPolicy, step: Any, examples: _Examples, effort: int) -> Generator[None, None, None]:
        batches, size, rate = (
            (_PICTURE_BATCHES, _PICTURE_BATCH_SIZE, _PICTURE_RATE)
            if self._spec.is_image
            else (_BATCHES, _BATCH_SIZE, _RATE)
        )
        inputs, targets = policy.moments.prepare(examples.observations), self._targets(policy, examples.actions)
        for done in range(total := effort * batches):
            rows = self._rng.integers(len(inputs), size=size)
            step(inputs[rows], targets[rows], rate * (1 - done / total))
            if done % _BATCHES_BETWEEN_PAUSES == 0:
                yield

    def _targets(self, policy: NetworkPolicy, chosen: np.ndarray) -> np.ndarray:
        actions = self._spec.actions
        features = actions.features(chosen).astype(np.float32)
        switches = (1 - _OTHER_ACTIONS) * features + _OTHER_ACTIONS * actions.uniform
        return np.where(np.arange(actions.size) < actions.logits, switches, features.clip(-policy.reach, policy.reach))


def _step(policy: NetworkPolicy, adam: Adam, inputs: Array, targets: Array, rate: Array) -> None:
    def loss(weights: Weights) -> tuple[Array, None]:
        return cloning_loss(policy.xp, policy.spec.actions, policy.action(policy.xp, weights, inputs), targets), None

    adam.minimise(loss, rate)


def cloning_loss(xp: Backend, actions: Actions, output: Array, targets: Array) -> Array:
    """Cross-entropy for discrete actions, and a Huber loss for continuous ones. Arrays: [n, size]."""
    ends = np.cumsum(actions.groups, dtype=int)
    *switches, (means, amounts) = zip(xp.split(output, ends, 1), xp.split(targets, ends, 1), strict=True)
    losses = [-shares * xp.log_softmax(logits) for logits, shares in switches]
    losses.append(xp.sqrt(xp.square(means - amounts) + _HUBER_DELTA**2))
    return xp.mean(xp.sum(xp.concat(losses, 1), 1))
