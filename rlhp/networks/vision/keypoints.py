"""A cheap encoder for pictures of a few things on a dark background."""

from dataclasses import dataclass

import numpy as np

from rlhp.networks.backends import Array, Backend, Weights
from rlhp.networks.network import Layer, Training, flatten
from rlhp.networks.vision import sparse
from rlhp.networks.vision.sparse import CELL

_FILTERS = 8
# Centres of mass ignore the filters' scale, so a large one only makes the filters learn more slowly.
_FILTER_SCALE = 10.0


@dataclass(frozen=True)
class Keypoints(Layer):
    """One convolution (8 filters, 8×8, stride 4, no bias), ReLU, then each channel's centre of mass.

    uint8 [n, channel, height, width] to [n, 16] in ±spread.
    """

    name: str
    spread: float
    learns = True

    def initial_weights(self, channels: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Tent-shaped filters make the centres move smoothly with what they follow.

        Each starts with its own mix of the input channels, so that together they can see motion.
        """
        size = 2 * CELL
        tent = 1 - np.abs(np.arange(size) - (size - 1) / 2) / CELL
        mix = rng.uniform(0, 1, (channels, _FILTERS)) ** 3
        noise = rng.uniform(0.9, 1.1, (size, size, channels, _FILTERS))
        filters = _FILTER_SCALE * np.outer(tent, tent)[..., None, None] * mix / mix.max(0) * noise
        return {f"{self.name}/filters": filters}

    def __call__(self, xp: Backend, weights: Weights, x: Array, training: Training | None) -> Array:
        sums = mass_moments(xp, sparse.whole_cells(x), weights[f"{self.name}/filters"])
        return self.spread * flatten(xp, sums[:, :2] / (sums[:, 2:] + 1e-6))


def mass_moments(xp: Backend, images: Array, filters: Array) -> Array:
    """[n, 3, filter]: the sums of mass × y, of mass × x and of mass, where mass is the convolution's ReLU."""
    if xp.HAS_DYNAMIC_SHAPES:
        return sparse.mass_moments(xp, images, filters)
    pixels = xp.transpose(xp.astype(images, np.float32) * (1 / 255), [0, 2, 3, 1])
    padded = xp.pad(pixels, [(0, 0), (CELL, CELL), (CELL, CELL), (0, 0)])
    mass = xp.relu(xp.convolution(padded, filters, np.zeros(_FILTERS, np.float32), CELL))
    places = sparse.corner_places(*mass.shape[1:3])
    return places.T @ xp.reshape(mass, [-1, len(places), _FILTERS])
