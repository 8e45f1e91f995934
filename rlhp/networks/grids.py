"""Pooling around the nodes of a coarser grid. Unlike a plain average, it keeps where a thing lies between them."""

from functools import partial
from typing import Any

import numpy as np

from rlhp.networks import twins
from rlhp.networks.backend import keras, tf


def tents(fine: int, coarse: int) -> np.ndarray:
    """[fine, coarse]: each fine node's share in the two coarse ones around it."""
    return (1 - np.abs(np.linspace(0, coarse - 1, fine)[:, None] - np.arange(coarse))).clip(0).astype(np.float32)


class CoarseGrid(keras.layers.Layer):
    """[n, height, width, channel] to [n, node × channel], with at most `side` nodes each way."""

    def __init__(self, side: int, **options: Any) -> None:
        super().__init__(**options)
        self._side = side

    def build(self, shape: tuple[int, ...]) -> None:
        shares = np.kron(*(tents(length, min(length, self._side)) for length in shape[1:3]))
        self._shares = (shares / np.sqrt(shares.sum(0))).T

    def call(self, maps: tf.Tensor) -> tf.Tensor:
        nodes, places = self._shares.shape
        return tf.reshape(
            tf.matmul(self._shares, tf.reshape(maps, [-1, places, maps.shape[3]])), [-1, nodes * maps.shape[3]]
        )

    def twin(self) -> twins.Twin:
        return partial(twins.coarse_grid, self._shares)
