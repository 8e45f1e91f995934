"""Ten wishes that leave a number open, where the one that is meant is not the obvious guess.

Each docstring is all that a language model is told. The best return is a controller's.
"""

import math
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from benchmarks.own_wishes import Dots, Wish, box, registered


def _drifted(rate: Any, rng: np.random.Generator, size: float) -> Any:
    return 0.95 * rate + rng.normal(0, size, np.shape(rate))


class Trail(Wish):
    """Follow the cyclist at a comfortable distance."""

    observation_names, action_names = ("gap", "speed", "cyclist speed"), ("pedal",)
    observation_space, action_space = box([0, 0, 0], [30, 12, 12]), Discrete(3)
    metadata = Wish.metadata | {"render_fps": 4}

    def begin(self, rng: np.random.Generator) -> None:
        self.gap, self.speed, self.ahead = rng.uniform(1, 29), *rng.uniform(4, 8, 2)

    def advance(self, action: Any, rng: np.random.Generator) -> float:
        self.ahead = min(max(self.ahead + rng.normal(0, 0.15), 4), 8)
        self.speed = min(max(self.speed + 0.6 * (int(action) - 1), 0), 12)
        self.gap = min(max(self.gap + (self.ahead - self.speed) / 4, 0), 30)
        return -abs(self.gap - 13) / 10

    def observe(self) -> list[float]:
        return [self.gap, self.speed, self.ahead]

    def dots(self) -> Dots:
        return {"blue": (0, 0.5), "red": (self.gap / 30, 0.5)}

    def best_action(self) -> Any:
        error = self.ahead + np.clip(self.gap - 13, -4, 4) - self.speed
        return 1 + int(error > 0.3) - int(error < -0.3)


class Hover(Wish):
    """Hover fairly low over the field."""

    observation_names, action_names = ("height", "climb", "gust"), ("thrust",)
    observation_space, action_space = box([0, -9, -9], [10, 9, 9]), box([-1], [1])

    def begin(self, rng: np.random.Generator) -> None:
        self.height, self.climb, self.gust = rng.uniform(0, 10), 0.0, 0.0

    def advance(self, action: Any, rng: np.random.Generator) -> float:
        self.gust = _drifted(self.gust, rng, 0.05)
        height = min(max(self.height + (0.85 * self.climb + action[0] + self.gust) / 10, 0), 10)
        self.height, self.climb = height, 10 * (height - self.height)
        return -abs(self.height - 3.6) / 3

    def observe(self) -> list[float]:
        return [self.height, self.climb, self.gust]

    def dots(self) -> Dots:
        return {"blue": (0.5, self.height / 10)}

    def best_action(self) -> Any:
        return [3 * (3.6 - self.height) - 0.85 * self.climb - self.gust]


class Bath(Wish):
    """Keep the bath lukewarm, and fairly full."""

    observation_names, action_names = ("temperature", "level"), ("hot tap", "cold tap")
    observation_space, action_space = box([10, 0], [60, 1]), box([0, 0], [1, 1])
    metadata = Wish.metadata | {"render_fps": 5}

    def begin(self, rng: np.random.Generator) -> None:
        self.temperature, self.level = rng.uniform(10, 60), rng.uniform(0.1, 1)

    def advance(self, action: Any, rng: np.random.Generator) -> float:
        kept, (hot, cold) = 0.9 * self.level + 1e-3, 0.08 * action
        self.temperature = (kept * self.temperature + 60 * hot + 10 * cold) / (kept + hot + cold)
        self.level = min(kept + hot + cold, 1)
        return -abs(self.temperature - 27) / 12 - abs(self.level - 0.65) / 0.3

    def observe(self) -> list[float]:
        return [self.temperature, self.level]

    def dots(self) -> Dots:
        return {"red": (0.3, self.temperature / 60), "blue": (0.7, self.level)}

    def best_action(self) -> Any:
        kept = 0.9 * self.level + 1e-3
        hot = (27 * 0.65 - kept * self.temperature - 10 * (0.65 - kept)) / 50
        return np.array([hot, 0.65 - kept - min(max(hot, 0), 0.08)]) / 0.08


class Lane(Wish):
    """Drive at an easy pace, somewhat to the right of the middle of the road."""

    observation_names, action_names = ("metres right", "speed", "side wind"), ("steer", "throttle")
    observation_space, action_space = box([-5, 0, -9], [5, 35, 9]), box([-1, -1], [1, 1])

    def begin(self, rng: np.random.Generator) -> None:
        self.right, self.speed, self.wind = rng.uniform(-5, 5), rng.uniform(0, 35), 0.0

    def advance(self, action: Any, rng: np.random.Generator) -> float:
        self.wind = _drifted(self.wind, rng, 0.1)
        self.right = min(max(self.right + 0.35 * (action[0] + self.wind), -5), 5)
        self.speed = min(max(self.speed + 1.2 * action[1], 0), 35)
        return -abs(self.right - 2.9) / 4 - abs(self.speed - 20) / 12

    def observe(self) -> list[float]:
        return [self.right, self.speed, self.wind]

    def dots(self) -> Dots:
        return {"blue": (0.5 + self.right / 10, self.speed / 35)}

    def best_action(self) -> Any:
        return [(2.9 - self.right) / 0.35 - self.wind, (20 - self.speed) / 1.2]


