"""Several MLPs of one shape, whose layers are each one batched product."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from rlhp.networks.backends import Array, Backend, Weights
from rlhp.networks.network import Layer, Training


class MLPs(Layer):
    """[row, input] to [count, row, output]. sizes: of the input, the hidden layers and the output.

    normalised: the last hidden layer is divided by its root mean square. A ReLU passes a scale through, so that bounds
    the output as normalising every layer would, for much less time.
    """

    learns = True

    def __init__(self, count: int, sizes: Sequence[int], normalised: bool = False) -> None:
        self._count, self._sizes, self._normalised = count, sizes, normalised
        self._names = [(f"dense{depth}/kernel", f"dense{depth}/bias") for depth in range(1, len(sizes))]

    def initial_weights(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """The output starts near 0."""
        arrays = {}
        for (kernel, bias), (rows, columns) in zip(self._names, pairwise(self._sizes), strict=True):
            gain = 0.01 if kernel in self._names[-1] else 1.0
            arrays[kernel] = rng.standard_normal((self._count, rows, columns), np.float32) * gain * rows**-0.5
            arrays[bias] = np.zeros((self._count, 1, columns), np.float32)
        return arrays

    def __call__(self, xp: Backend, weights: Weights, x: Array, training: Training | None = None) -> Array:
        *hidden, (last_kernel, last_bias) = self._names
        for kernel, bias in hidden:
            x = xp.relu(before := x @ weights[kernel] + weights[bias])
        output = x @ weights[last_kernel]
        if self._normalised:
            output *= xp.rsqrt(xp.mean(before * before, -1, keepdims=True) + 1e-6)
        return output + weights[last_bias]
