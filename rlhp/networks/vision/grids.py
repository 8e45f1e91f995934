"""Pooling around the nodes of a coarser grid. Unlike a plain average, it keeps where a thing lies between them."""

from collections.abc import Sequence

import numpy as np

from rlhp.networks.backends import Array, Backend, Weights
from rlhp.networks.network import Layer, Training, flatten

_SHARPNESS, _SPREAD = 3.0, 3.0


def tents(fine: int, coarse: int) -> np.ndarray:
    """[fine, coarse]: each fine node's share in the two coarse ones around it."""
    return (1 - np.abs(np.linspace(0, coarse - 1, fine)[:, None] - np.arange(coarse))).clip(0).astype(np.float32)


class GridAndKeypoints(Layer):
    """[n, height, width, channel] to [n, feature]: each channel on a grid of at most `side` nodes each way, times
    `gain`; and then where it is strongest, by a spatial softmax (Levine et al. 2016).

    The grid says what is there, and how much. The keypoints make a distance between two things easy to learn.
    """

    def __init__(self, sides: Sequence[int], side: int, gain: float) -> None:
        shares = np.kron(*(tents(length, min(length, side)) for length in sides))
        self._shares = (gain * shares / np.sqrt(shares.sum(0))).T
        axes = (np.linspace(-_SPREAD, _SPREAD, length, dtype=np.float32) for length in sides)
        self._places = np.stack(np.meshgrid(*axes, indexing="ij")).reshape(2, -1)

    def __call__(self, xp: Backend, weights: Weights, x: Array, training: Training | None) -> Array:
        maps = xp.reshape(x, [-1, self._places.shape[1], x.shape[3]])
        mass = xp.exp(_SHARPNESS * (maps - xp.stop_gradient(xp.max(maps, 1, keepdims=True))))
        keypoints = self._places @ mass / xp.sum(mass, 1, keepdims=True)
        return flatten(xp, xp.concat([self._shares @ maps, keypoints], 1))
