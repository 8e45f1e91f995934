"""Varied behaviour for the first clips.

An untrained policy only trembles, so its clips look alike and a person can but guess. Rhythms and reflexes that are
drawn at random, and kept for a while, go somewhere: forwards or backwards, up or over.
"""

import numpy as np

from rlhp.core.spec import EnvSpec
from rlhp.networks.moments import InputMoments
from rlhp.policy.learners.interface import Decision

_CLIPS_EACH = 2
_BEATS_IN_A_CLIP, _BEAT_SPREAD = 3.5, 0.4
_RHYTHM, _BIAS, _NOISE = 0.7, 0.3, 0.1


class VariedBehaviour:
    """Each environment has its own oscillator for each action, and half of them a linear reflex too. For vectors."""

    def __init__(self, spec: EnvSpec, segment_length: int) -> None:
        self._actions = spec.actions
        self._length = segment_length
        self._moments = InputMoments(spec.observations)
        self._steps = 0

    def _draw(self, n: int, numbers: int, rng: np.random.Generator) -> None:
        size = self._actions.size
        period = max(self._length / _BEATS_IN_A_CLIP, 4) * np.exp(rng.normal(0, _BEAT_SPREAD, (n, 1)))
        self._speed, self._bias = 2 * np.pi / period, rng.normal(0, _BIAS, (n, size))
        self._cosine, self._sine = rng.normal(0, _RHYTHM, (2, n, size))
        self._reflex = rng.standard_normal((n, 1, 1)).clip(0) * rng.normal(0, numbers**-0.5, (n, size, numbers))

    def act(
        self, observations: np.ndarray, rng: np.random.Generator | None, masks: np.ndarray | None = None
    ) -> Decision:
        """Nothing learns from these steps, so they have no log-probabilities."""
        assert rng is not None
        if self._steps % (_CLIPS_EACH * self._length) == 0:
            self._draw(len(observations), observations.shape[1], rng)
        self._moments.observe(observations)
        self._steps += 1
        phase = self._speed * self._steps
        output = self._bias + self._cosine * np.cos(phase) + self._sine * np.sin(phase)
        output += (self._reflex @ self._moments.prepare(observations)[..., None])[..., 0]
        output += rng.normal(0, _NOISE, output.shape)
        chosen = self._actions.chosen(output, masks)
        return Decision(chosen, chosen, np.zeros(len(output)))
