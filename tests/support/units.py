"""A puck that should be pushed to its dock, seen through sensors with their own units and faults."""

import gymnasium as gym
import numpy as np

DOCK = "tests.support.units:Dock-v0"
NUMBERS = 6


def units(seed, dtype):
    """A scale and a shift for each number, from 1e-9 to 1e9. No shift is so large that `dtype` loses the number."""
    rng = np.random.default_rng(seed)
    scales = 10 ** rng.permutation(np.linspace(-9, 9, NUMBERS))
    shifts = np.minimum(10 ** rng.uniform(-9, 9, NUMBERS), scales * 1e-4 / np.finfo(dtype).eps)
    shifts[0] = min(1e9, scales[0] * 1e-4 / np.finfo(dtype).eps)
    return {"scales": scales.tolist(), "shifts": (shifts * rng.choice([-1, 1], NUMBERS)).tolist(), "dtype": dtype}


class Dock(gym.Env):
    """It observes its place, noise, a constant, one that is constant but for rounding, and one that moves only docked.

    Standing still returns about -30, and docking at once about -3.
    faulty: an entry, which reads `fault` at every `period`-th step. push: the actions' centre and half width.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012

    def __init__(
        self,
        scales=1.0,
        shifts=0.0,
        dtype="float32",
        faulty=0,
        fault=None,
        period=300,
        pay=(0, 1),
        wild_pay=None,
        push=(0, 1),
        render_mode=None,
    ):
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (NUMBERS,), dtype)
        self.action_space = gym.spaces.Box(push[0] - push[1], push[0] + push[1], (2,), dtype)
        self._scales, self._shifts, self._push = np.array(scales), np.array(shifts), push
        self._faulty, self._fault, self._period = faulty, fault, period
        self._pay, self._wild_pay, self._steps, self.render_mode = pay, wild_pay, 0, render_mode

    def _observe(self):
        noise, angle = self.np_random.normal(), self.np_random.uniform(0, 6)
        docked = max(0.0, 0.1 - np.linalg.norm(self.place))
        true = np.array([*self.place, noise, 0.5, np.sin(angle) ** 2 + np.cos(angle) ** 2, docked])
        seen = (true * self._scales + self._shifts).astype(self.observation_space.dtype)
        if self._fault is not None and self._steps % self._period == self._period - 1:
            seen[self._faulty] = float(self._fault)
        return seen

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(-1, 1, 2)
        return self._observe(), {}

    def step(self, action):
        push = (np.asarray(action, float) - self._push[0]) / self._push[1]
        self.place, self._steps = np.clip(self.place + 0.12 * push.clip(-1, 1), -1, 1), self._steps + 1
        reward = self._pay[0] - self._pay[1] * float(np.linalg.norm(self.place))
        return self._observe(), self._wild_pay if self._wild_pay and self._steps == 7 else reward, False, False, {}

    def render(self):
        frame, (x, y) = np.full((40, 40, 3), 30, np.uint8), ((self.place + 1) * 17).astype(int)
        frame[y : y + 5, x : x + 5] = 250
        return frame


class Errand(gym.Env):
    """Only its order says which way to go. It is paid for each step that way."""

    ORDERS = ("put the red key left of the blue box", "put the blue key left of the red box")
    observation_space = gym.spaces.Dict(
        order=gym.spaces.Text(40, charset="abcdefghijklmnopqrstuvwxyz "), step=gym.spaces.Box(0, 10, (1,))
    )
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._way, self._step = int(self.np_random.integers(2)), 0
        return self._observe(), {}

    def _observe(self):
        return {"order": self.ORDERS[self._way], "step": np.float32([self._step])}

    def step(self, action):
        self._step += 1
        return self._observe(), float(action == self._way), False, False, {}


class Centred(gym.ObservationWrapper):
    """Takes off a slow running mean, as users write for themselves."""

    def __init__(self, env):
        super().__init__(env)
        self._mean = 0.0

    def observation(self, observation):
        self._mean = 0.999 * self._mean + 0.001 * observation
        return observation - self._mean


class ByLargest(gym.RewardWrapper):
    """Divides by the largest so far."""

    _largest = 0.0

    def reward(self, reward):
        self._largest = max(self._largest, abs(reward))
        return reward / self._largest


class Blurred(gym.ObservationWrapper):
    """Adds noise that no reset repeats. It has a state, and no statistics."""

    def __init__(self, env):
        super().__init__(env)
        self._rng = np.random.default_rng(0)

    def observation(self, observation):
        return observation + self._rng.normal(0, 0.01, NUMBERS).astype(np.float32)


class Annealed(gym.RewardWrapper):
    """Adds a bonus that fades with every step."""

    _bonus = 1.0

    def reward(self, reward):
        self._bonus *= 0.9
        return reward + self._bonus


def normalised():
    return gym.wrappers.ClipAction(gym.wrappers.NormalizeObservation(gym.make(DOCK)))


def frozen(env):
    env = gym.wrappers.NormalizeObservation(env)
    env.update_running_mean = False
    return env


gym.register("Dock-v0", Dock, max_episode_steps=40)
gym.register("Errand-v0", Errand, max_episode_steps=10)
