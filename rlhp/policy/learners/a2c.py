"""Advantage actor-critic (Mnih et al. 2016, synchronous): one gradient step for each rollout."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rlhp.config.policy import LearnerSettings, PolicyNetworkSettings
from rlhp.core.spec import EnvSpec
from rlhp.core.transitions import Transitions, flattened
from rlhp.networks import weights
from rlhp.networks.backend import tf
from rlhp.policy.learners.returns import advantages_and_returns, importance_weights
from rlhp.policy.networks.actor_critic import ActorCritic, batch_graph
from rlhp.policy.rewards.sources import RewardSource

_FIGURES = ("policy_loss", "value_loss", "entropy", "gradient_norm")


def policy_gradient_loss(log_p: tf.Tensor, behaviour_log_p: tf.Tensor, advantages: tf.Tensor) -> tf.Tensor:
    """−mean(min(1, π / μ) A log π), with no gradient through the weight. Arrays: [n].

    The truncated importance weight (Espeholt et al. 2018) is 1 unless the behaviour policy μ is stale.
    """
    tf.debugging.assert_rank(log_p, 1)
    weight = tf.stop_gradient(tf.exp(tf.minimum(log_p - behaviour_log_p, 0.0)))
    return -tf.reduce_mean(weight * advantages * log_p)


class _Batch(NamedTuple):
    """Each is [n, ...], and `activations` a list of such."""

    activations: Any
    samples: Any
    masks: Any
    behaviour_log_p: Any
    advantages: Any
    returns: Any


class A2C:
    WORKING_STATE = ("policy",)

    def __init__(
        self, spec: EnvSpec, settings: LearnerSettings, rng: np.random.Generator, weights_rng: np.random.Generator
    ) -> None:
        self._settings = settings
        self.policy = CachingPolicy(spec, settings.network, weights_rng)
        self._adam = weights.Adam(self.policy.variables, self.policy.muon)
        policy, column = self.policy, tf.TensorSpec([None])
        batch = _Batch(
            policy.activation_signature, policy.distribution.signature, policy.mask_signature, column, column, column
        )
        self._graph = tf.function(self._step, input_signature=[batch, tf.TensorSpec([2])], autograph=False)

    def observe(self, transitions: Transitions) -> None:
        self._transitions = transitions

    def update(self, reward: RewardSource, learning_rate: float, actor_share: float = 1.0) -> dict[str, float]:
        """On the latest rollout alone."""
        policy, transitions = self.policy, self._transitions
        values, activations = policy.activations(transitions.observations)
        ratios = importance_weights(policy.log_probs(activations[0], transitions), transitions)
        targets = advantages_and_returns(transitions, reward, values, policy.values_of, self._settings, ratios)
        samples, masks, log_p = map(flattened, (transitions.samples, transitions.masks, transitions.log_probs))
        batch = _Batch(activations, samples, masks, log_p, *targets)
        figures = self._graph(batch, np.array([learning_rate, actor_share], np.float32))
        policy.observe_inputs(flattened(transitions.observations))
        policy.refresh()
        return dict(zip(_FIGURES, figures.numpy().tolist(), strict=True))

    def _step(self, batch: _Batch, rates: tf.Tensor) -> tf.Tensor:
        settings = self._settings
        with tf.GradientTape() as tape:
            output, values = self.policy.forward_from(batch.activations)
            log_p, entropy = self.policy.distribution.assess(output, batch.samples, batch.masks)
            policy_loss = policy_gradient_loss(log_p, batch.behaviour_log_p, batch.advantages)
            value_loss = tf.reduce_mean((values - batch.returns) ** 2)
            loss = policy_loss + settings.value_loss_coef * value_loss - settings.ent_coef * entropy
            loss += self.policy.bounds_loss(output)
        gradients, norm = tf.clip_by_global_norm(tape.gradient(loss, self._adam.targets), settings.max_grad_norm)
        rate, share = tf.unstack(rates)
        self._adam.apply(gradients, rate, self.policy.actors_shares(share))
        if settings.input_sparsity:
            self.policy.shrink_inputs(settings.input_sparsity * rate * share)
        return tf.stack([policy_loss, value_loss, entropy, norm])

    def state(self) -> dict[str, np.ndarray]:
        return weights.read(self._adam.variables)

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        weights.assign(self._adam.variables, state)


class CachingPolicy(ActorCritic):
    """Caches activations as it acts on pictures, which spares A2C's one gradient step its forward pass.

    The activations are the features, and the output of each layer of the trunk that has weights. They are used only
    for the very inputs that they were computed from, and are dropped when the weights change.
    """

    WORKING_STATE = ("_cached_steps",)

    def __init__(self, spec: EnvSpec, settings: PolicyNetworkSettings, rng: np.random.Generator) -> None:
        self._cache: deque[tuple[np.ndarray, list[tf.Tensor]]] = deque(maxlen=0)
        super().__init__(spec, settings, rng)
        shapes = [layer.output.shape for layer in self.trunk if layer.weights]
        self.activation_signature = [self.feature_signature, *map(tf.TensorSpec, shapes)]

    @property
    def _cached_steps(self) -> int | None:
        return self._cache.maxlen

    @_cached_steps.setter
    def _cached_steps(self, steps: int) -> None:
        self._cache = deque(maxlen=steps)

    def activations(self, observations: np.ndarray) -> tuple[np.ndarray, list[Any]]:
        """The values and the activations, each [time × env, ...], of observations [time, env, ...]."""
        inputs = self.moments.prepare(observations)
        if not self.spec.is_image:
            return self.values(flattened(inputs)), [flattened(inputs)]
        cached, self._cache = self._cache, deque(maxlen=len(inputs))
        if len(cached) == len(inputs) and all(map(np.array_equal, (seen for seen, _ in cached), inputs)):
            values, *activations = (tf.concat(steps, 0) for steps in zip(*(kept for _, kept in cached), strict=True))
        else:
            _, values, *activations = self._pass_graph(flattened(inputs))
        return values.numpy(), activations

    def forward_from(self, activations: Sequence[tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        """The outputs and gradients of `forward`. A graph then drops each result that no gradient needs."""
        x, *outputs = activations
        for layer in self.trunk:
            x = _known(layer(x), outputs.pop(0)) if layer.weights else layer(x)
        return self.heads(x)

    def _output(self, inputs: np.ndarray) -> np.ndarray:
        output, *kept = self._pass_graph(inputs)
        self._cache.append((inputs, kept))
        return np.asarray(output)

    @cached_property
    def _pass_graph(self) -> Callable[[np.ndarray], list[tf.Tensor]]:
        def forward_pass(inputs: tf.Tensor) -> list[tf.Tensor]:
            activations = [x := self.encode(inputs)]
            for layer in self.trunk:
                x = layer(x)
                activations += [x] if layer.weights else []
            return [*self.heads(x), *activations]

        return batch_graph(forward_pass, self.input_signature)

    def refresh(self) -> None:
        super().refresh()
        self._cache.clear()


def _known(tensor: tf.Tensor, value: tf.Tensor) -> tf.Tensor:
    """`tensor`, whose value is known already: gradients flow to it, and nothing reads it."""
    return tf.custom_gradient(lambda _: (tf.identity(value), lambda upstream: upstream))(tensor)
