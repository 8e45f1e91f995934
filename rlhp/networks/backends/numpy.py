"""The NumPy back end, which runs networks and cannot train them. Every back end has the operations that it has.

It starts at once, and a small network takes less time in it than a call to a compiled graph does.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

abs, exp, floor, log, rint, sqrt, square, tanh = np.abs, np.exp, np.floor, np.log, np.rint, np.sqrt, np.square, np.tanh
clip, maximum, minimum, where = np.clip, np.maximum, np.minimum, np.where
any, argmax, max, mean, min, tensordot = np.any, np.argmax, np.max, np.mean, np.min, np.tensordot
asarray, concat, pad, shape, stack = np.asarray, np.concat, np.pad, np.shape, np.stack
take, tile, transpose, zeros_like = np.take, np.tile, np.transpose, np.zeros_like

# Whether an array's size may depend on values. A back end where it may not needs neither these nor `segment_sum`.
HAS_DYNAMIC_SHAPES = True
flatnonzero, unique_inverse = np.flatnonzero, np.unique_inverse


def astype(x: np.ndarray, dtype: Any) -> np.ndarray:
    return asarray(x, dtype)


def reshape(x: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """This and the next two are faster than NumPy's own functions on small arrays."""
    return x.reshape(shape)


def split(x: np.ndarray, places: int | Sequence[int], axis: int = 0) -> list[np.ndarray]:
    length, before = x.shape[axis], (slice(None),) * (axis % x.ndim)
    ends = [length * i // places for i in range(places + 1)] if isinstance(places, int) else [0, *places, length]
    return [x[*before, start:end] for start, end in itertools.pairwise(ends)]


def sum(x: np.ndarray, axis: Any = None, keepdims: Any = False) -> np.ndarray:
    return np.add.reduce(x, axis, keepdims=keepdims)


def relu(x: np.ndarray) -> np.ndarray:
    return maximum(x, 0)


def leaky_relu(x: np.ndarray, leak: float) -> np.ndarray:
    return maximum(x, leak * x)


def sigmoid(x: np.ndarray) -> np.ndarray:
    return exp(-softplus(-x))


def softplus(x: np.ndarray) -> np.ndarray:
    return np.logaddexp(x, 0)


def log_softmax(x: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    return x - np.logaddexp.reduce(x, -1, keepdims=True)


def rsqrt(x: np.ndarray) -> np.ndarray:
    return 1 / sqrt(x)


def squared_norm(arrays: Iterable[np.ndarray]) -> np.ndarray:
    """The sum of the squares of all their entries."""
    return np.sum([np.vdot(x, x) for x in arrays])


def stop_gradient(x: np.ndarray) -> np.ndarray:
    return x


def affine(x: np.ndarray, kernel: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return x @ kernel + bias


def convolution(x: np.ndarray, kernel: np.ndarray, bias: np.ndarray, stride: int) -> np.ndarray:
    """With no padding. x: [n, height, width, channel]. kernel: [height, width, channel, filter]."""
    windows = np.moveaxis(sliding_window_view(x, kernel.shape[:2], (1, 2))[:, ::stride, ::stride], 3, 5)
    rows = windows.reshape(-1, kernel[..., 0].size) @ kernel.reshape(-1, kernel.shape[3])
    return rows.reshape(*windows.shape[:3], len(bias)) + bias


def average_pool(x: np.ndarray, factors: Sequence[int]) -> np.ndarray:
    """[n, height, width, channel] of any type, to float32. Adding slices is several times as quick as a mean."""
    rows, columns = factors
    x = x[:, : x.shape[1] // rows * rows, : x.shape[2] // columns * columns]
    x = functools.reduce(np.add, (x[:, i::rows] for i in range(1, rows)), x[:, ::rows].astype(np.float32))
    return functools.reduce(np.add, (x[:, :, i::columns] for i in range(columns))) / (rows * columns)


def crop(x: np.ndarray, top: int, left: int, height: int, width: int) -> np.ndarray:
    """Of [n, height, width, channel]. Unlike a slice's, its corner may be computed."""
    return x[:, top : top + height, left : left + width]


def bitcast(x: np.ndarray, dtype: type) -> np.ndarray:
    """Reads uint8 [..., 4] as numbers [...] of four bytes, or the other way round."""
    x = np.ascontiguousarray(x)
    return x[..., None].view(dtype) if dtype is np.uint8 else x.view(dtype)[..., 0]


def uniform(seed: Sequence[int], shape: Sequence[int]) -> np.ndarray:
    """Random numbers from 0 to 1, which depend only on `seed`, a pair of whole numbers, and on the back end."""
    return np.random.default_rng(seed).random(shape, np.float32)


def segment_sum(x: np.ndarray, segments: np.ndarray, count: int) -> np.ndarray:
    """[count, ...]: each row of `x` is added to the row that `segments` gives for it."""
    size = math.prod(x.shape[1:])
    places = (segments[:, None] * size + np.arange(size)).ravel()
    return np.bincount(places, x.ravel(), count * size).astype(x.dtype).reshape(count, *x.shape[1:])


def variables(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Weights that can be set. `a | b` holds those of both."""
    return dict(arrays)


def compile(function: Callable[..., Any], varying: Any = 0, fuses: bool = False) -> Callable[..., Any]:
    """`function`, made fast for many calls. It takes arrays, or tuples and lists of them, and may set variables.

    A Python number among its arguments becomes an int32 or a float32.

    varying: how many leading axes change their size from call to call. A tuple gives that for each argument.
    fuses: it has many small operations and no convolution, so it gains by a compiler that merges them.
    """
    return function
