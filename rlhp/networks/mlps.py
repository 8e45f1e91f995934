"""Several MLPs of one shape, whose layers are each one batched product."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from rlhp.networks.backend import tf


def first_weights(count: int, sizes: Sequence[int], rng: np.random.Generator) -> dict[str, np.ndarray]:
    """sizes: of the input, the hidden layers and the output, which starts near 0."""
    arrays = {}
    for depth, (rows, columns) in enumerate(pairwise(sizes), 1):
        gain = 0.01 if depth == len(sizes) - 1 else 1.0
        arrays[f"dense{depth}/kernel"] = rng.standard_normal((count, rows, columns), np.float32) * gain * rows**-0.5
        arrays[f"dense{depth}/bias"] = np.zeros((count, 1, columns), np.float32)
    return arrays


class MLPs:
    """normalised: the last hidden layer is divided by its root mean square.

    A ReLU passes a scale through, so that bounds the output as normalising every layer would, for much less time.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray], normalised: bool = False) -> None:
        self.variables = {name: tf.Variable(array) for name, array in arrays.items()}
        self._normalised = normalised

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        """[row, input] to [count, row, output]."""
        layers = len(self.variables) // 2
        kernels, biases = ([self.variables[f"dense{i + 1}/{n}"] for i in range(layers)] for n in ("kernel", "bias"))
        for kernel, bias in zip(kernels[:-1], biases[:-1], strict=True):
            x = tf.nn.relu(before := x @ kernel + bias)
        output = x @ kernels[-1]
        if self._normalised:
            output *= tf.math.rsqrt(tf.reduce_mean(before * before, -1, keepdims=True) + 1e-6)
        return output + biases[-1]
