"""Drawing actions in NumPy, given a network's output [n, action]. Actors use this without TensorFlow."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rlhp.core.actions import Actions
from rlhp.networks.moments import InputMoments
from rlhp.networks.twins import Twin
from rlhp.policy.learners.interface import Decision

ILLEGAL = -1e9  # a logit; with −∞, the entropy would be NaN
LOG_2, HALF_LOG_2PI = float(np.log(2)), float(np.log(2 * np.pi) / 2)
LOG_STD_CENTRE, LOG_STD_RANGE = -1.5, 3.5  # so a squashed Gaussian's log σ lies between −5 and 2
AT_FIRST = float(np.arctanh(-LOG_STD_CENTRE / LOG_STD_RANGE))  # σ = 1, under which its actions are about uniform

Draw = Callable[[np.ndarray, np.random.Generator | None, np.ndarray | None], Decision]


@dataclass(frozen=True)
class CategoricalDraw:
    """One for each of the space's groups. The output is their logits."""

    actions: Actions

    def __call__(self, output: np.ndarray, rng: np.random.Generator | None, masks: np.ndarray | None) -> Decision:
        offsets, groups = self.actions.offsets, self.actions.groups
        output = output if masks is None else np.where(masks, output, ILLEGAL)
        noisy = output if rng is None else output + rng.gumbel(size=output.shape)
        samples = np.stack([noisy[:, first : first + n].argmax(1) for first, n in zip(offsets, groups, strict=True)], 1)
        chosen = np.take_along_axis(output, samples + offsets, 1)
        log_probs = (chosen - np.logaddexp.reduceat(output, offsets, 1)).sum(1)
        samples = samples.reshape(-1, *self.actions.shape)
        return Decision(samples, samples, log_probs)


class GaussianDraw:
    """The output is the mean."""

    def __init__(self, actions: Actions, log_std: np.ndarray) -> None:
        self._actions = actions
        self._std, self._log_peak = np.exp(log_std), -float((log_std + HALF_LOG_2PI).sum())

    def __call__(self, output: np.ndarray, rng: np.random.Generator | None, masks: np.ndarray | None) -> Decision:
        noise = np.zeros_like(output) if rng is None else rng.standard_normal(output.shape, np.float32)
        samples = output + self._std * noise
        return Decision(self._actions.scaled(samples), samples, self._log_peak - 0.5 * (noise**2).sum(1))


@dataclass(frozen=True)
class MixedDraw:
    """The output is the switches' logits, and then the amounts' means. The two are drawn independently."""

    switches: CategoricalDraw
    amounts: GaussianDraw

    def __call__(self, output: np.ndarray, rng: np.random.Generator | None, masks: np.ndarray | None) -> Decision:
        logits = self.switches.actions.logits
        first, second = self.switches(output[:, :logits], rng, masks), self.amounts(output[:, logits:], rng, None)
        actions = np.concatenate([first.actions, second.actions], 1, dtype=second.actions.dtype)
        samples = np.concatenate([first.samples, second.samples], 1, dtype=np.float32)
        return Decision(actions, samples, first.log_probs + second.log_probs)


class SquashedDraw:
    """The output is the means, and then what sets the deviations. correlation: of the noise, from step to step."""

    WORKING_STATE = ("_noise",)

    def __init__(self, actions: Actions, correlation: float) -> None:
        self._actions, self._correlation, self._noise = actions, correlation, np.zeros(0, np.float32)

    def __call__(self, output: np.ndarray, rng: np.random.Generator | None, masks: np.ndarray | None) -> Decision:
        n = self._actions.size
        log_std = LOG_STD_CENTRE + LOG_STD_RANGE * np.tanh(output[:, n:] + AT_FIRST)
        noise = np.zeros_like(log_std) if rng is None else self._next_noise(log_std.shape, rng)
        u = output[:, :n] + np.exp(log_std) * noise
        log_slope, samples = 2 * (LOG_2 - np.logaddexp(u, -u)), np.tanh(u)
        log_probs = -(0.5 * noise**2 + log_std + HALF_LOG_2PI + log_slope).sum(1)
        return Decision(self._actions.scaled(samples), samples, log_probs)

    def _next_noise(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        fresh, keep = rng.standard_normal(shape, np.float32), self._correlation
        self._noise = keep * self._noise + (1 - keep**2) ** 0.5 * fresh if self._noise.shape == shape else fresh
        return self._noise


@dataclass(frozen=True)
class Snapshot:
    """A policy as it was, which later updates leave alone."""

    moments: InputMoments
    network: Twin
    draw: Draw

    def act(
        self, observations: np.ndarray, rng: np.random.Generator | None, masks: np.ndarray | None = None
    ) -> Decision:
        return self.draw(self.network(self.moments.prepare(observations)), rng, masks)
