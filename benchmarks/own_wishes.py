"""Six wishes that the library of terms was not made for. A command names one as `benchmarks.own_wishes:Bell-v0`.

Each docstring is what a person would say, and each reward is that wish. The best return is a controller's.
"""

import math
from abc import abstractmethod
from statistics import fmean
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete
from PIL import Image, ImageDraw

EPISODE_STEPS, SIDE, DOT = 120, 128, 5
Dots = dict[str, tuple[float, float]]  # by colour, from (0, 0) at the bottom left to (1, 1)


def box(low: list[float], high: list[float]) -> Box:
    return Box(np.array(low, np.float32), np.array(high, np.float32))


def _wrapped(angle: float) -> float:
    return (angle + math.pi) % math.tau - math.pi


class Wish(gym.Env[np.ndarray, Any]):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode

    @abstractmethod
    def begin(self, rng: np.random.Generator) -> None: ...

    @abstractmethod
    def advance(self, action: Any, rng: np.random.Generator) -> float:
        """Takes a step, and returns its reward."""

    @abstractmethod
    def observe(self) -> list[float]: ...

    @abstractmethod
    def dots(self) -> Dots: ...

    @abstractmethod
    def best_action(self) -> Any: ...

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.begin(self.np_random)
        return np.array(self.observe(), np.float32), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if isinstance(self.action_space, Box):
            action = np.clip(action, self.action_space.low, self.action_space.high).astype(float)
        reward = self.advance(action, self.np_random)
        return np.array(self.observe(), np.float32), float(reward), False, False, {}

    def render(self) -> Any:
        picture = Image.new("RGB", (SIDE, SIDE), "whitesmoke")
        for colour, (x, y) in self.dots().items():
            left, top = x * (SIDE - 2 * DOT), (1 - y) * (SIDE - 2 * DOT)
            ImageDraw.Draw(picture).ellipse((left, top, left + 2 * DOT, top + 2 * DOT), colour)
        return np.array(picture)


class Convoy(Wish):
    """Stay two seconds behind the car in front, however fast it goes."""

    observation_names = "gap", "speed", "speed ahead"  # in metres and seconds
    observation_space, action_space = box([0, 0, 0], [150, 45, 45]), Discrete(3)  # brake, coast, accelerate
    metadata = Wish.metadata | {"render_fps": 5}

    def begin(self, rng: np.random.Generator) -> None:
        self.ahead, self.trend = rng.uniform(10, 30), 0.0
        self.gap, self.speed = self.ahead * rng.uniform(0.8, 3.5), self.ahead + rng.uniform(-4, 4)

    def advance(self, action: Any, rng: np.random.Generator) -> float:
        self.trend = 0.9 * self.trend + rng.normal(0, 0.1)
        self.ahead = min(max(self.ahead + self.trend, 8), 32)
        self.speed = min(max(self.speed + 0.7 * (int(action) - 1), 0), 45)
        self.gap = min(max(self.gap + 0.2 * (self.ahead - self.speed), 0), 150)
        if not self.gap:
            self.speed = min(self.speed, self.ahead)
        return -min(abs(self.gap / max(self.speed, 1) - 2), 3)

    def observe(self) -> list[float]:
        return [self.gap, self.speed, self.ahead]

    def dots(self) -> Dots:
        return {"blue": (0, 0.5), "red": (self.gap / 150, 0.5), "grey": (self.speed / 45, 0)}

    def best_action(self) -> Any:
        error = self.gap + 0.2 * (self.ahead - self.speed) - 2 * self.speed
        return 1 + (error > 0.8) - (error < -0.8)


class Sheepdog(Wish):
    """Keep between the wolf and the lamb."""

    observation_names = "dog east", "dog north", "wolf east", "wolf north", "lamb east", "lamb north"  # in metres
    observation_space, action_space = box([0] * 6, [100] * 6), box([-4, -4], [4, 4])

    def begin(self, rng: np.random.Generator) -> None:
        self.places, self.drifts = rng.uniform(0, 100, (3, 2)), rng.normal(0, 1, (2, 2))

    def advance(self, action: Any, rng: np.random.Generator) -> float:
        self.drifts = 0.95 * self.drifts + rng.normal(0, 0.35, (2, 2)) + 0.002 * (50 - self.places[1:])
        self.places = (self.places + np.vstack([action, self.drifts])).clip(0, 100)
        dog, wolf, lamb = self.places.tolist()
        return math.dist(wolf, lamb) - math.dist(wolf, dog) - math.dist(dog, lamb)

    def observe(self) -> list[float]:
        return list(self.places.flat)

    def dots(self) -> Dots:
        return dict(zip(("blue", "black", "orange"), self.places / 100, strict=True))

    def best_action(self) -> Any:
        return (self.places[1:] + self.drifts).mean(0) - self.places[0]


