"""Behaviour that is worth asking about.

An untrained policy only trembles, and a trained one does one thing, so their clips look alike. Rhythms, pushes and
reflexes that are drawn at random, and kept for a while, go somewhere: forwards or backwards, up or over.
"""

from typing import NamedTuple

import numpy as np

from rlhp.core.spec import EnvSpec
from rlhp.networks.moments import InputMoments
from rlhp.policy.learners.interface import Behaviour, Decision
from rlhp.policy.memory.recall import slots_of

_CLIPS_EACH = 2
_BEATS_IN_A_CLIP, _BEAT_SPREAD, _LEAST_PERIOD = 2.5, 0.7, 3
_RHYTHM, _BIAS, _NOISE = 0.7, 0.3, 0.1
_TOUCHED_SHARE, _REPLACED_SHARE = 0.5, 0.5  # of a policy's actions
_WEAKEST, _STRONGEST = 0.5, 1.6
_GENTLE_SHARE, _GENTLENESS = 0.3, (0.2, 0.7)
_MUTATION = 0.4


class Quirks(NamedTuple):
    """What each of n environments adds to its actions, in a network's units.

    speed: [n, 1], of its oscillator. reflex: [n, action, number]. kept: of a policy's own actions. Others: [n, action].
    """

    speed: np.ndarray
    bias: np.ndarray
    cosine: np.ndarray
    sine: np.ndarray
    reflex: np.ndarray
    kept: np.ndarray

    @classmethod
    def drawn(cls, spec: EnvSpec, n: int, segment_length: int, rng: np.random.Generator) -> "Quirks":
        """Half of them have a linear reflex."""
        size, (numbers,) = spec.actions.size, spec.observation_shape
        period = np.maximum(segment_length / _BEATS_IN_A_CLIP * rng.lognormal(0, _BEAT_SPREAD, (n, 1)), _LEAST_PERIOD)
        reflex = rng.standard_normal((n, 1, 1)).clip(0) * rng.normal(0, numbers**-0.5, (n, size, numbers))
        waves = rng.normal(0, _RHYTHM, (2, n, size))
        return cls(2 * np.pi / period, rng.normal(0, _BIAS, (n, size)), waves[0], waves[1], reflex, np.zeros((n, size)))

    def beside_a_policy(self, rng: np.random.Generator) -> "Quirks":
        """Each touches only some of the actions, so that the policy goes on with the rest. Some do all more gently."""
        n, size = self.bias.shape
        touched = (rng.random((n, size)) < _TOUCHED_SHARE) | (rng.integers(size, size=(n, 1)) == np.arange(size))
        is_gentle = rng.random((n, 1)) < _GENTLE_SHARE
        vigour = np.where(is_gentle, rng.uniform(*_GENTLENESS, (n, 1)), 1)
        strength = touched * vigour**2 * _WEAKEST * (_STRONGEST / _WEAKEST) ** rng.random((n, 1))
        beats = strength * (rng.random((n, 1)) < 0.5)
        kept = vigour * ~(touched & ~is_gentle & (rng.random((n, 1)) < _REPLACED_SHARE))
        pushes = 2 * self.bias * strength
        return Quirks(
            self.speed, pushes, self.cosine * beats, self.sine * beats, self.reflex * strength[..., None], kept
        )

    def mutated(self, rng: np.random.Generator) -> "Quirks":
        *changed, kept = self
        return Quirks._make([*(own * rng.lognormal(0, _MUTATION, own.shape) for own in changed), kept])

    def take(self, rows: np.ndarray) -> "Quirks":
        return Quirks._make(array[rows] for array in self)


class VariedBehaviour:
    """For vectors. With no `quirks`, it draws new ones every few clips. policy: what they are added to.

    moments: of earlier observations, so that a reflex means what it did then.
    """

    def __init__(
        self,
        spec: EnvSpec,
        segment_length: int,
        policy: Behaviour | None = None,
        quirks: Quirks | None = None,
        moments: InputMoments | None = None,
    ) -> None:
        self._spec, self._length, self._policy = spec, segment_length, policy
        self._quirks, self._draws = quirks, quirks is None
        self._moments = moments or InputMoments(spec.observations)
        self._steps, self.slots = 0, slots_of(policy)

    def act(
        self, observations: np.ndarray, rng: np.random.Generator | None, masks: np.ndarray | None = None
    ) -> Decision:
        """Nothing learns from these steps, so they have no log-probabilities."""
        assert rng is not None
        actions, seen = self._spec.actions, observations[:, : self._spec.observation_shape[0]]  # without any memory
        if self._quirks is None or (self._draws and self._steps % (_CLIPS_EACH * self._length) == 0):
            self._quirks = Quirks.drawn(self._spec, len(seen), self._length, rng)
        self._moments.observe(seen)
        self._steps += 1
        quirks, phase = self._quirks, self._quirks.speed * self._steps
        output = quirks.bias + quirks.cosine * np.cos(phase) + quirks.sine * np.sin(phase)
        output += (quirks.reflex @ self._moments.prepare(seen)[..., None])[..., 0]
        if self._policy:
            output += quirks.kept * actions.features(self._policy.act(observations, rng, masks).actions)
        chosen = actions.chosen(output + rng.normal(0, _NOISE, output.shape), masks)
        return Decision(chosen, chosen, np.zeros(len(output)))
