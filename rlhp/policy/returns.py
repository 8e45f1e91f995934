"""Advantages."""

import numpy as np


def advantages(
    rewards: np.ndarray,
    values: np.ndarray,
    next_values: np.ndarray,
    ended: np.ndarray,
    gamma: float,
    lam: float,
) -> np.ndarray:
    """Generalised advantage estimation (Schulman et al. 2016). All arrays: [time, env].

        δ_t = r_t + γ next_values_t − values_t
        A_t = δ_t + γ λ A_{t+1}, or δ_t where the episode ended

    `next_values` is the value of each step's outcome: of the final observation at a time limit, and
    of the absorbing state at a real end. With λ = 1 this is the n-step return less the value.
    """
    assert rewards.ndim == 2 and rewards.shape == values.shape == next_values.shape == ended.shape
    result = (rewards + gamma * next_values - values).astype(np.float32)
    for t in reversed(range(len(result) - 1)):
        result[t] += gamma * lam * ~ended[t] * result[t + 1]
    return result
