"""An environment that tells much in its `info`, and its reward too."""

import gymnasium as gym

from tests.support.toys import Glide

TELLING = "tests.support.telling:Telling-v0"


class Telling(Glide):
    def step(self, action):
        observation, reward, terminated, truncated, _ = super().step(action)
        x = float(observation[0])
        info = {"x": x, "inner": {"twice": 2 * x}, "reward": reward, "word": "text", "broken": float("nan")}
        return observation, reward, terminated, truncated, info | ({"far": True} if x > 0.5 else {})


gym.register("Telling-v0", entry_point=Telling, max_episode_steps=50)
