"""Between an environment's actions and the single arrays that rlhp stores and learns from."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from rlhp.core.spaces import UnsupportedSpaceError, choices_of


class Actions:
    """rlhp holds a Discrete action as an index, any other discrete one as a row of indices, and a Box flat.

    groups: how many values each index has; empty for a Box, whose bounds are `low` and `high`.
    """

    def __init__(self, space: spaces.Space[Any]) -> None:
        self.space = space
        self.groups: tuple[int, ...] = ()
        self.low = self.high = np.zeros(0, np.float32)
        self.firsts = np.zeros(1, int)
        if isinstance(space, spaces.Box):
            with np.errstate(over="ignore"):
                self.low, self.high = (bound.reshape(-1).astype(np.float32) for bound in (space.low, space.high))
        elif isinstance(space, spaces.MultiBinary):
            self.groups = (2,) * math.prod(space.shape)
        elif choices := choices_of(space):
            self.groups, self.firsts = tuple(choices[0].tolist()), choices[1]
        else:
            raise UnsupportedSpaceError(space)
        self.shape = () if isinstance(space, spaces.Discrete) else (len(self.groups) or len(self.low),)
        self.size = sum(self.groups) or len(self.low)
        self.offsets = np.cumsum([0, *self.groups])[:-1]

        # The network's 0 and ±1 mean these. An open side is taken to lie 2 from the other.
        low, high = (np.where(np.abs(bound) < 1e30, bound, np.nan) for bound in (self.low, self.high))
        self.is_bounded = not np.isnan([low, high]).any()
        low = np.where(np.isnan(low), np.where(np.isnan(high), -1, high - 2), low)
        high = np.where(high > low, high, low + 2)
        self.centre, self.half_width = (high + low) / 2, (high - low) / 2

    def features(self, actions: np.ndarray) -> np.ndarray:
        """[..., *shape] to [..., size]: one-hot, or centred and scaled."""
        if not self.groups:
            return np.asarray((actions - self.centre) / self.half_width)
        hot = np.zeros((*actions.shape[: actions.ndim - len(self.shape)], self.size), np.float32)
        np.put_along_axis(hot, (actions if self.shape else actions[..., None]) + self.offsets, 1, -1)
        return hot

    def mask(self, given: Any) -> np.ndarray:
        """[size]: which values are legal, from one flag for each, flat or in a row for each group.

        In a group with no legal value the first stands in, as in Gymnasium's sampling.
        """
        is_flat = isinstance(given, np.ndarray) and given.dtype != object
        flags = np.array(given if is_flat else np.concatenate([np.ravel(row) for row in given]), bool).reshape(-1)
        if not self.groups or len(flags) != self.size:
            needed = f"{self.size}, one for each value" if self.groups else "none"
            raise ValueError(f"the mask has {len(flags)} flags, and {self.space} needs {needed}")
        flags[self.offsets] |= ~np.logical_or.reduceat(flags, self.offsets)
        return flags

    def allow(self, mask: np.ndarray, action: Any) -> bool:
        """Whether an action, as the environment takes it, is legal."""
        return bool(mask[self.encode([action]).reshape(-1) + self.offsets].all())

    def scaled(self, outputs: np.ndarray) -> np.ndarray:
        """Continuous actions, from the network's units."""
        return np.asarray((self.centre + self.half_width * outputs).clip(self.low, self.high), np.float32)

    def decode(self, actions: np.ndarray) -> np.ndarray:
        """[n, *shape] to n actions that the space contains."""
        space = self.space
        if not isinstance(space, spaces.Box):
            return np.asarray(actions + self.firsts, space.dtype).reshape(len(actions), *(space.shape or ()))
        actions = actions.reshape(len(actions), *space.shape)
        if space.dtype == np.float32:
            return actions.copy()  # an environment may write to it
        actions = actions if np.issubdtype(space.dtype, np.floating) else np.rint(actions)
        return np.asarray(actions.clip(space.low, space.high), space.dtype)

    def encode(self, actions: Sequence[Any] | np.ndarray) -> np.ndarray:
        rows = np.array(actions).reshape(len(actions), *self.shape)
        return rows.astype(int) - self.firsts if self.groups else rows.clip(self.low, self.high).astype(np.float32)

    def checked(self, actions: Sequence[Any] | np.ndarray) -> np.ndarray:
        """As `encode`, but raises if one is not finite, or not one of the discrete values."""
        if not np.isfinite(given := np.asarray(actions, float)).all():
            raise FloatingPointError("an action is NaN or infinite")
        rows = self.encode(actions)
        if self.groups and ((given % 1).any() or (rows < 0).any() or (rows >= np.squeeze(self.groups)).any()):
            raise ValueError(f"an action lies outside {self.space}")
        return rows
