"""Keeps one wild reward from setting a learner's scale."""

import numpy as np

_HEADROOM = 20
_FIRST_QUANTILE = 0.9


class RewardClipper:
    """Clips rewards at a multiple of the second-largest rollout maximum, so that one outlier cannot set the scale.

    Terminal rewards are not clipped. sizes: the largest of any rollout, and of any other.
    """

    def __init__(self) -> None:
        self.sizes = np.zeros(2)

    def __call__(self, rewards: np.ndarray, terminated: np.ndarray) -> np.ndarray:
        most = _HEADROOM * float(self.sizes[1]) or np.inf
        return np.where(terminated, rewards, rewards.clip(-most, most))

    def observe(self, rewards: np.ndarray, terminated: np.ndarray) -> None:
        if len(sizes := np.abs(rewards[(rewards != 0) & ~terminated])):
            largest, second = self.sizes
            second = max(second, min(largest, sizes.max())) or np.quantile(sizes, _FIRST_QUANTILE, method="lower")
            self.sizes = np.array([max(largest, sizes.max()), second], float)

    @property
    def cut(self) -> float:
        """What the largest reward is cut to, or 0 if none is cut."""
        most = _HEADROOM * float(self.sizes[1])
        return most if most < self.sizes[0] else 0.0
