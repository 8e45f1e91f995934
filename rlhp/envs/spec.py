"""What the rest of rlhp needs to know about an environment."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np


@dataclass(frozen=True)
class EnvSpec:
    """Plain values only, so that it can be stored and sent.

    stack: frames along an observation's first axis, newest last; 0 if observations are not stacks.
    n_actions: 0 for continuous actions, whose bounds are `action_low` and `action_high`.
    fps: agent steps a second, in real time.
    """

    id: str
    kwargs: dict[str, Any]
    family: Literal["moving_dot", "atari", "image", "vector"]
    observation_shape: tuple[int, ...]
    stack: int
    n_actions: int
    action_low: tuple[float, ...]
    action_high: tuple[float, ...]
    fps: float
    max_episode_steps: int | None

    @property
    def is_image(self) -> bool:
        return self.family != "vector"

    @property
    def observation_dtype(self) -> type[np.generic]:
        return np.uint8 if self.is_image else np.float32

    @property
    def channels_first(self) -> bool:
        return self.stack > 0 or self.observation_shape[0] < self.observation_shape[-1]

    @property
    def hides_ends(self) -> bool:
        """Whether a policy that learns from preferences is never told that an episode ended."""
        return self.family == "atari"

    @property
    def action_size(self) -> int:
        return self.n_actions or len(self.action_low)

    def action_range(self) -> tuple[np.ndarray, np.ndarray]:
        """(centre, half width) of each continuous action; (0, 1) where it is unbounded."""
        low, high = np.array(self.action_low, np.float32), np.array(self.action_high, np.float32)
        bounded = np.isfinite(low) & np.isfinite(high) & (high > low)
        low, high = np.where(bounded, low, np.float32(-1)), np.where(bounded, high, np.float32(1))
        return (high + low) / 2, (high - low) / 2

    def spaces(self) -> dict[str, Any]:
        """What must match for labels or weights to carry over from another run, as JSON holds it."""
        return {
            "observation_shape": list(self.observation_shape),
            "stack": self.stack,
            "n_actions": self.n_actions,
            "action_size": self.action_size,
        }
