"""An environment of one's own: a boat on a pond with a buoy, and no reward at all.

rlhp watch own_env:Pond-v0 --random
"""

from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image, ImageDraw

SIDE = 200


class Pond(gym.Env[Any, Any]):
    """The pond reaches from −1 to 1. An action is the boat's thrust to the right and upwards."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.observation_space = gym.spaces.Dict(
            to_buoy=gym.spaces.Box(-2, 2, (2,), np.float64), velocity=gym.spaces.Box(-1, 1, (2,), np.float64)
        )
        self.action_space = gym.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        super().reset(seed=seed)
        self.boat, self.buoy = self.np_random.uniform(-0.8, 0.8, (2, 2))
        self.velocity = np.zeros(2)
        return self.observe(), {}

    def step(self, action: np.ndarray) -> tuple[dict[str, np.ndarray], float, bool, bool, dict[str, Any]]:
        self.velocity = 0.8 * self.velocity + 0.02 * action
        self.boat = (self.boat + self.velocity).clip(-1, 1)
        return self.observe(), 0.0, False, False, {"is_success": np.linalg.norm(self.buoy - self.boat) < 0.2}

    def observe(self) -> dict[str, np.ndarray]:
        return {"to_buoy": self.buoy - self.boat, "velocity": self.velocity.copy()}

    def render(self) -> Any:
        picture = Image.new("RGB", (SIDE, SIDE), "steelblue")
        for (x, y), radius, colour in ((self.buoy, 10, "orange"), (self.boat, 6, "white")):
            ImageDraw.Draw(picture).circle(((1 + x) * SIDE / 2, (1 - y) * SIDE / 2), radius, colour)
        return np.asarray(picture)


gym.register("Pond-v0", f"{__name__}:Pond", max_episode_steps=50)


def nearer(left: Any, right: Any) -> str:
    """A teacher who likes the boat near the buoy."""
    a, b = (np.linalg.norm(segment.observations["to_buoy"], axis=1).mean() for segment in (left, right))
    return "left" if a < b else "right"
