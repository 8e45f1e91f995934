"""NumPy twins of the policies' layers, by which actors need no TensorFlow. A test holds each equal to its layer."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rlhp.core.spaces import Observations

Twin = Callable[[np.ndarray], np.ndarray]

CONTRAST_LIMIT = 2


def in_turn(twins: Sequence[Twin], x: np.ndarray) -> np.ndarray:
    for twin in twins:
        x = twin(x)
    return x


def dense(kernel: np.ndarray, bias: np.ndarray, x: np.ndarray) -> np.ndarray:
    return np.asarray(x @ kernel + bias)


def relu(x: np.ndarray) -> np.ndarray:
    return np.asarray(np.maximum(x, 0))


def flatten(x: np.ndarray) -> np.ndarray:
    return x.reshape(len(x), -1)


def shades(x: np.ndarray) -> np.ndarray:
    """Bytes to the range from 0 to 1."""
    return np.asarray(x * np.float32(1 / 255))


def first_mlp(arrays: Mapping[str, np.ndarray], x: np.ndarray) -> np.ndarray:
    """What the first of some `MLPs` gives, unnormalised. For a few rows, a graph call costs more than this."""
    layers = len(arrays) // 2
    for depth in range(1, layers + 1):
        x = x @ arrays[f"dense{depth}/kernel"][0] + arrays[f"dense{depth}/bias"][0]
        x = np.maximum(x, 0) if depth < layers else x
    return x


def convolution(kernel: np.ndarray, bias: np.ndarray | float, stride: int, pads: bool, x: np.ndarray) -> np.ndarray:
    """[n, height, width, channel]. pads: as Keras's "same" does."""
    size = len(kernel)
    if pads:
        totals = [max((side - 1) // stride * stride + size - side, 0) for side in x.shape[1:3]]
        x = np.pad(x, [(0, 0), *((total // 2, total - total // 2) for total in totals), (0, 0)])
    windows = np.moveaxis(sliding_window_view(x, (size, size), (1, 2))[:, ::stride, ::stride], 3, 5)
    rows = windows.reshape(-1, kernel[..., 0].size) @ kernel.reshape(-1, kernel.shape[3])
    return np.asarray(rows.reshape(*windows.shape[:3], -1) + bias)


def average_pooling(factors: Sequence[int], x: np.ndarray) -> np.ndarray:
    """[n, height, width, channel]. Adding slices is several times as quick as a mean over two short axes."""
    rows, columns = factors
    x = x[:, : x.shape[1] // rows * rows, : x.shape[2] // columns * columns]
    x = sum((x[:, i::rows] for i in range(1, rows)), x[:, ::rows].astype(np.float32))
    return np.asarray(sum((x[:, :, i::columns] for i in range(1, columns)), x[:, :, ::columns]) / (rows * columns))


def contrast(
    channels_first: bool,
    pooling: Sequence[int],
    mixing: np.ndarray,
    offsets: np.ndarray,
    gains: np.ndarray,
    images: np.ndarray,
) -> np.ndarray:
    small = average_pooling(pooling, np.moveaxis(images, 1, 3) if channels_first else images)
    mixed = (small.reshape(-1, len(mixing)) @ mixing).reshape(small.shape)
    return np.asarray(CONTRAST_LIMIT * np.tanh((mixed - offsets) * gains))


def grid_and_keypoints(shares: np.ndarray, places: np.ndarray, sharpness: float, maps: np.ndarray) -> np.ndarray:
    maps = maps.reshape(len(maps), -1, maps.shape[3])
    mass = np.exp(sharpness * (maps - maps.max(1, keepdims=True)))
    return flatten(np.concatenate([shares @ maps, places @ mass / mass.sum(1, keepdims=True)], 1))


def parts(layout: Observations, gain: float, branches: Sequence[Twin], packed: np.ndarray) -> np.ndarray:
    pixels = np.split(packed, np.cumsum(layout.byte_counts)[:-1], 1)[1:]
    inputs = [some.reshape(-1, *picture.shape) for some, picture in zip(pixels, layout.pictures, strict=True)]
    inputs += [packed[:, : 4 * layout.n_numbers].copy().view(np.float32) * gain] if layout.numbers else []
    return np.concatenate([branch(part) for branch, part in zip(branches, inputs, strict=True)], 1)


def keypoints(filters: np.ndarray, spread: float, images: np.ndarray) -> np.ndarray:
    cell = len(filters) // 2
    rows, columns = images.shape[2] // cell, images.shape[3] // cell
    lines = images[:, :, : rows * cell, : columns * cell].reshape(len(images), -1, rows, cell, columns * cell)
    image, row, column = np.nonzero(lines.max((1, 3)).reshape(len(images), rows, columns, cell).max(3))
    cells = lines.reshape(*lines.shape[:4], columns, cell)[image, :, row, :, column]  # only those with any light
    mass = np.zeros((len(images), rows + 1, columns + 1, filters.shape[3]), np.float32)
    for down, across in np.ndindex(2, 2):  # a cell lies in four windows, under a different quarter of the filters
        quarter = filters[down * cell : (down + 1) * cell, across * cell : (across + 1) * cell]
        mass[image, row + 1 - down, column + 1 - across] += np.tensordot(shades(cells), quarter, ((1, 2, 3), (2, 0, 1)))
    y, x = np.meshgrid(np.linspace(-1, 1, rows + 1), np.linspace(-1, 1, columns + 1), indexing="ij")
    places = np.stack([y, x, np.ones_like(x)]).reshape(3, -1).astype(np.float32)
    sums = places @ relu(mass).reshape(len(images), x.size, -1)
    return flatten(spread * sums[:, :2] / (sums[:, 2:] + 1e-6))


def pyramid(
    spreading: Sequence[np.ndarray], coarser: Sequence[Sequence[np.ndarray]], cell: int, images: np.ndarray
) -> np.ndarray:
    """spreading: [pixel, node], down and across. coarser: likewise [node, coarse node], for each further grid."""
    cropped = images[:, :, : len(spreading[0]), : len(spreading[1])].astype(np.float32)
    lines = cropped.reshape(*cropped.shape[:3], -1, cell)
    first, middle, last = (lines[..., [i], :] for i in (0, lines.shape[3] // 2, -1))
    contrasts = np.abs(lines - np.where((first != middle).any(4, keepdims=True), last, first)).reshape(cropped.shape)
    fine = np.tanh(spreading[0].T @ contrasts @ spreading[1])
    grids = [fine, *((down.T @ fine @ across).swapaxes(2, 3) for down, across in coarser)]
    nodes = np.concatenate([grid.reshape(*grid.shape[:2], -1) for grid in grids], 2)
    return flatten(np.concatenate([nodes[:, -1:], np.diff(nodes, axis=1)], 1))
