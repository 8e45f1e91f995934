"""The layer for observations that hold several pictures, or pictures beside numbers."""

from functools import partial

import numpy as np

from rlhp.core.spaces import Observations
from rlhp.networks import twins
from rlhp.networks.backend import keras, tf
from rlhp.networks.layers import HIDDEN
from rlhp.networks.moments import LIMIT
from rlhp.networks.portable import is_portable
from rlhp.networks.twinning import twin_of

# In portable form a number's bytes are four digits in base 256, of its distance from −LIMIT. They hold it to 1e-8.
_PLACES = 2.0 ** np.ceil(np.log2(2 * LIMIT + 1)) / 256.0 ** np.arange(1, 5)


def as_bytes(numbers: tf.Tensor) -> tf.Tensor:
    """Standardised float32 [n, number] to uint8 [n, number, 4], as `Parts` reads them."""
    if not is_portable():
        return tf.bitcast(numbers, tf.uint8)
    units = tf.floor((tf.cast(numbers, tf.float64)[..., None] + LIMIT) / _PLACES)
    return tf.cast(units - 256 * tf.floor(units / 256), tf.uint8)


def _as_numbers(data: tf.Tensor) -> tf.Tensor:
    if not is_portable():
        return tf.bitcast(data, tf.float32)
    return tf.cast(tf.reduce_sum(tf.cast(data, tf.float64) * _PLACES, 2) - LIMIT, tf.float32)


class Parts(keras.layers.Layer):
    """Unpacks [n, byte], gives each picture and then the numbers to a model of its own, and joins their features.

    The numbers are standardised float32, which fill only the first half of the bytes that held float64.
    """

    def __init__(self, layout: Observations, branches: list[keras.Model]) -> None:
        super().__init__()
        self._layout = layout
        self.layers = branches
        self.built = True
        # So that even one number moves its layer as much as a picture moves its own.
        self._gain = max(1, HIDDEN / max(layout.n_numbers, 1)) ** 0.5

    def twin(self) -> twins.Twin:
        return partial(twins.parts, self._layout, self._gain, [twin_of([branch]) for branch in self.layers])

    def compute_output_shape(self, shape: tuple[int | None, ...]) -> tuple[int | None, int]:
        return shape[0], sum(branch.output_shape[1] for branch in self.layers)

    def call(self, packed: tf.Tensor, training: bool = False) -> tf.Tensor:
        layout = self._layout
        numbers, *pixels = tf.split(packed, layout.byte_counts, 1)
        parts = [tf.reshape(some, [-1, *picture.shape]) for some, picture in zip(pixels, layout.pictures, strict=True)]
        if layout.numbers:
            vector = _as_numbers(tf.reshape(numbers[:, : 4 * layout.n_numbers], [-1, layout.n_numbers, 4]))
            parts.append(vector * self._gain)
        return tf.concat([branch(part, training=training) for branch, part in zip(self.layers, parts, strict=True)], 1)
