"""A cheap encoder for pictures of a few things on a dark background."""

from functools import partial
from typing import Any

import numpy as np

from rlhp.networks import twins
from rlhp.networks.backend import keras, tf
from rlhp.networks.portable import is_portable

_CELL = 4
_FILTERS = 8
# Centres of mass ignore the filters' scale, so a large one only makes the filters learn more slowly.
_FILTER_SCALE = 10.0


class Keypoints(keras.layers.Layer):
    """One convolution (8 filters, 8×8, stride 4, no bias), ReLU, then each channel's centre of mass.

    uint8 [n, channel, height, width] to [n, 16] in ±spread. With no bias, black pixels add nothing, so
    the convolution is computed from the 4×4 cells that hold any light. The result is the same for every
    picture, and on a dark one it comes much sooner.
    """

    def __init__(self, rng: np.random.Generator, spread: float, **options: Any) -> None:
        super().__init__(**options)
        self._rng = rng
        self._spread = spread

    def build(self, shape: tuple[int, ...]) -> None:
        # Tent-shaped filters make the centres move smoothly with what they follow. Each filter starts
        # with its own mix of the input channels, so that together they can see motion.
        channels, size = shape[1], 2 * _CELL
        tent = 1 - np.abs(np.arange(size) - (size - 1) / 2) / _CELL
        mix = self._rng.uniform(0, 1, (channels, _FILTERS)) ** 3
        noise = self._rng.uniform(0.9, 1.1, (size, size, channels, _FILTERS))
        start = _FILTER_SCALE * np.outer(tent, tent)[..., None, None] * mix / mix.max(0) * noise
        self.filters = self.add_weight(
            name="filters", shape=start.shape, initializer=lambda shape, dtype: start.astype(np.float32)
        )

    def call(self, images: tf.Tensor) -> tf.Tensor:
        rows, columns = images.shape[2] // _CELL, images.shape[3] // _CELL
        moments = self._dense_moments if is_portable() else self._sparse_moments
        sums = moments(images[:, :, : rows * _CELL, : columns * _CELL], rows, columns)
        return self._spread * tf.reshape(sums[:, :2] / (sums[:, 2:] + 1e-6), [-1, 2 * _FILTERS])

    def twin(self) -> twins.Twin:
        return partial(twins.keypoints, self.filters.numpy(), self._spread)

    def _dense_moments(self, images: tf.Tensor, rows: int, columns: int) -> tf.Tensor:
        """[n, 3, filter]: the sums of mass × y, of mass × x and of mass."""
        pixels = tf.transpose(tf.cast(images, tf.float32) * (1 / 255), [0, 2, 3, 1])
        padded = tf.pad(pixels, [[0, 0], [_CELL, _CELL], [_CELL, _CELL], [0, 0]])
        mass = tf.nn.relu(tf.nn.conv2d(padded, self.filters, _CELL, "VALID"))
        y, x = np.meshgrid(np.linspace(-1, 1, rows + 1), np.linspace(-1, 1, columns + 1), indexing="ij")
        places = np.stack([y, x, np.ones_like(x)]).reshape(3, -1).astype(np.float32)
        return tf.matmul(places, tf.reshape(mass, [-1, x.size, _FILTERS]))

    def _sparse_moments(self, images: tf.Tensor, rows: int, columns: int) -> tf.Tensor:
        """The same, from the cells that hold any light."""
        n, channels = tf.shape(images)[0], images.shape[1]
        (image, row, column), pixels = _lit_cells(images)

        # A cell lies in four windows, under a different quarter of the filters in each.
        quarters = tf.transpose(tf.reshape(self.filters, [2, _CELL, 2, _CELL, channels, _FILTERS]), [4, 1, 3, 0, 2, 5])
        shares = tf.reshape(pixels @ tf.reshape(quarters, [-1, 4 * _FILTERS]), [-1, _FILTERS])
        width, area = columns + 1, (rows + 1) * (columns + 1)
        touched = (image * area + row * width + column)[:, None] + [width + 1, width, 1, 0]
        windows, which = tf.unique(tf.reshape(touched, [-1]))
        mass = tf.nn.relu(tf.math.unsorted_segment_sum(shares, which, tf.size(windows)))

        y = tf.cast(windows % area // width, tf.float32) * (2 / rows) - 1
        x = tf.cast(windows % width, tf.float32) * (2 / columns) - 1
        moments = tf.stack([y, x, tf.ones_like(x)], 1)[:, :, None] * mass[:, None]
        return tf.math.unsorted_segment_sum(moments, windows // area, n)


def _lit_cells(images: tf.Tensor) -> tuple[list[tf.Tensor], tf.Tensor]:
    """The (image, row, column) of each cell that is not black, and its pixels [cell, channel × 4 × 4]."""
    _, channels, height, width = images.shape
    rows, columns = height // _CELL, width // _CELL
    words = tf.bitcast(tf.reshape(images, [-1, _CELL]), tf.int32)  # a cell's line, read as one number
    lit = tf.cast(tf.where(tf.not_equal(words, 0))[:, 0], tf.int32)
    per_image = channels * height * columns
    first_words, _ = tf.unique(
        lit // per_image * per_image + lit // (_CELL * columns) % rows * _CELL * columns + lit % columns
    )
    offsets = (np.arange(channels)[:, None] * height + np.arange(_CELL)).reshape(-1).astype(np.int32) * columns
    pixels = tf.bitcast(tf.gather(words, first_words[:, None] + offsets), tf.uint8)
    place = [first_words // per_image, first_words % per_image // (_CELL * columns), first_words % columns]
    return place, tf.cast(tf.reshape(pixels, [-1, channels * _CELL * _CELL]), tf.float32) * (1 / 255)
