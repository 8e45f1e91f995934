"""What A2C and PPO share: turning the latest rollout into a batch, and a gradient step on an actor-critic."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from rlhp.config.learners import OnPolicySettings
from rlhp.core.spec import EnvSpec
from rlhp.core.transitions import Transitions, flattened
from rlhp.networks.backends import Array, Backend, Weights, assign, read
from rlhp.networks.optimisers import Adam
from rlhp.policy.learners.returns import advantages_and_returns, importance_weights
from rlhp.policy.networks.actor_critic import ActorCritic
from rlhp.policy.networks.distributions import ActionDistribution, overshoot
from rlhp.policy.networks.network_policy import observed_shape
from rlhp.policy.rewards.sources import RewardSource

FIGURES = ("policy_loss", "value_loss", "entropy", "gradient_norm")

_OVERSHOOT_COST = 0.05
_STANDING_OUT = 15


class Batch(NamedTuple):
    """A rollout's steps. Each is [n, ...].

    old_log_p: of the samples, under the policy π as it was before this update.
    advantages: weighted by min(1, π / μ), which is 1 unless the policy μ that acted is stale (Espeholt et al. 2018).
    """

    samples: Array
    masks: Array
    old_log_p: Array
    advantages: Array
    returns: Array


class OnPolicyLearner:
    """It learns from its latest rollout alone, which is `rollout`. A subclass has `update`."""

    policy_class = ActorCritic

    def __init__(
        self,
        spec: EnvSpec,
        settings: OnPolicySettings,
        rng: np.random.Generator,
        weights_rng: np.random.Generator,
        xp: Backend,
    ) -> None:
        self.settings, self.rng, self.xp = settings, rng, xp
        self.policy = self.policy_class(spec, settings.network, weights_rng, xp)
        self._adam = Adam(xp, self.policy.weights, self.policy.trained, self.policy.muon)

    def observe(self, transitions: Transitions) -> None:
        self.rollout = transitions

    def batch(self, reward: RewardSource, features: Array, values: np.ndarray) -> Batch:
        """features, values: the policy's, of the rollout's observations."""
        policy, rollout = self.policy, self.rollout
        log_p = policy.log_probs(features, rollout)
        importance = importance_weights(log_p, rollout)
        targets = advantages_and_returns(rollout, reward, values, policy.values_of, self.settings, importance)
        return Batch(flattened(rollout.samples), flattened(rollout.masks), *map(np.float32, (log_p, *targets)))

    def step(
        self,
        forward: Callable[[Weights], tuple[Array, Array]],
        policy_loss_of: Callable[[Array], Array],
        batch: Batch,
        rate: Array,
        actor_lr_scale: Array,
    ) -> Array:
        """One gradient step, inside a compiled function. Returns `FIGURES`.

        forward: gives the batch's outputs and values. policy_loss_of: takes the samples' log-probabilities.
        """
        xp, policy, settings, actions = self.xp, self.policy, self.settings, self.policy.spec.actions

        def loss(weights: Weights) -> tuple[Array, list[Array]]:
            output, values = forward(weights)
            distribution = ActionDistribution(xp, actions, weights, output, batch.masks)
            policy_loss, entropy = policy_loss_of(distribution.log_prob(batch.samples)), distribution.entropy()
            value_loss = xp.mean(xp.square(values - batch.returns))
            total = policy_loss + settings.value_loss_coef * value_loss - settings.ent_coef * entropy
            # A mean far past a bound has all its samples clipped to one action, and nothing else is tried there.
            if actions.amounts:
                total += _OVERSHOOT_COST * overshoot(xp, actions, output[:, actions.logits :])
            return total, [policy_loss, value_loss, entropy]

        shares = {name: actor_lr_scale for name in policy.trained if not name.startswith("critic.")}
        figures, norm = self._adam.minimise(loss, rate, settings.max_grad_norm, shares)
        if settings.input_sparsity and not policy.spec.is_image:
            for name in ("actor.dense1/kernel", "critic.dense1/kernel"):
                amount = settings.input_sparsity * rate * actor_lr_scale
                policy.weights[name] = _shrunk(xp, policy.weights[name], amount, observed_shape(policy.spec)[0])
        return xp.stack([*figures, norm])

    def finish_update(self, figures: Array) -> dict[str, float]:
        """Lets the policy act on what it has learned, and names the figures."""
        self.policy.observe_inputs(flattened(self.rollout.observations))
        self.policy.refresh()
        return dict(zip(FIGURES, np.asarray(figures).tolist(), strict=True))

    def state(self) -> dict[str, np.ndarray]:
        return read(self._adam.state)

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        assign(self._adam.state, state)


def _shrunk(xp: Backend, kernel: Array, amount: Array, observed: int) -> Array:
    """Group lasso's proximal step on a first layer: each input's root mean square weight falls by `amount`, to 0.

    Inputs that stand well out are spared, or they would wear away once the policy has little left to learn.
    observed: how many are no slots for memory.
    """
    sizes = xp.sqrt(xp.mean(kernel**2, 1, keepdims=True))
    is_spared = sizes > _STANDING_OUT * (xp.mean(sizes[:observed]) + amount)
    return kernel * xp.where(is_spared, 1.0, xp.relu(1 - amount / (sizes + 1e-12)))
