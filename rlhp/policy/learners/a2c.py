"""Advantage actor-critic (Mnih et al. 2016, synchronous): one gradient step for each rollout."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from rlhp.config.learners import ActorCriticSettings
from rlhp.core.spec import EnvSpec
from rlhp.core.transitions import flattened
from rlhp.networks.backends import Array, Backend, Weights
from rlhp.policy.learners.on_policy import Batch, OnPolicyLearner
from rlhp.policy.networks.actor_critic import ActorCritic
from rlhp.policy.networks.network_policy import for_batches
from rlhp.policy.rewards.sources import RewardSource


def policy_gradient_loss(xp: Backend, log_p: Array, advantages: Array) -> Array:
    """−mean(A log π). Arrays: [n]."""
    assert len(log_p.shape) == 1
    return -xp.mean(advantages * log_p)


class CachingPolicy(ActorCritic):
    """Caches activations as it acts on pictures, which spares A2C's one gradient step its forward pass.

    The activations are the features, and the output of each layer of the trunk that has weights. They are used only
    for the very inputs that they were computed from, and are dropped when the weights change.
    """

    WORKING_STATE = ("_cached_steps",)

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
            by_layer = zip(*(kept for _, kept in cached), strict=True)
            values, *activations = (self.xp.concat(steps, 0) for steps in by_layer)
        else:
            _, values, *activations = self._compiled_pass(flattened(inputs))
        return np.asarray(values), activations

    def forward_from(self, xp: Backend, weights: Weights, activations: Sequence[Array]) -> tuple[Array, Array]:
        """The outputs and gradients of `forward`. Compiling then drops each result that no gradient needs."""
        x, *outputs = activations
        for layer in self.trunk:
            x = layer(xp, weights, x, None)
            x = xp.known(x, outputs.pop(0)) if layer.learns else x
        return self.heads(xp, weights, x)

    def _forward_pass(self, inputs: Array) -> list[Array]:
        """The output, the values, and the activations."""
        activations = [x := self.encode(self.xp, self.weights, inputs)]
        for layer in self.trunk:
            x = layer(self.xp, self.weights, x, None)
            activations += [x] if layer.learns else []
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


class A2C(OnPolicyLearner):
    policy: CachingPolicy
    policy_class = CachingPolicy

    WORKING_STATE = ("policy",)

    def update(self, reward: RewardSource, learning_rate: float, actor_lr_scale: float = 1.0) -> dict[str, float]:
        values, activations = self.policy.activations(self.rollout.observations)
        batch = self.batch(reward, activations[0], values)
        return self.finish_update(self._compiled_step(activations, batch, float(learning_rate), float(actor_lr_scale)))

    def _step(self, activations: Sequence[Array], batch: Batch, rate: Array, actor_lr_scale: Array) -> Array:
        return self.step(
            lambda weights: self.policy.forward_from(self.xp, weights, activations),
            lambda log_p: policy_gradient_loss(self.xp, log_p, batch.advantages),
            batch,
            rate,
            actor_lr_scale,
        )

    @cached_property
    def _compiled_step(self) -> Callable[..., Array]:
        return self.xp.compile(self._step)
