"""Spaces of every kind, and batches from them."""

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array

from rlhp.core.actions import Actions
from rlhp.core.spaces import Observations
from rlhp.core.spec import EnvSpec, Recipe

ROWS = 48


def pixels(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


SEES = {
    "vector": spaces.Box(-3, 5, (7,)),
    "matrix": spaces.Box(1000, 1001, (2, 3), np.float64),
    "integers": spaces.Box(-4, 90, (3,), np.int16),
    "unbounded": spaces.Box(-np.inf, np.inf, (4,)),
    "scalar": spaces.Box(0, 1, ()),
    "discrete": spaces.Discrete(9, start=-2),
    "multi_discrete": spaces.MultiDiscrete([[3, 2], [4, 5]], start=[[1, 0], [-3, 7]]),
    "multi_binary": spaces.MultiBinary([2, 3]),
    "dict": spaces.Dict({"Arm/x": spaces.Box(0, 1, (2,)), "a": spaces.Dict(b=spaces.Discrete(3)), "a_b": pixels(2)}),
    "tuple": spaces.Tuple([spaces.Discrete(4), spaces.Text(3), spaces.Dict(flags=spaces.MultiBinary(3))]),
    "mask": spaces.Dict(action_mask=spaces.MultiBinary([2, 5]), place=spaces.Box(0, 1, (3,))),
    "grey": spaces.Box(0, 1, (17, 30)),
    "channels_last": pixels(22, 130, 3),
    "channels_first": spaces.Box(-1, 1, (3, 20, 27)),
    "colour_frames": pixels(2, 18, 16, 3),
    "packed": spaces.Dict(camera=pixels(16, 20, 3), gauge=spaces.Box(0, 999, (2,)), gear=spaces.Discrete(3)),
    "two_pictures": spaces.Tuple([pixels(16, 16), spaces.Box(0, 255, (2, 20, 16))]),
    "stack": pixels(4, 84, 84),
}
ACTS = {
    "box": spaces.Box(np.float32([-2, 10]), np.float32([2, 11])),
    "matrix": spaces.Box(-1, 3, (2, 2), np.float64),
    "integers": spaces.Box(-5, 20, (2,), np.int32),
    "unbounded": spaces.Box(np.float32([-np.inf, 0, -np.inf]), np.float32([np.inf, np.inf, 4])),
    "discrete": spaces.Discrete(5, start=-2),
    "multi_discrete": spaces.MultiDiscrete([3, 2], start=[1, -4]),
    "multi_binary": spaces.MultiBinary([2, 2]),
    "mixed": spaces.Dict(
        arm=spaces.Tuple([spaces.Box(0, 4, (2,)), spaces.Discrete(3, start=1)]),
        lamps=spaces.MultiBinary(2),
        turns=spaces.Box(-9, 9, (), np.int32),
    ),
}


def spec_of(sees, acts):
    layout = Observations(SEES[sees], stacked=sees == "stack")
    family = "atari" if sees == "stack" else "image" if layout.pictures else "vector"
    return EnvSpec(Recipe(sees, sees, b"", {}), family, layout, Actions(ACTS[acts]), 4 * (sees == "stack"), 30, None)


def sample(space, rng):
    """A batch, as a vector environment gives it."""
    space.seed(int(rng.integers(2**31)))
    return concatenate(space, [space.sample() for _ in range(ROWS)], create_empty_array(space, ROWS))
