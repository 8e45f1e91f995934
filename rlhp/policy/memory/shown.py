"""Observations as an environment gives them, with memory added for a learner that is not rlhp's."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

KEY, _REST = "reward_memory", "observation"


class Shown:
    """`size` numbers follow a vector. A `Dict` gains a key for them, and any other space goes into one.

    Its methods take one observation, or a batch.
    """

    def __init__(self, bare: spaces.Space[Any], size: int) -> None:
        self._bare, self.size = bare, size
        self._is_vector = isinstance(bare, spaces.Box) and len(bare.shape) == 1 and bare.dtype in (np.float32, float)

    @property
    def space(self) -> spaces.Space[Any]:
        bare, endless = self._bare, np.full(self.size, np.inf, np.float32)
        if not self.size:
            return bare
        if self._is_vector and isinstance(bare, spaces.Box):
            return spaces.Box(np.r_[bare.low, -endless], np.r_[bare.high, endless], dtype=bare.low.dtype.type)
        parts = bare.items() if isinstance(bare, spaces.Dict) else [(_REST, bare)]
        return spaces.Dict([*parts, (KEY, spaces.Box(-endless, endless))])

    def joined(self, observations: Any, memory: np.ndarray) -> Any:
        if self._is_vector:
            return np.concatenate([observations, memory], -1, dtype=self._bare.dtype)
        parts = observations if isinstance(self._bare, spaces.Dict) else {_REST: observations}
        return {**parts, KEY: memory.astype(np.float32)}

    def split(self, observations: Any) -> tuple[Any, np.ndarray | None]:
        """Undoes `joined`, in a list of observations too. Bare ones stay as they are, and have no memory."""
        if not self.size:
            return observations, None
        if self._is_vector and isinstance(self._bare, spaces.Box):
            array, n = np.asarray(observations), self._bare.shape[0]
            return (array[..., :n], array[..., n:]) if array.shape[-1:] == (n + self.size,) else (observations, None)
        if isinstance(observations, Mapping) and KEY in observations:
            bare = observations if isinstance(self._bare, spaces.Dict) else observations[_REST]
            return bare, np.asarray(observations[KEY])
        if isinstance(observations, list) and observations and isinstance(observations[0], Mapping):
            bare, memories = zip(*map(self.split, observations), strict=True)
            return list(bare), None if any(one is None for one in memories) else np.array(memories)
        return observations, None
