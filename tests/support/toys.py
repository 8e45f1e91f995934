"""Tiny environments. A command names one as `tests.support.toys:Line-v0`."""

import time
from pathlib import Path

import gymnasium as gym
import numpy as np

LINE = "tests.support.toys:Line-v0"
# Enough for Line: a random policy scores about 0 there, and the best about 30.
SHORT = ["--million_timesteps", 0.016, "--steps_per_update", 50, "--ppo_epochs", 4, "--segment_length", 10]
# For tests of neither the processes nor the video, which cost more than a short run itself.
LEAN = ["--lockstep", "--no_video"]


class Line(gym.Env):
    """Walk along a line; the further right, the better.

    noise: replaces the reward with noise that only this seed decides.
    fault: `raise`, `nan` or `hang`, from when the file `trigger` exists and `grace` steps have passed.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012
    observation_space = gym.spaces.Box(-1, 1, (1,), np.float32)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, render_mode=None, noise=None, fault=None, trigger=None, repeatable=True, grace=0):
        self._grace = grace
        self.render_mode = render_mode
        self._noise = None if noise is None else np.random.default_rng(noise)
        self._fault, self._trigger, self._repeatable = fault, trigger, repeatable

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed if self._repeatable else time.time_ns())
        self._x = self.np_random.uniform(-0.9, 0.9)
        return np.float32([self._x]), {}

    def step(self, action):
        self._x = max(-1, min(1, self._x + (0.03 if action else -0.03)))
        self._grace -= 1
        if self._fault and self._grace < 0 and Path(self._trigger).exists():
            if self._fault == "raise":
                raise ValueError("the wheel came off")
            if self._fault == "hang":
                time.sleep(3600)
            return np.float32([np.nan]), 0.0, False, False, {}
        reward = self._x if self._noise is None else self._noise.normal()
        return np.float32([self._x]), reward, False, False, {"is_success": self._x > 0.9}

    def render(self):
        frame = np.zeros((15, 101, 3), np.uint8)
        frame[:, : round(50 + 50 * self._x) + 1] = (255, 60, 0)
        return frame


class Glide(Line):
    """`Line` with a continuous action. With `cliff`, the right edge ends the episode. seconds: a step's."""

    action_space = gym.spaces.Box(-3, 3, (1,), np.float32)

    def __init__(self, cliff=False, seconds=0, **options):
        super().__init__(**options)
        self._cliff, self._seconds = cliff, seconds

    def step(self, action):
        if self._seconds:
            time.sleep(self._seconds)
        self._x += 0.01 * action.item() - 0.03
        observation, reward, _, truncated, info = super().step(True)
        return observation, reward, self._cliff and self._x >= 1, truncated, info


GLIDE = "tests.support.toys:Glide-v0"
gym.register("Glide-v0", entry_point=f"{__name__}:Glide", max_episode_steps=50)


class Colours(gym.Env):
    """Pictures with the channel last, or first, and actions numbered from 5."""

    action_space = gym.spaces.Discrete(3, start=5)

    def __init__(self, shape=(40, 42, 3)):
        self.observation_space = gym.spaces.Box(0, 255, tuple(shape), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.integers(256, size=self.observation_space.shape, dtype=np.uint8), {}

    def step(self, action):
        assert action in self.action_space
        return self.reset()[0], float(action), False, False, {}


gym.register("Line-v0", entry_point=f"{__name__}:Line", max_episode_steps=50)
gym.register("Colours-v0", entry_point=Colours, max_episode_steps=30)


class Match(gym.Env):
    """Each step shows a new random number, and pays for the action that matches it. No input matters by itself."""

    def __init__(self, continuous=False):
        self._continuous = continuous
        self.observation_space = gym.spaces.Box(-1, 1, (1,) if continuous else (3,), np.float32)
        self.action_space = gym.spaces.Box(-1, 1, (1,), np.float32) if continuous else gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._n = self.np_random.integers(3)
        return np.float32([self._n - 1]) if self._continuous else np.eye(3, dtype=np.float32)[self._n], {}

    def step(self, action):
        reward = 1 - abs(float(action[0]) - self._n + 1) if self._continuous else float(action == self._n)
        return self.reset()[0], reward, False, False, {}


gym.register("Match-v0", entry_point=Match, max_episode_steps=100)


class Awkward(Line):
    """cut: truncates by itself after so many steps. pays: False for no reward. old: answers as `gym` did.

    drift: from this episode step on, its moves follow no seed. hidden: its picture has a mark that follows none.
    """

    def __init__(self, render_mode=None, cut=None, pays=True, old=None, drift=None, hidden=False, sees=None):
        super().__init__(render_mode)
        self._cut, self._pays, self._old, self._drift, self._hidden = cut, pays, old, drift, hidden
        self._unseeded = np.random.default_rng()
        if sees == "text":  # any number of words
            self.observation_space = gym.spaces.Sequence(gym.spaces.Text(5))

    def reset(self, *, seed=None, options=None):
        self._steps, self._mark = 0, self._unseeded.integers(256, size=8) * self._hidden
        first = super().reset(seed=seed)
        return first[0] if self._old == "reset" else first

    def step(self, action):
        self._steps += 1
        if self._drift is not None and self._steps > self._drift:
            self._x += self._unseeded.uniform(-0.02, 0.02)
        observation, reward, _, _, info = super().step(action)
        if self._old == "step":
            return observation, reward, False, info
        return observation, reward * self._pays, False, self._steps == self._cut, info

    def render(self):
        frame = super().render()
        frame[0, :8, 2] = self._mark
        return frame


AWKWARD, ENDLESS = "tests.support.toys:Awkward-v0", "tests.support.toys:Endless-v0"
gym.register("Awkward-v0", entry_point=Awkward, max_episode_steps=100)
gym.register("Endless-v0", entry_point=Awkward)


class UsesSciPy(Line):
    """SciPy looks in `sys.modules` for PyTorch and JAX, and trips over anything false that stands there."""

    def step(self, action):
        from scipy.spatial.transform import Rotation

        Rotation.from_euler("z", self._x)
        return super().step(action)


USES_SCIPY = "tests.support.toys:UsesSciPy-v0"
gym.register("UsesSciPy-v0", entry_point=UsesSciPy, max_episode_steps=50)


def line():
    return gym.wrappers.TimeLimit(Line(), 50)


def further_right(left, right):
    """A teacher for Line."""
    return "left" if left.observations.mean() > right.observations.mean() else "right"


def longer_bar(left, right):
    """The same from pictures, which must agree with the observations."""
    bars = [(side.frames[:, 7, :, 0] > 0).sum(1) for side in (left, right)]
    for bar, side in zip(bars, (left, right), strict=True):
        np.testing.assert_allclose(bar, 51 + 50 * side.observations[:, 0], atol=0.51)
    return "left" if bars[0].mean() > bars[1].mean() else "right"


def cart_pole_with_no_limit():
    return gym.make("CartPole-v1").unwrapped
