"""The reward that the baseline trains on."""

from collections.abc import Mapping

import numpy as np

from rlhp.envs.spec import EnvSpec
from rlhp.networks.moments import Moments


class ScaledTrueReward:
    """The environment's reward, brought to a size that suits the networks. For the baseline only.

    Games keep the sign. Other rewards are divided by the running deviation of the discounted return.
    """

    def __init__(self, spec: EnvSpec, n_envs: int, gamma: float) -> None:
        self._sign_only = spec.stack > 0
        self._gamma = gamma
        self._returns = np.zeros(n_envs)
        self._moments = Moments(())

    def __call__(self, rewards: np.ndarray, ended: np.ndarray) -> np.ndarray:
        """Arrays: [time, env]."""
        if self._sign_only:
            return np.sign(rewards)
        history = []
        for reward, end in zip(rewards, ended, strict=True):
            history.append(self._returns * self._gamma + reward)
            self._returns = history[-1] * ~end
        self._moments.update(np.concatenate(history))
        return (rewards / self._moments.std).clip(-10, 10)

    def arrays(self) -> dict[str, np.ndarray]:
        return self._moments.arrays()

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._moments.load(arrays)
