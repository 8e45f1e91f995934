"""A task with goals, for hindsight experience replay."""

import gymnasium as gym
import numpy as np

FETCH = "tests.support.goals:Fetch-v0"
OFFSET = 1000  # in every true reward, and so far from any learned one


class Fetch(gym.Env):
    """A hand moves towards a goal. grid: the achieved goal is rounded to this, so that many steps share one."""

    action_space = gym.spaces.Box(-1, 1, (2,), np.float32)
    observation_space = gym.spaces.Dict(
        {name: gym.spaces.Box(-2, 2, (2,), np.float32) for name in ("observation", "achieved_goal", "desired_goal")}
    )

    def __init__(self, grid=0.0):
        self._grid = grid

    def _observe(self):
        achieved = np.round(self._hand / self._grid) * self._grid if self._grid else self._hand
        parts = {"observation": self._hand, "achieved_goal": achieved, "desired_goal": self._goal}
        return {name: np.float32(part) for name, part in parts.items()}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._hand, self._goal = self.np_random.uniform(-1, 1, (2, 2))
        return self._observe(), {}

    def step(self, action):
        self._hand = np.clip(self._hand + 0.1 * action, -2, 2)
        seen = self._observe()
        return seen, float(self.compute_reward(seen["achieved_goal"], seen["desired_goal"], {})), False, False, {}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return OFFSET - np.linalg.norm(achieved_goal - desired_goal, axis=-1)


gym.register("Fetch-v0", entry_point=f"{__name__}:Fetch", max_episode_steps=20)
