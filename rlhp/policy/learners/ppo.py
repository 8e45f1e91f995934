"""Proximal policy optimisation (Schulman et al. 2017). All epochs and minibatches are one graph call."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rlhp.config.policy import LearnerSettings
from rlhp.core.spec import EnvSpec
from rlhp.core.transitions import Transitions, flattened
from rlhp.networks import weights
from rlhp.networks.backend import tf
from rlhp.policy.learners.returns import advantages_and_returns, importance_weights
from rlhp.policy.networks.actor_critic import ActorCritic
from rlhp.policy.rewards.sources import RewardSource

_FIGURES = ("policy_loss", "value_loss", "entropy", "gradient_norm")


def clipped_surrogate_loss(log_p: tf.Tensor, old_log_p: tf.Tensor, advantages: tf.Tensor, clip: float) -> tf.Tensor:
    """−mean(min(ρ A, clip(ρ, 1 − ε, 1 + ε) A)), with ρ = π / π_old. Arrays: [n]."""
    tf.debugging.assert_rank(log_p, 1)
    ratio = tf.exp(log_p - old_log_p)
    return -tf.reduce_mean(tf.minimum(ratio * advantages, tf.clip_by_value(ratio, 1 - clip, 1 + clip) * advantages))


class _Batch(NamedTuple):
    """Each is [n, ...]. old_log_p: under the weights from before this update."""

    features: Any
    samples: Any
    masks: Any
    old_log_p: Any
    advantages: Any
    returns: Any


class PPO:
    def __init__(
        self, spec: EnvSpec, settings: LearnerSettings, rng: np.random.Generator, weights_rng: np.random.Generator
    ) -> None:
        self._settings = settings
        self._rng = rng
        self.policy = ActorCritic(spec, settings.network, weights_rng)
        self._adam = weights.Adam(self.policy.variables, self.policy.muon)
        policy, column = self.policy, tf.TensorSpec([None])
        batch = _Batch(
            policy.feature_signature, policy.distribution.signature, policy.mask_signature, column, column, column
        )
        signature = [batch, tf.TensorSpec([None, None], tf.int64), tf.TensorSpec([2])]
        self._graph = tf.function(self._descend, input_signature=signature, autograph=False)

    def observe(self, transitions: Transitions) -> None:
        self._transitions = transitions

    def update(self, reward: RewardSource, learning_rate: float, actor_share: float = 1.0) -> dict[str, float]:
        """On the latest rollout alone.

        The clip keeps the policy near its own last weights, and importance weights make up for a stale actor's
        (Hilton et al. 2022). Clipped around those, it would have less room to move the staler they are.
        """
        policy, transitions = self.policy, self._transitions
        if policy.spec.observations.numbers and not policy.moments.count:  # or this update would see raw units
            policy.moments.observe(transitions.observations)
        features = policy.features(flattened(transitions.observations))
        log_p, values = policy.log_probs(features, transitions), policy.values(features)
        ratios = importance_weights(log_p, transitions)
        advantages, returns = advantages_and_returns(
            transitions, reward, values, policy.values_of, self._settings, ratios
        )
        samples, masks = flattened(transitions.samples), flattened(transitions.masks)
        batch = _Batch(features, samples, masks, log_p, ratios * advantages, returns)
        figures = self._graph(
            batch, self._minibatches(len(features)), np.array([learning_rate, actor_share], np.float32)
        )
        policy.observe_inputs(flattened(transitions.observations))
        policy.refresh()
        return dict(zip(_FIGURES, figures.numpy().tolist(), strict=True))

    def _minibatches(self, n: int) -> np.ndarray:
        """[minibatch, row], for all epochs."""
        size = max(1, n // self._settings.ppo.minibatches)
        epochs = [self._rng.permutation(n)[: n - n % size] for _ in range(self._settings.ppo.epochs)]
        return np.concatenate(epochs).reshape(-1, size)

    def _descend(self, batch: _Batch, minibatches: tf.Tensor, rates: tf.Tensor) -> tf.Tensor:
        """Returns the means of `_FIGURES`."""
        count = tf.shape(minibatches)[0]

        def one(i: tf.Tensor, totals: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return i + 1, totals + self._step(_Batch(*(tf.gather(array, minibatches[i]) for array in batch)), rates)

        _, totals = tf.while_loop(lambda i, _: i < count, one, (0, tf.zeros(len(_FIGURES))), parallel_iterations=1)
        return totals / tf.cast(count, tf.float32)

    def _step(self, batch: _Batch, rates: tf.Tensor) -> tf.Tensor:
        settings = self._settings
        with tf.GradientTape() as tape:
            output, values = self.policy.forward(batch.features)
            log_p, entropy = self.policy.distribution.assess(output, batch.samples, batch.masks)
            policy_loss = clipped_surrogate_loss(log_p, batch.old_log_p, batch.advantages, settings.ppo.clip)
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
