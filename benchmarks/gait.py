"""Hopper or Walker2d, paid a weighted sum of twelve gait terms whose weights the learner is not told.

It is given as a `--wrapper`, so that the run keeps the body's name and preset. The same terms are in benchmarks/terms.
"""

from typing import Any

import gymnasium as gym
import numpy as np

from rlhp.envs import suites

TARGET_SPEED, HEIGHT = 2.0, 1.25
# Each weight is drawn between these, evenly in its logarithm. Staying up beats falling, and moving beats standing.
WEIGHT_RANGES = {
    "forward speed": (1.0, 2.0),
    "alive": (1.5, 2.5),
    "height": (0.3, 2.0),
    "upright": (0.2, 1.0),
    "effort": (0.05, 0.5),
    "action change": (0.02, 0.3),
    "joint speeds": (0.0005, 0.004),
    "vertical speed": (0.02, 0.2),
    "pitch rate": (0.001, 0.006),
    "posture": (0.1, 0.6),
    "feet flat": (0.05, 0.3),
    "jolts": (0.2, 1.0),
}


def weights(seed: int) -> np.ndarray:
    return np.exp(np.random.default_rng(seed).uniform(*np.log(list(WEIGHT_RANGES.values())).T))


class Gait(gym.Wrapper[np.ndarray, np.ndarray, np.ndarray, np.ndarray]):
    def __init__(self, env: gym.Env[np.ndarray, np.ndarray], seed: int) -> None:
        super().__init__(env)
        suite, self._weights = suites.of_env(env), weights(seed)
        self.observation_names, self.action_names = suite.observation_names(env), suite.action_names(env)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._action = np.zeros(len(self.action_names))
        self._speed = observation[2 + len(self._action)]
        return observation, info

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        observation, _, fell, truncated, info = self.env.step(action)
        joints, action = len(action), np.array(action, float)
        angles, speeds, change = observation[2 : 2 + joints], observation[-joints:], action - self._action
        (height, pitch), (speed, climb, pitch_rate) = observation[:2], observation[2 + joints : -joints]
        terms = [
            min(speed, TARGET_SPEED),
            1 - fell,
            -abs(height - HEIGHT),
            -abs(pitch),
            -(action @ action) / joints,
            -(change @ change) / joints,
            -(speeds @ speeds) / joints,
            -(climb**2),
            -(pitch_rate**2),
            -(angles @ angles) / joints,
            -np.abs(angles[2::3]).mean(),
            -abs(speed - self._speed),
        ]
        self._action, self._speed = action, speed
        return observation, float(self._weights @ terms), fell, truncated, info
