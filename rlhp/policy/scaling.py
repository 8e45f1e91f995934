"""Brings rewards to a size that suits the critic."""

import numpy as np

from rlhp.networks.moments import Moments

_LIMIT = 10


class ReturnScale:
    """Divides rewards by the running deviation of the discounted return."""

    def __init__(self, n_envs: int, gamma: float) -> None:
        self._gamma = gamma
        self._returns = np.zeros(n_envs)
        self.moments = Moments(())

    def observe(self, rewards: np.ndarray, ended: np.ndarray) -> None:
        """Arrays: [time, env]."""
        history = []
        for reward, end in zip(rewards, ended, strict=True):
            history.append(self._returns * self._gamma + reward)
            self._returns = history[-1] * ~end
        self.moments.update(np.concatenate(history))

    def __call__(self, rewards: np.ndarray | float) -> np.ndarray:
        return np.asarray(np.clip(rewards / self.moments.std, -_LIMIT, _LIMIT))
