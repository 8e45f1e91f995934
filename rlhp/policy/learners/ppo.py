"""Proximal policy optimisation (Schulman et al. 2017). All epochs and minibatches are one compiled call."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from rlhp.config.learners import PPOSettings
from rlhp.networks.backends import Array, Backend
from rlhp.policy.learners.on_policy import FIGURES, Batch, OnPolicyLearner
from rlhp.policy.networks.caching import CachingPolicy
from rlhp.policy.rewards.sources import RewardSource


def clipped_surrogate_loss(xp: Backend, log_p: Array, old_log_p: Array, advantages: Array, clip: float) -> Array:
    """−mean(min(ρ A, clip(ρ, 1 − ε, 1 + ε) A)), with ρ = π / π_old. Arrays: [n]."""
    assert len(log_p.shape) == 1
    ratio = xp.exp(log_p - old_log_p)
    return -xp.mean(xp.minimum(ratio * advantages, xp.clip(ratio, 1 - clip, 1 + clip) * advantages))


class PPO(OnPolicyLearner):
    settings: PPOSettings
    policy: CachingPolicy
    policy_class = CachingPolicy

    WORKING_STATE = ("policy",)

    def update(self, reward: RewardSource, learning_rate: float, actor_lr_scale: float = 1.0) -> dict[str, float]:
        """The clip keeps the policy near its own last weights, and importance weights make up for a stale actor's
        (Hilton et al. 2022). Clipped around those, it would have less room to move the staler they are.
        """
        policy, observations = self.policy, self.rollout.observations
        if policy.spec.observations.numbers and not policy.moments.count:  # or this update would see raw units
            policy.moments.observe(observations)
        values, (features,) = policy.activations(observations)
        batch = self.batch(reward, features, values)
        minibatches, rates = self._minibatches(len(values)), (float(learning_rate), float(actor_lr_scale))
        return self.finish_update(self._compiled_epochs(features, batch, minibatches, *rates))

    def _minibatches(self, n: int) -> np.ndarray:
        """[minibatch, row], for all epochs."""
        size = max(1, n // self.settings.minibatches)
        epochs = [self.rng.permutation(n)[: n - n % size] for _ in range(self.settings.epochs)]
        return np.concatenate(epochs).reshape(-1, size)

    def _epochs(self, features: Array, batch: Batch, minibatches: Array, rate: Array, actor_lr_scale: Array) -> Array:
        """A step on each minibatch. Returns the means of `FIGURES`."""
        xp, count = self.xp, minibatches.shape[0]

        def step(i: Array, totals: Array) -> Array:
            rows = minibatches[i]
            some_features, *rest = (xp.take(array, rows, 0) for array in (features, *batch))
            some = Batch(*rest)
            return totals + self.step(
                lambda weights: self.policy.forward(xp, weights, some_features),
                lambda log_p: clipped_surrogate_loss(xp, log_p, some.old_log_p, some.advantages, self.settings.clip),
                some,
                rate,
                actor_lr_scale,
            )

        return xp.loop(count, step, np.zeros(len(FIGURES), np.float32)) / count

    @cached_property
    def _compiled_epochs(self) -> Callable[..., Array]:
        return self.xp.compile(self._epochs)
