"""Advantage actor-critic (Mnih et al. 2016, synchronous): one gradient step for each rollout."""

from collections.abc import Callable, Sequence
from functools import cached_property

from rlhp.networks.backends import Array, Backend
from rlhp.policy.learners.on_policy import Batch, OnPolicyLearner
from rlhp.policy.networks.caching import TrunkCachingPolicy
from rlhp.policy.rewards.sources import RewardSource


def policy_gradient_loss(xp: Backend, log_p: Array, advantages: Array) -> Array:
    """−mean(A log π). Arrays: [n]."""
    assert len(log_p.shape) == 1
    return -xp.mean(advantages * log_p)


class A2C(OnPolicyLearner):
    policy: TrunkCachingPolicy
    policy_class = TrunkCachingPolicy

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
