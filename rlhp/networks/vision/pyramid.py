"""A cheap encoder for a game that draws a few small things on a plain background. It has no weights."""

from collections.abc import Sequence

import numpy as np

from rlhp.networks.backends import Array, Backend, Weights
from rlhp.networks.network import Layer, Training, flatten
from rlhp.networks.vision import sparse
from rlhp.networks.vision.grids import tents
from rlhp.networks.vision.sparse import CELL, CONTRAST, FAR_SHARES

_COARSE_GRIDS = ((8, 8), (3, 4))  # rows and columns; what is learned in one place then carries over to others


class Pyramid(Layer):
    """Background subtraction, then pooling around the nodes of a fine grid and of coarser ones.

    uint8 [n, frame, height, width] to [n, frame × node]: the newest frame, then the changes from frame to frame.
    """

    def __init__(self, sides: Sequence[int]) -> None:
        rows, columns = (side // CELL + 1 for side in sides)
        grids = [*_COARSE_GRIDS, (2, columns), (rows, 2)]
        self._shares = [(tents(rows, height), tents(columns, width)) for height, width in grids]

    def __call__(self, xp: Backend, weights: Weights, x: Array, training: Training | None) -> Array:
        frames, pictures = x.shape[1], sparse.whole_cells(xp.reshape(x, [-1, *x.shape[2:]]))
        fine = xp.tanh(fine_grid(xp, pictures))
        grids = [fine]
        for down, across in self._shares:
            narrow = xp.reshape(xp.reshape(fine, [-1, len(across)]) @ across, [-1, len(down), across.shape[1]])
            grids.append(xp.tensordot(narrow, down, (1, 0)))
        nodes = xp.concat([xp.reshape(grid, [-1, frames, grid.shape[1] * grid.shape[2]]) for grid in grids], 2)
        return flatten(xp, xp.concat([nodes[:, -1:], nodes[:, 1:] - nodes[:, :-1]], 1))


def fine_grid(xp: Backend, pictures: Array) -> Array:
    """uint8 [n, height, width] to [n, row, column]: how much differs from the background around each cell's corner.

    A line's background is what two of its first, middle and last cells share.
    """
    if xp.HAS_DYNAMIC_SHAPES:
        return sparse.fine_grid(xp, pictures)
    _, height, width = pictures.shape
    lines = xp.reshape(xp.astype(pictures, np.float32), [-1, width // CELL, CELL])
    first, middle, last = (lines[:, i : i + 1] for i in (0, width // CELL // 2, width // CELL - 1))
    background = xp.where(xp.max(xp.abs(first - middle), 2, keepdims=True) > 0, last, first)
    contrasts = xp.reshape(xp.abs(lines - background) / CONTRAST, [-1, height, width, 1])
    padded = xp.pad(contrasts, [(0, 0), (CELL, CELL), (CELL, CELL), (0, 0)])
    tent = np.concatenate([FAR_SHARES, 1 - FAR_SHARES])
    return xp.convolution(padded, np.outer(tent, tent)[..., None, None], np.zeros(1, np.float32), CELL)[..., 0]
