"""MovingDot: steer a white dot to the centre of a black screen."""

from typing import Any

import gymnasium as gym
import numpy as np

from rlhp.envs.frames import COLUMN_WEIGHTS, ROW_WEIGHTS, SCREEN, SIDE, SKIP, STACK

ID = "MovingDotNoFrameskip-v0"
EPISODE_FRAMES = 1000
CENTRE = (80, 105)
_RADIUS = 2
_MOVES = ((0, 0), (0, 1), (1, 0), (0, -1), (-1, 0))  # stay, down, right, up, left


class MovingDot(gym.Env[np.ndarray, Any]):
    """One pixel a frame. The reward is +1 for ending a frame nearer the centre, −1 for farther."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 60}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.observation_space = gym.spaces.Box(0, 255, (*SCREEN, 3), np.uint8)
        self.action_space = gym.spaces.Discrete(len(_MOVES))
        self.x, self.y = CENTRE
        self.frames = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.y, self.x = (int(self.np_random.integers(_RADIUS, size - _RADIUS + 1)) for size in SCREEN)
        self.frames = 0
        return self.screen(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        reward = self.move(action)
        return self.screen(), reward, False, self.frames >= EPISODE_FRAMES, {}

    def move(self, action: int) -> float:
        """A step with nothing drawn."""
        before = self._squared_distance()
        dx, dy = _MOVES[action]
        if _RADIUS <= self.x + dx <= SCREEN[1] - _RADIUS and _RADIUS <= self.y + dy <= SCREEN[0] - _RADIUS:
            self.x += dx
            self.y += dy
        self.frames += 1
        after = self._squared_distance()
        return float((after < before) - (after > before))

    def _squared_distance(self) -> int:
        return (self.x - CENTRE[0]) ** 2 + (self.y - CENTRE[1]) ** 2

    def covered(self) -> tuple[slice, slice]:
        """The dot's rows and columns."""
        return slice(self.y - _RADIUS, self.y + _RADIUS), slice(self.x - _RADIUS, self.x + _RADIUS)

    def screen(self) -> np.ndarray:
        screen = np.zeros((*SCREEN, 3), np.uint8)
        screen[self.covered()] = 255
        return screen

    def render(self) -> Any:
        return self.screen()


class StackedDot(gym.Wrapper[np.ndarray, Any, np.ndarray, Any]):
    """MovingDot as agents play it: frame skip 4, the reward's sign, four stacked 84×84 frames.

    The frames equal `frames.shrink` of the screen. They are drawn small, which is much quicker.
    """

    def __init__(self, env: gym.Env[np.ndarray, Any]) -> None:
        super().__init__(env)
        assert isinstance(env.unwrapped, MovingDot)
        self._dot = env.unwrapped
        self._stack = np.zeros((STACK, SIDE, SIDE), np.uint8)
        self.observation_space = gym.spaces.Box(0, 255, self._stack.shape, np.uint8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        self.env.reset(seed=seed, options=options)
        self._stack = np.stack([self._frame()] * STACK)
        return self._stack, {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        reward = sum(self._dot.move(int(action)) for _ in range(SKIP))
        self._stack = np.concatenate([self._stack[1:], self._frame()[None]])
        return self._stack, float((reward > 0) - (reward < 0)), False, self._dot.frames >= EPISODE_FRAMES, {}

    def _frame(self) -> np.ndarray:
        rows, columns = self._dot.covered()
        light = np.outer(255 * ROW_WEIGHTS[:, rows].sum(1), COLUMN_WEIGHTS[:, columns].sum(1))
        return np.rint(light).astype(np.uint8)


def best_return(seed: int) -> int:
    """The most that `StackedDot` can pay from a seed's start: walk each axis while a step still pays."""
    env = StackedDot(MovingDot())
    total = 0
    for action in range(1, len(_MOVES)):
        env.reset(seed=seed)
        while env.step(action)[1] > 0:
            total += 1
    return total


gym.register(ID, entry_point=f"{__name__}:MovingDot")