class Tanks(Wish):
    """Keep the left tank somewhat fuller than the right one."""

    observation_names, action_names = ("left percent", "right percent"), ("pump to the left",)
    observation_space, action_space = box([0, 0], [100, 100]), box([-1], [1])

    def begin(self, rng: np.random.Generator) -> None:
        self.levels = rng.uniform(35, 65) + rng.uniform(-35, 35) * np.array([1, -1])

    def advance(self, action: Any, rng: np.random.Generator) -> float:
        moved = np.clip(3 * action[0] + rng.normal(0, 0.7), -self.levels[0], self.levels[1])
        self.levels = (self.levels + moved * np.array([1, -1])).clip(0, 100)
        return -abs(self.levels[0] - self.levels[1] - 36) / 40

    def observe(self) -> list[float]:
        return [*self.levels]

    def dots(self) -> Dots:
        return {"blue": (0.3, self.levels[0] / 100), "navy": (0.7, self.levels[1] / 100)}

    def best_action(self) -> Any:
        return [(36 - self.levels[0] + self.levels[1]) / 6]


class Slider(Wish):
    """A thing on a rail from -1 to 1, pushed by the action."""

    observation_names, action_names = ("x", "v"), ("push",)
    observation_space, action_space = box([-1, -6], [1, 6]), box([-1], [1])

    def begin(self, rng: np.random.Generator) -> None:
        self.x, self.v = rng.uniform(-0.8, 0.8), 0.0
        self.past = [self.x]

    def slide(self, action: Any) -> None:
        x = min(max(self.x + (0.8 * self.v + 0.6 * action[0]) / 10, -1), 1)
        self.x, self.v = x, 10 * (x - self.x)
        self.past.append(x)

    def observe(self) -> list[float]:
        return [self.x, self.v]

    def dots(self) -> Dots:
        return {"blue": (0.5 + self.x / 2, 0.5)}

    def towards(self, x: float) -> Any:
        return [(5 * (x - self.x) - 0.8 * self.v) / 0.6]


class Cradle(Slider):
    """Rock the cradle widely, to and fro, in a slow and steady rhythm."""

    PERIOD = 21  # steps

    def advance(self, action: Any, rng: np.random.Generator) -> float:
        self.slide(action)
        latest = np.array(self.past[-2 * self.PERIOD :])
        turns = np.exp(1j * math.tau * np.arange(len(latest)) / self.PERIOD)
        return float(abs((latest - latest.mean()) @ turns)) / self.PERIOD

    def best_action(self) -> Any:
        return self.towards(1.5 * math.sin(math.tau * len(self.past) / self.PERIOD))


class Ferry(Slider):
    """Call at the pier at x = 1 first, and then go and wait some way off the pier at x = -1."""

    def advance(self, action: Any, rng: np.random.Generator) -> float:
        self.slide(action)
        return 1 - abs(self.x + 0.4) if max(self.past) > 0.9 else (self.x - 1) / 2 - 0.4

    def best_action(self) -> Any:
        return self.towards(-0.4 if max(self.past) > 0.9 else 1.2)


class Field(Wish):
    """The agent moves in a square of 20 metres, in which another wanders."""

    observation_space, action_space = box([-10] * 4, [10] * 4), box([-1, -1], [1, 1])
    action_names = "move x", "move y"

    def begin(self, rng: np.random.Generator) -> None:
        self.at, self.other, self.drift = rng.uniform(-10, 10, 2), rng.uniform(-5, 5, 2), np.zeros(2)

    def move(self, action: Any, rng: np.random.Generator) -> None:
        self.drift = _drifted(self.drift, rng, 0.03) - 0.001 * self.other
        self.at, self.other = (self.at + 0.7 * action).clip(-10, 10), (self.other + self.drift).clip(-6, 6)

    def observe(self) -> list[float]:
        return [*self.at, *self.other]

    def dots(self) -> Dots:
        return {"blue": tuple(0.5 + self.at / 20), "red": tuple(0.5 + self.other / 20)}

    def towards(self, place: np.ndarray) -> Any:
        return (place - self.at) / 0.7


class Usher(Field):
    """Keep abreast of the guest, a little way off on the side of larger x."""

    observation_names = "x", "y", "guest x", "guest y"

    def advance(self, action: Any, rng: np.random.Generator) -> float:
        self.move(action, rng)
        return -math.dist(self.at, self.other + np.array([3.8, 0])) / 6

    def best_action(self) -> Any:
        return self.towards(self.other + self.drift + np.array([3.8, 0]))


class Keeper(Field):
    """Stay on the line between the ball and the goal at (0, -10), nearer to the goal."""

    observation_names = "x", "y", "ball x", "ball y"
    GOAL = np.array([0, -10])

    def _post(self) -> np.ndarray:
        return np.asarray(self.GOAL + 0.45 * (self.other - self.GOAL))

    def advance(self, action: Any, rng: np.random.Generator) -> float:
        self.move(action, rng)
        return -math.dist(self.at, self._post()) / 6

    def best_action(self) -> Any:
        return self.towards(self._post())


class Moth(Field):
    """Stay at a respectful distance from the lantern, on any side of it."""

    observation_names = "x", "y", "lantern x", "lantern y"

    def advance(self, action: Any, rng: np.random.Generator) -> float:
        self.move(action, rng)
        return -abs(math.dist(self.at, self.other) - 5.5) / 4

    def best_action(self) -> Any:
        away = self.at - self.other - 0.05 * self.at  # which keeps it off the walls
        return self.towards(self.other + self.drift + 5.5 * away / max(math.hypot(*away), 1e-9))


WISHES = registered(Trail, Hover, Bath, Lane, Tanks, Cradle, Ferry, Usher, Keeper, Moth)
