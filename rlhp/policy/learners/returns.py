"""Advantages and returns, from a critic of states."""

from collections.abc import Callable

import numpy as np

from rlhp.config.learners import OnPolicySettings
from rlhp.core.ends import absorbing_value
from rlhp.core.transitions import Transitions
from rlhp.policy.rewards.sources import RewardSource

# Observations [n, ...] to values [n].
Critic = Callable[[np.ndarray], np.ndarray]


def advantages(
    rewards: np.ndarray,
    values: np.ndarray,
    next_values: np.ndarray,
    ended: np.ndarray,
    gamma: float,
    lam: float,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """Generalised advantage estimation (Schulman et al. 2016). All arrays: [time, env].

        δ_t = r_t + γ next_values_t − values_t
        A_t = δ_t + γ λ ρ_{t+1} A_{t+1}, or δ_t where the episode ended

    `next_values` is the value of each step's outcome: of the final observation at a time limit, and
    of the absorbing state at a real end. With λ = 1 this is the n-step return less the value.

    weights: ρ, which is 1 without them. With ρ = min(1, π / μ), values + ρ A are V-trace's targets (Espeholt et al.
    2018): the values of the learner's policy π, from the steps of a stale one, μ.
    """
    assert rewards.ndim == 2 and rewards.shape == values.shape == next_values.shape == ended.shape
    result = (rewards + gamma * next_values - values).astype(np.float32)
    traces = gamma * lam * ~ended[:-1] * (1 if weights is None else weights[1:])
    for t in reversed(range(len(result) - 1)):
        result[t] += traces[t] * result[t + 1]
    return result


def outcome_values(transitions: Transitions, values: np.ndarray, critic: Critic, after_end: float | None) -> np.ndarray:
    """[time, env]: the value of what each step led to, given the `values` of what each began with.

    A time limit is not an end, so it takes its final observation's value. A real end takes `after_end`.
    Where that is None ends are hidden, and the next episode reads as more of the same one.
    """
    following = np.concatenate([values[1:], critic(transitions.following)[None]])
    if after_end is not None:
        if transitions.truncated.any():
            following[transitions.truncated] = critic(transitions.outcomes[transitions.truncated])
        following[transitions.terminated] = after_end
    return following


def importance_weights(log_probs: np.ndarray, transitions: Transitions) -> np.ndarray:
    """min(1, π / μ), from log π. Both: [time × env]."""
    return np.asarray(np.exp(np.minimum(log_probs - transitions.log_probs.ravel(), 0)))


def advantages_and_returns(
    transitions: Transitions,
    reward: RewardSource,
    values: np.ndarray,
    critic: Critic,
    settings: OnPolicySettings,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The actor's importance-weighted advantages, and the critic's targets. Arrays: [time × env]."""
    weights = weights.reshape(transitions.ended.shape)
    values, absorbing = values.reshape(transitions.ended.shape), reward.absorbing
    after_end = None if absorbing is None else absorbing_value(absorbing, settings.gamma)
    next_values = outcome_values(transitions, values, critic, after_end)
    ended = transitions.ended & (absorbing is not None)
    estimates = advantages(
        reward(transitions), values, next_values, ended, settings.gamma, settings.gae_lambda, weights
    )
    returns = weights * estimates + values
    if settings.normalize_advantages:
        estimates = (estimates - estimates.mean()) / (estimates.std() + 1e-8)
    return (weights * estimates).ravel(), returns.ravel()
