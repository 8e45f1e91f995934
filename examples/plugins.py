"""A reward network and a way to choose queries, from outside the package. In this folder:

rlhp train Pendulum-v1 --synthetic_prefs --reward_network plugins:Quadratic --n_squares 4
rlhp benchmark plugins.toml
"""

from typing import ClassVar

import numpy as np

from rlhp.extend import Array, Backend, EnvSpec, RewardNet, RewardNetworkSettings, Steps, Training, Weights, setting


class Quadratic(RewardNet):
    """r(x) = w·x − |Ax + b|²: a slope, less squared distances, as the costs of many control tasks are."""

    class Settings(RewardNetworkSettings):
        n_squares: int = setting(8, "squared distances in the reward", ge=1)

    pictures = False
    defaults: ClassVar = {"reward_form": "step", "reward_predictor_learning_rate": 0.02, "reward_l2": 1e-3}

    def __init__(self, spec: EnvSpec, settings: Settings, rng: np.random.Generator) -> None:
        super().__init__(spec, settings, rng)
        self.slope = self.layers("slope", [self.width]).linear(1, gain=0.1)
        self.offsets = self.layers("offsets", [self.width]).linear(settings.n_squares, gain=0.1)

    def f(self, xp: Backend, weights: Weights, steps: Steps, training: Training | None) -> Array:
        x = steps.joined(xp)
        return self.slope(xp, weights, x)[:, 0] - xp.sum(xp.square(self.offsets(xp, weights, x)), 1)


def promising(rewards: np.ndarray, rng: np.random.Generator, optimism: float = 0.25) -> np.ndarray:
    """Asks where it is least sure which clip is better, and leans towards clips that look good."""
    doubt = (rewards[..., 0] - rewards[..., 1]).std(0)
    return doubt + optimism * rewards.mean((0, 2))
