"""The `distances` reward network: a weighted sum of distances, between keypoints or from a place.

Noisy labels show well enough which way is better from afar, and say little near the best place. A ReLU network then
carries its slopes on to the picture's edge. A distance has its peak where the slopes from all sides meet.
"""

import numpy as np

from rlhp.config.reward import RewardNetworkSettings
from rlhp.core.spec import EnvSpec
from rlhp.networks.backends import Array, Backend, Weights
from rlhp.networks.network import Training
from rlhp.reward.networks.base import RewardNet, Steps

_DISTANCES = 8
_ROUNDING = 0.01  # of a distance's tip, where it would have no gradient
_FIRST_WEIGHT = -0.01
_TROUGH_PENALTY = 10  # "far from" is wanted less often than "near"


class DistanceNet(RewardNet):
    """Each distance is the length of two linear functions of the inputs."""

    def __init__(self, spec: EnvSpec, settings: RewardNetworkSettings, rng: np.random.Generator) -> None:
        super().__init__(spec, settings, rng, encoder="keypoints")
        self.own_weights["directions"] = rng.normal(0, self.width**-0.5, (self.width, 2 * _DISTANCES))
        self.own_weights["places"] = rng.normal(0, 0.3, 2 * _DISTANCES)
        self.own_weights["weights"] = np.full(_DISTANCES, _FIRST_WEIGHT)

    def f(self, xp: Backend, weights: Weights, steps: Steps, training: Training | None) -> Array:
        offsets = xp.reshape(steps.joined(xp) @ weights["directions"] - weights["places"], [-1, _DISTANCES, 2])
        return xp.sum(xp.sqrt(xp.sum(xp.square(offsets), 2) + _ROUNDING) * weights["weights"], 1)

    def penalty(self, xp: Backend, weights: Weights) -> Array:
        troughs = _TROUGH_PENALTY * xp.squared_norm([xp.relu(weights["weights"])])
        return super().penalty(xp, weights) + xp.squared_norm([weights["directions"], weights["weights"]]) + troughs
