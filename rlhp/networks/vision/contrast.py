"""The first layer of the general encoder for pictures: a small picture of what moved, and of what is not usually there.

On raw pixels a network spends most of a short run learning to ignore the scenery.
"""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np

from rlhp.networks.backends import Array, Backend, Weights
from rlhp.networks.network import Layer, Network, Training

_LIMIT = 2
_LEAST_DEVIATION = 0.1  # where black is 0 and white is 1
_LEAST_RATE = 0.01  # the background follows about the latest hundred batches


class Contrast(Layer):
    """uint8 [n, height, width, frame × colour] to as many channels: each frame's change, and then the newest frame.

    That one is taken less the background, which is each pixel's running mean. All are divided by the pixel's running
    deviation, which quietens what moves all the time, and saturate, so that a faint or small thing counts in full.
    As with batch normalisation, the statistics follow the calls that are made in training.
    """

    def __init__(
        self, network: Network, frames: int, channels_first: bool, pooling: Sequence[int], level: float, shifts: bool
    ) -> None:
        """channels_first: it takes [n, frame, height, width]. level: the newest frame's gain, beside the changes'.

        shifts: in training, each batch moves by up to a pixel, so that no clip can be told by its exact pixels.
        """
        self._frames, self._channels_first, self._pooling = frames, channels_first, pooling
        self._level, self._shifts = level, shifts
        name = network.next_name("contrast")
        self._names = f"{name}/count", f"{name}/mean", f"{name}/square"
        height, width, channels = (*network.shape[1:], network.shape[0]) if channels_first else network.shape
        self._shape = height // pooling[0], width // pooling[1], channels // frames
        # One product makes all the differences: slicing a few channels is slow.
        steps = np.eye(frames, k=-1) - np.eye(frames)
        steps[-1, -1] = level
        self._mixing = np.kron(steps, np.eye(self._shape[2])).astype(np.float32) / 255
        shares = np.arange(width)[:, None] // pooling[1] == np.arange(self._shape[1])
        self._column_shares = (shares / np.prod(pooling)).astype(np.float32)

    def first_statistics(self) -> dict[str, np.ndarray]:
        return dict(zip(self._names, map(np.zeros, ((), self._shape, self._shape)), strict=True))

    def __call__(self, xp: Backend, weights: Weights, x: Array, training: Training | None) -> Array:
        count, mean, square = (weights[name] for name in self._names)
        small, (height, width, colours) = self._shrunk(xp, x), self._shape
        if training:
            newest, rate = small[..., -colours:] / 255, xp.maximum(1 / (count + 1), _LEAST_RATE)
            count = count + 1
            mean = mean + rate * (xp.mean(newest, 0) - mean)
            square = square + rate * (xp.mean(newest**2, 0) - square)
            training.statistics.update(zip(self._names, (count, mean, square), strict=True))
        mixed = xp.reshape(xp.reshape(small, [-1, small.shape[3]]) @ self._mixing, [-1, *small.shape[1:]])
        offsets = xp.pad(self._level * mean, [(0, 0), (0, 0), ((self._frames - 1) * colours, 0)])
        gains = xp.tile(1 / (xp.sqrt(xp.relu(square - mean**2)) + _LEAST_DEVIATION), [1, 1, self._frames])
        contrast = _LIMIT * xp.tanh((mixed - offsets) * gains)
        if not (training and self._shifts):
            return contrast
        # The nine shifts take turns. Zero, which fills the gap, is the background.
        turn, padded = xp.astype(count, np.int32), xp.pad(contrast, [(0, 0), (1, 1), (1, 1), (0, 0)])
        return xp.crop(padded, turn % 3, turn // 3 % 3, height, width)

    def _shrunk(self, xp: Backend, images: Array) -> Array:
        if not self._channels_first:
            return xp.average_pool(images, self._pooling)
        # Moving the channels of the whole picture would take longer than all the rest.
        down, (height, width, _) = self._pooling[0], self._shape
        bands = xp.reshape(images[:, :, : height * down], [-1, down, images.shape[3]])
        lines = reduce(add, (xp.astype(bands[:, i], np.float32) for i in range(down)))
        return xp.transpose(xp.reshape(lines @ self._column_shares, [-1, self._frames, height, width]), [0, 2, 3, 1])