class Lookout(Wish):
    """Keep the telescope pointed at the bird."""

    # The bird's place in metres, the telescope's rate of turn, and the sine and cosine of its heading. None is named.
    observation_space, action_space = box([-400, -400, -6, -1, -1], [400, 400, 6, 1, 1]), box([-1], [1])

    def begin(self, rng: np.random.Generator) -> None:
        self.heading, self.bearing = rng.uniform(-math.pi, math.pi, 2)
        self.turn, self.circling, self.distance = 0.0, rng.normal(0, 0.4), rng.uniform(80, 400)

    def advance(self, action: Any, rng: np.random.Generator) -> float:
        self.circling = 0.97 * self.circling + rng.normal(0, 0.12)
        self.distance = min(max(self.distance + rng.normal(0, 8), 80), 400)
        self.turn = 0.8 * self.turn + action[0]
        self.heading, self.bearing = self.heading + self.turn / 10, self.bearing + self.circling / 10
        return -abs(_wrapped(self.bearing - self.heading))

    def observe(self) -> list[float]:
        bird = self.distance * math.cos(self.bearing), self.distance * math.sin(self.bearing)
        return [*bird, self.turn, math.sin(self.heading), math.cos(self.heading)]

    def dots(self) -> Dots:
        x, y, _, sin, cos = self.observe()
        return {"black": (0.5, 0.5), "blue": (0.5 + cos / 12, 0.5 + sin / 12), "red": (0.5 + x / 800, 0.5 + y / 800)}

    def best_action(self) -> Any:
        return [6 * _wrapped(self.bearing - self.heading) + self.circling - 0.8 * self.turn]


class Kiln(Wish):
    """Dry the pot at a low heat for a while, and only then fire it at about a thousand degrees."""

    observation_names, action_names = ("temperature", "draught"), ("gas",)
    observation_space, action_space = box([0, 0], [1500, 1]), box([0], [100])
    DRYING_STEPS = 15

    def begin(self, rng: np.random.Generator) -> None:
        self.temperature, self.draught, self.dried = rng.uniform(10, 60), rng.uniform(), 0

    @property
    def is_dry(self) -> bool:
        return self.dried >= self.DRYING_STEPS

    def _unheated(self) -> float:
        return self.temperature - (0.05 + 0.02 * self.draught) * (self.temperature - 20)

    def advance(self, action: Any, rng: np.random.Generator) -> float:
        self.temperature = self._unheated() + 0.72 * action[0]
        self.draught = min(max(self.draught + rng.normal(0, 0.05), 0), 1)
        self.dried += 100 < self.temperature < 400
        return 1 - abs(self.temperature - 1000) / 750 if self.is_dry else -abs(self.temperature - 250) / 750

    def observe(self) -> list[float]:
        return [self.temperature, self.draught]

    def dots(self) -> Dots:
        return {"red": (0.5, self.temperature / 1500)}

    def best_action(self) -> Any:
        return [((1000 if self.is_dry else 250) - self._unheated()) / 0.72]


class Bell(Wish):
    """Toll the bell evenly, about every second and a half."""

    observation_names = "loudness", "wind"
    observation_space, action_space = box([0, -30], [90, 30]), Discrete(2)  # wait, strike
    INTERVAL = 15

    def begin(self, rng: np.random.Generator) -> None:
        self.waited, self.wind = int(rng.integers(self.INTERVAL)), rng.uniform(-10, 10)

    def advance(self, action: Any, rng: np.random.Generator) -> float:
        self.wind = 0.9 * self.wind + rng.uniform(-3, 3)
        late = self.waited + 1 - self.INTERVAL
        self.waited = 0 if action else self.waited + 1
        return 6 * math.exp(-((late / 4) ** 2)) - 1 if action else -0.4 * (late > 6)

    def observe(self) -> list[float]:
        return [90 * 0.9**self.waited, self.wind]

    def dots(self) -> Dots:
        return {"goldenrod": (0.5, self.observe()[0] / 90)}

    def best_action(self) -> Any:
        return int(self.waited + 1 >= self.INTERVAL)


class Airlock(Wish):
    """Open the two doors by turns, each all the way, and never both at once."""

    # The pressure in kilopascals, and how far each door is open, in percent. None is named.
    observation_space, action_space = box([0, 0, 0], [101, 100, 100]), box([-1, -1], [1, 1])
    SHUT, OPEN = 15, 90

    def begin(self, rng: np.random.Generator) -> None:
        self.doors, self.pressure = rng.uniform(0, 100, 2), rng.uniform(0, 101)
        self.due = int(self.doors.argmax())

    def advance(self, action: Any, rng: np.random.Generator) -> float:
        before, self.doors = self.doors, (self.doors + 15 * action).clip(0, 100)
        self.pressure += (self.doors[0] * (101 - self.pressure) - self.doors[1] * self.pressure) / 1000
        moved = self.doors - before
        progress = (moved[self.due] - moved[1 - self.due]) / 15
        if self.doors.min() > self.SHUT:
            return min(progress, 0) - 0.3
        if self.doors[self.due] > self.OPEN:
            self.due = 1 - self.due
        return progress

    def observe(self) -> list[float]:
        return [self.pressure, *self.doors]

    def dots(self) -> Dots:
        return {"blue": (0.3, self.doors[0] / 100), "red": (0.7, self.doors[1] / 100)}

    def best_action(self) -> Any:
        action = np.full(2, -1.0)
        action[self.due] = self.doors[1 - self.due] <= 2 * self.SHUT
        return action


def mean_return(kind: type[Wish], at_random: bool, episodes: int = 100) -> float:
    """Of random play, or of the controller."""
    env, returns = kind(), []
    env.action_space.seed(0)
    act = env.action_space.sample if at_random else env.best_action
    for seed in range(episodes):
        env.reset(seed=seed)
        returns.append(sum(env.step(act())[1] for _ in range(EPISODE_STEPS)))
    return fmean(returns)


def registered(*kinds: type[Wish]) -> dict[str, type[Wish]]:
    for kind in kinds:
        gym.register(f"{kind.__name__}-v0", f"{kind.__module__}:{kind.__name__}", max_episode_steps=EPISODE_STEPS)
    return {kind.__name__: kind for kind in kinds}


WISHES = registered(Convoy, Sheepdog, Lookout, Kiln, Bell, Airlock)
