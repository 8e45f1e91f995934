"""The layer for observations that hold several pictures, or pictures beside numbers."""

from collections.abc import Sequence

import numpy as np

from rlhp.core.spaces import Observations
from rlhp.networks.backends import Array, Backend, Weights
from rlhp.networks.network import HIDDEN, Layer, Training, sequential


class Parts(Layer):
    """Unpacks [n, byte], gives each picture and then the numbers to a branch of its own, and joins their features.

    The numbers are standardised float32, which fill only the first half of the bytes that held float64.
    """

    learns = True

    def __init__(self, layout: Observations, branches: Sequence[Sequence[Layer]]) -> None:
        self._layout, self._branches = layout, branches
        # So that even one number moves its layer as much as a picture moves its own.
        self._gain = max(1, HIDDEN / max(layout.n_numbers, 1)) ** 0.5

    def __call__(self, xp: Backend, weights: Weights, x: Array, training: Training | None) -> Array:
        layout = self._layout
        numbers, *pixels = xp.split(x, np.cumsum(layout.byte_counts)[:-1], 1)
        parts = [xp.reshape(some, [-1, *picture.shape]) for some, picture in zip(pixels, layout.pictures, strict=True)]
        if n := layout.n_numbers:
            parts.append(xp.bitcast(xp.reshape(numbers[:, : 4 * n], [-1, n, 4]), np.float32) * self._gain)
        pairs = zip(self._branches, parts, strict=True)
        return xp.concat([sequential(branch, xp, weights, part, training) for branch, part in pairs], 1)
