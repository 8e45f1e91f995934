"""A cheap encoder for a game that draws a few small things on a plain background. It has no weights."""

from functools import partial

import numpy as np

from rlhp.networks import twins
from rlhp.networks.backend import keras, tf
from rlhp.networks.grids import tents
from rlhp.networks.portable import is_portable

_CELL = 4
_CONTRAST = 128  # the summed difference in shade that counts as 1
_FAR = (np.arange(_CELL, dtype=np.float32) + 0.5) / _CELL  # each pixel's share in its cell's far corner
_COARSE_GRIDS = ((8, 8), (3, 4))  # rows and columns; what is learned in one place then carries over to others


class Pyramid(keras.layers.Layer):
    """Background subtraction, then pooling around the nodes of a fine grid and of coarser ones.

    uint8 [n, frame, height, width] to [n, frame × node]: the newest frame, then the changes from frame to frame.
    """

    def build(self, shape: tuple[int, ...]) -> None:
        self._cells = [side // _CELL for side in shape[2:]]

    def twin(self) -> twins.Twin:
        down, across = (
            np.kron(np.eye(n, n + 1), 1 - _FAR[:, None]) + np.kron(np.eye(n, n + 1, 1), _FAR[:, None])
            for n in self._cells
        )
        rows, columns = down.shape[1], across.shape[1]
        coarser = [(tents(rows, height), tents(columns, width)) for height, width in _grids(rows, columns)]
        return partial(twins.pyramid, (down.astype(np.float32) / _CONTRAST, across.astype(np.float32)), coarser, _CELL)

    def call(self, images: tf.Tensor) -> tf.Tensor:
        frames = images.shape[1]
        pictures = tf.reshape(images, [-1, *images.shape[2:]])
        fine = tf.tanh(_dense_fine_grid(pictures) if is_portable() else fine_grid(pictures))
        _, rows, columns = fine.shape
        grids = [fine]
        for height, width in _grids(rows, columns):
            narrow = tf.reshape(tf.reshape(fine, [-1, columns]) @ tents(columns, width), [-1, rows, width])
            grids.append(tf.tensordot(narrow, tents(rows, height), [1, 0]))
        nodes = tf.concat([tf.reshape(grid, [-1, frames, grid.shape[1] * grid.shape[2]]) for grid in grids], 2)
        return tf.reshape(tf.concat([nodes[:, -1:], nodes[:, 1:] - nodes[:, :-1]], 1), [-1, frames * nodes.shape[2]])


def _grids(rows: int, columns: int) -> list[tuple[int, int]]:
    return [*_COARSE_GRIDS, (2, columns), (rows, 2)]


def fine_grid(pictures: tf.Tensor) -> tf.Tensor:
    """uint8 [n, height, width] to [n, row, column], with a node at each corner of each 4×4 cell.

    A line's background is what two of its first, middle and last cells share. Only cells that differ are read.
    """
    rows, columns = pictures.shape[1] // _CELL, pictures.shape[2] // _CELL
    cropped = pictures[:, : rows * _CELL, : columns * _CELL]
    words = tf.bitcast(tf.reshape(cropped, [-1, columns, _CELL]), tf.int32)  # a cell's line, read as one number
    background = tf.where(words[:, 0] == words[:, columns // 2], words[:, 0], words[:, -1])
    differs = tf.reduce_any(tf.reshape(words != background[:, None], [-1, _CELL, columns]), 1)
    cells = tf.cast(tf.where(tf.reshape(differs, [-1]))[:, 0], tf.int32)
    band, column = cells // columns, cells % columns
    lines = band[:, None] * _CELL + np.arange(_CELL, dtype=np.int32)

    def shades(numbers: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.reshape(tf.bitcast(numbers, tf.uint8), [-1, _CELL**2]), tf.float32)

    pixels = shades(tf.gather(tf.reshape(words, [-1]), lines * columns + column[:, None]))
    contrasts = tf.abs(pixels - shades(tf.gather(background, lines))) / _CONTRAST
    shares = np.kron(*[np.stack([1 - _FAR, _FAR], 1)] * 2)  # [pixel, corner]
    corners = ((band + band // rows) * (columns + 1) + column)[:, None] + [0, 1, columns + 1, columns + 2]
    size = tf.shape(pictures)[0] * (rows + 1) * (columns + 1)
    return tf.reshape(tf.math.unsorted_segment_sum(contrasts @ shares, corners, size), [-1, rows + 1, columns + 1])


def _dense_fine_grid(pictures: tf.Tensor) -> tf.Tensor:
    """`fine_grid`, from every pixel."""
    rows, columns = pictures.shape[1] // _CELL, pictures.shape[2] // _CELL
    cropped = tf.cast(pictures, tf.float32)[:, : rows * _CELL, : columns * _CELL]
    lines = tf.reshape(cropped, [-1, columns, _CELL])
    first, middle, last = (lines[:, i : i + 1] for i in (0, columns // 2, columns - 1))
    background = tf.where(tf.reduce_max(tf.abs(first - middle), 2, keepdims=True) > 0, last, first)
    contrasts = tf.reshape(tf.abs(lines - background) / _CONTRAST, [-1, rows * _CELL, columns * _CELL, 1])
    padded = tf.pad(contrasts, [[0, 0], [_CELL, _CELL], [_CELL, _CELL], [0, 0]])
    tent = np.concatenate([_FAR, 1 - _FAR])
    nodes = tf.nn.conv2d(padded, np.outer(tent, tent)[..., None, None], _CELL, "VALID")
    return tf.reshape(nodes, [-1, rows + 1, columns + 1])
