"""Pooling around the nodes of a coarser grid. Unlike a plain average, it keeps where a thing lies between them."""

from functools import partial
from typing import Any

import numpy as np

from rlhp.networks import twins
from rlhp.networks.backend import keras, tf

_SHARPNESS, _SPREAD = 3.0, 3.0


def tents(fine: int, coarse: int) -> np.ndarray:
    """[fine, coarse]: each fine node's share in the two coarse ones around it."""
    return (1 - np.abs(np.linspace(0, coarse - 1, fine)[:, None] - np.arange(coarse))).clip(0).astype(np.float32)


class GridAndKeypoints(keras.layers.Layer):
    """[n, height, width, channel] to [n, feature]: each channel on a grid of at most `side` nodes each way, times
    `gain`; and then where it is strongest, by a spatial softmax (Levine et al. 2016).

    The grid says what is there, and how much. The keypoints make a distance between two things easy to learn.
    """

    def __init__(self, side: int, gain: float, **options: Any) -> None:
        super().__init__(**options)
        self._side, self._gain = side, gain

    def build(self, shape: tuple[int, ...]) -> None:
        shares = np.kron(*(tents(length, min(length, self._side)) for length in shape[1:3]))
        self._shares = (self._gain * shares / np.sqrt(shares.sum(0))).T
        axes = (np.linspace(-_SPREAD, _SPREAD, length, dtype=np.float32) for length in shape[1:3])
        self._places = np.stack(np.meshgrid(*axes, indexing="ij")).reshape(2, -1)

    def call(self, maps: tf.Tensor) -> tf.Tensor:
        maps = tf.reshape(maps, [-1, self._places.shape[1], maps.shape[3]])
        mass = tf.exp(_SHARPNESS * (maps - tf.stop_gradient(tf.reduce_max(maps, 1, keepdims=True))))
        keypoints = tf.matmul(self._places, mass) / tf.reduce_sum(mass, 1, keepdims=True)
        features = tf.concat([tf.matmul(self._shares, maps), keypoints], 1)
        return tf.reshape(features, [-1, features.shape[1] * features.shape[2]])

    def twin(self) -> twins.Twin:
        return partial(twins.grid_and_keypoints, self._shares, self._places, _SHARPNESS)
