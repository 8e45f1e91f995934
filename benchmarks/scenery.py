"""A task in colour, on a textured background that scrolls: steer the white square to the red one, not the green.

In grey, those two look the same. A command names it `benchmarks.scenery:Scenery-v0`.
"""

from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

SIDE, SQUARE, STRIDE = 48, 5, 2
WHITE, RED, GREEN = (255, 255, 255), (255, 0, 0), (0, 130, 0)
MOVES = np.array([(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)])


class Scenery(gym.Env[np.ndarray, Any]):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    observation_space = gym.spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)
    action_space = gym.spaces.Discrete(len(MOVES))

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        rng = self.np_random
        blotches = Image.fromarray(rng.integers(30, 150, (12, 12, 3), np.uint8))
        self._texture = np.asarray(blotches.resize((SIDE, SIDE), Image.Resampling.BILINEAR))
        self._wind = tuple(rng.choice([-1, 1], 2))
        self._places = rng.integers(SIDE - SQUARE + 1, size=(3, 2))
        return self.render(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self._texture = np.roll(self._texture, self._wind, (0, 1))
        self._places[2] = (self._places[2] + STRIDE * MOVES[action]).clip(0, SIDE - SQUARE)
        distance = float(np.linalg.norm(self._places[2] - self._places[1]))
        return self.render(), -distance / SIDE, False, False, {"is_success": distance < SQUARE}

    def render(self) -> Any:
        frame = self._texture.copy()
        for (y, x), colour in zip(self._places, (GREEN, RED, WHITE), strict=True):
            frame[y : y + SQUARE, x : x + SQUARE] = colour
        return frame


gym.register("Scenery-v0", f"{__name__}:Scenery", max_episode_steps=50)
