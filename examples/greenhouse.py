"""A process: a greenhouse with a heater. It has no picture, and no reward.

rlhp train examples.greenhouse:Greenhouse-v0 --metric cost --ui web
"""

from typing import Any

import gymnasium as gym
import numpy as np


class Greenhouse(gym.Env[np.ndarray, np.ndarray]):
    """A step is an hour. The weather and the price of power are luck."""

    observation_space = gym.spaces.Box(-50, 60, (3,), np.float32)
    action_space = gym.spaces.Box(0, 1, (1,), np.float32)
    observation_names = ("inside", "outside", "price")
    action_names = ("heater",)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.hour, (self.inside, self.season) = 0, self.np_random.uniform([10, 2], [20, 10])
        return self._observe(), {}

    def _observe(self) -> np.ndarray:
        self.outside = self.season - 5 * np.cos(2 * np.pi * (self.hour - 3) / 24) + self.np_random.normal(0, 0.5)
        self.price = 0.4 if 16 <= self.hour % 24 < 21 else 0.15
        return np.array([self.inside, self.outside, self.price], np.float32)

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        heat = float(np.clip(action[0], 0, 1))
        cost = 6 * heat * self.price
        self.inside += 0.15 * (self.outside - self.inside) + 4 * heat
        self.hour += 1
        return self._observe(), 0.0, False, False, {"cost": cost}


gym.register("Greenhouse-v0", f"{__name__}:Greenhouse", max_episode_steps=96)
