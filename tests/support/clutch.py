"""Toys whose actions mix switches and amounts, or whose masks do not fit."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from tests.support.toys import Line

CLUTCH, MISFIT = "tests.support.clutch:Clutch-v0", "tests.support.clutch:Misfit-v0"


class Clutch(Line):
    """`Line`, where the throttle counts only in gear 2. Its mask forbids gear 3, and the second lamp."""

    action_space = spaces.Dict(
        [
            ("drive", spaces.Tuple([spaces.Box(0, 10, (1,)), spaces.Discrete(3, start=1)])),
            ("cabin", spaces.Dict(lamps=spaces.MultiBinary(2), mirror=spaces.Box(-2, 2, (), np.int64))),
        ]
    )
    action_names = ("throttle", "gear", "left lamp", "right lamp", "mirror")

    def __init__(self, masked=False, render_mode=None):
        super().__init__(render_mode)
        mask = {"drive": (None, np.int8([1, 1, 0])), "cabin": {"lamps": np.int8([[1, 1], [1, 0]]), "mirror": None}}
        self._info = {"action_mask": mask} if masked else {}

    def reset(self, **options):
        return super().reset(**options)[0], dict(self._info)

    def step(self, action):
        throttle, gear = action["drive"]
        assert self.action_space.contains(action | {"cabin": {k: np.asarray(v) for k, v in action["cabin"].items()}})
        assert not (self._info and (gear == 3 or action["cabin"]["lamps"][1]))
        self._x += 0.006 * (throttle.item() - 5) * (gear == 2) - 0.03
        return *super().step(True)[:4], dict(self._info)


def driver(observation):
    return {"drive": (np.float32([9]), 2), "cabin": {"lamps": np.int8([1, 0]), "mirror": np.array(-1)}}


class Misfit(Line):
    """Has two actions, and a mask of `flags`, and any `extra`. place: `info`, `observation` or `method`."""

    extra = 0

    def __init__(self, place, flags, render_mode=None):
        super().__init__(render_mode)
        self._place, self._flags = place, flags
        if place == "observation":
            self.observation_space = spaces.Dict(x=Line.observation_space, action_mask=spaces.MultiBinary(flags))
        if place == "method":
            self.action_masks = self._mask

    def _mask(self):
        return np.ones(self._flags + self.extra, np.int8)

    def _given(self, x):
        observation = {"x": x, "action_mask": self._mask()} if self._place == "observation" else x
        return observation, {"action_mask": self._mask()} if self._place == "info" else {}

    def reset(self, **options):
        return self._given(super().reset(**options)[0])

    def step(self, action):
        x, *outcome, _ = super().step(action)
        observation, info = self._given(x)
        return observation, *outcome, info


for kind in (Clutch, Misfit):
    gym.register(f"{kind.__name__}-v0", f"{__name__}:{kind.__name__}", max_episode_steps=50)
