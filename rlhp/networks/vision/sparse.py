"""Fast kernels for two operations on pictures that are mostly background. They read only the 4×4 cells that are not.

Each gives the same result as its operation for every picture. How many cells it reads depends on the picture, so only
a back end with dynamic shapes can run it.
"""

from functools import cache

import numpy as np

from rlhp.networks.backends import Array, Backend

CELL = 4  # so that a line of a cell can be read as one int32
CONTRAST = 128  # the summed difference in shade that counts as 1
FAR_SHARES = (np.arange(CELL, dtype=np.float32) + 0.5) / CELL  # each pixel's share in its cell's far corner
_CORNER_SHARES = np.kron(*[np.stack([1 - FAR_SHARES, FAR_SHARES], 1)] * 2)  # [pixel, corner]


def whole_cells(pictures: Array) -> Array:
    """[..., height, width], without the pixels that fill no cell."""
    return pictures[..., : pictures.shape[-2] // CELL * CELL, : pictures.shape[-1] // CELL * CELL]


@cache
def corner_places(rows: int, columns: int) -> np.ndarray:
    """[corner, 3]: the y and x of each of a grid's corners, from −1 to 1, and a 1."""
    y, x = np.meshgrid(np.linspace(-1, 1, rows), np.linspace(-1, 1, columns), indexing="ij")
    return np.stack([y, x, np.ones_like(x)], 2).reshape(-1, 3).astype(np.float32)


def _shades(xp: Backend, words: Array) -> Array:
    """int32 [cell, line] to float32 [cell, pixel]."""
    return xp.astype(xp.reshape(xp.bitcast(words, np.uint8), [-1, words.shape[1] * CELL]), np.float32)


def mass_moments(xp: Backend, images: Array, filters: Array) -> Array:
    """The convolution has no bias, so black cells add nothing."""
    (_, channels, height, width), n_filters = images.shape, filters.shape[3]
    rows, columns = height // CELL, width // CELL
    words = xp.bitcast(xp.reshape(images, [-1, CELL]), np.int32)
    lit, per_image, per_row = xp.flatnonzero(words != 0), channels * height * columns, CELL * columns
    # A cell is known by its first word.
    cells, _ = xp.unique_inverse(lit // per_image * per_image + lit // per_row % rows * per_row + lit % columns)
    offsets = (np.arange(channels)[:, None] * height + np.arange(CELL)).reshape(-1).astype(np.int32) * columns
    pixels = _shades(xp, xp.take(words, cells[:, None] + offsets, 0)) * (1 / 255)

    # A cell lies in four windows, under a different quarter of the filters in each.
    quarters = xp.transpose(xp.reshape(filters, [2, CELL, 2, CELL, channels, n_filters]), [4, 1, 3, 0, 2, 5])
    shares = xp.reshape(pixels @ xp.reshape(quarters, [-1, 4 * n_filters]), [-1, n_filters])
    places = corner_places(rows + 1, columns + 1)
    corners = cells // per_image * len(places) + cells % per_image // per_row * (columns + 1) + cells % columns
    windows, which = xp.unique_inverse(xp.reshape(corners[:, None] + [columns + 2, columns + 1, 1, 0], [-1]))
    mass = xp.relu(xp.segment_sum(shares, which, xp.shape(windows)[0]))
    moments = xp.take(places, windows % len(places), 0)[:, :, None] * mass[:, None]
    return xp.segment_sum(moments, windows // len(places), xp.shape(images)[0])


def fine_grid(xp: Backend, pictures: Array) -> Array:
    """Cells that equal their lines' background add nothing."""
    rows, columns = pictures.shape[1] // CELL, pictures.shape[2] // CELL
    words = xp.bitcast(xp.reshape(pictures, [-1, columns, CELL]), np.int32)
    background = xp.where(words[:, 0] == words[:, columns // 2], words[:, 0], words[:, -1])
    cells = xp.flatnonzero(xp.any(xp.reshape(words != background[:, None], [-1, CELL, columns]), 1))
    band, column = cells // columns, cells % columns
    lines = band[:, None] * CELL + np.arange(CELL, dtype=np.int32)
    pixels = _shades(xp, xp.take(xp.reshape(words, [-1]), lines * columns + column[:, None], 0))
    shares = xp.abs(pixels - _shades(xp, xp.take(background, lines, 0))) @ (_CORNER_SHARES / CONTRAST)
    corners = ((band + band // rows) * (columns + 1) + column)[:, None] + [0, 1, columns + 1, columns + 2]
    count = xp.shape(pictures)[0] * (rows + 1) * (columns + 1)
    sums = xp.segment_sum(xp.reshape(shares, [-1]), xp.reshape(corners, [-1]), count)
    return xp.reshape(sums, [-1, rows + 1, columns + 1])
