"""Actor-critics that keep what they compute as they act on pictures, so that the update need not compute it again."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from rlhp.config.learners import ActorCriticSettings
from rlhp.core.spec import EnvSpec
from rlhp.core.transitions import flattened
from rlhp.networks.backends import Array, Backend, Weights
from rlhp.policy.networks.actor_critic import ActorCritic
from rlhp.policy.networks.network_policy import for_batches


class CachingPolicy(ActorCritic):
    """Keeps the values, and as its activations the features.

    They are used only for the very inputs that they were computed from, and are dropped when the weights change.
    """

    WORKING_STATE = ("_cached_steps",)
    _keeps_trunk = False

    def __init__(self, spec: EnvSpec, settings: ActorCriticSettings, rng: np.random.Generator, xp: Backend) -> None:
        self._cache: deque[tuple[np.ndarray, list[Array]]] = deque(maxlen=0)
        self._compiled_pass = for_batches(xp, self._forward_pass)
        super().__init__(spec, settings, rng, xp)

    @property
    def _cached_steps(self) -> int | None:
        return self._cache.maxlen

    @_cached_steps.setter
    def _cached_steps(self, steps: int) -> None:
        self._cache = deque(maxlen=steps)

    def activations(self, observations: np.ndarray) -> tuple[np.ndarray, list[Array]]:
        """The values and the activations, each [time × env, ...], of observations [time, env, ...]."""
        inputs = self.moments.prepare(observations)
        if not self.spec.is_image:
            return self.values(flattened(inputs)), [flattened(inputs)]
        cached, self._cache = self._cache, deque(maxlen=len(inputs))
        if len(cached) == len(inputs) and all(map(np.array_equal, (seen for seen, _ in cached), inputs)):
            by_step = [kept for _, kept in cached]
        else:
            by_step = [list(self._compiled_pass(step)[1:]) for step in inputs]
        values, *activations = (self.xp.concat(steps, 0) for steps in zip(*by_step, strict=True))
        return np.asarray(values), activations

    def _forward_pass(self, inputs: Array) -> list[Array]:
        """The output, the values, and the activations."""
        activations = [x := self.encode(self.xp, self.weights, inputs)]
        for layer in self.trunk:
            x = layer(self.xp, self.weights, x, None)
            activations += [x] if layer.learns and self._keeps_trunk else []
        return [*self.heads(self.xp, self.weights, x), *activations]

    def _acting_output(self, inputs: np.ndarray) -> np.ndarray:
        if not self.spec.is_image:
            return super()._acting_output(inputs)
        output, *kept = self._compiled_pass(inputs)
        self._cache.append((inputs, kept))
        return np.asarray(output)

    def refresh(self) -> None:
        super().refresh()
        self._cache.clear()


class TrunkCachingPolicy(CachingPolicy):
    """Also keeps the output of each layer of the trunk that has weights. That spares one step its forward pass."""

    _keeps_trunk = True

    def forward_from(self, xp: Backend, weights: Weights, activations: Sequence[Array]) -> tuple[Array, Array]:
        """The outputs and gradients of `forward`. Compiling then drops each result that no gradient needs."""
        x, *outputs = activations
        for layer in self.trunk:
            x = layer(xp, weights, x, None)
            x = xp.known(x, outputs.pop(0)) if layer.learns else x
        return self.heads(xp, weights, x)
