"""The part of the `sparse` reward network that looks at each input by itself."""

import numpy as np

from rlhp.networks.backend import tf

# Weights well below this size cost almost nothing, and weights well above it cost almost the same.
_NEGLIGIBLE = 0.02


class AdditiveTerms:
    """Σ_j u_j x_j + v_j x_j², for every member at once.

    What people want mostly depends on a few inputs, each as "more", "less" or "near some value". The price
    of these terms counts the inputs in use, so a few dozen labels find them, and a wrong label cannot
    be explained away by a little of everything.
    """

    def __init__(self, inputs: int, members: int) -> None:
        self.weights = tf.Variable(np.zeros((2, inputs, members), np.float32))

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        """[n, input], standardised, to [member, n]."""
        linear, square = tf.unstack(self.weights)
        return tf.transpose(x @ linear + ((x * x - 1) * 0.5**0.5) @ square)

    def price(self) -> tf.Tensor:
        """Σ_j log(1 + (u_j² + v_j²) / c²), summed over members."""
        return tf.reduce_sum(tf.math.log1p(tf.reduce_sum(self.weights**2, 0) / _NEGLIGIBLE**2))


def revive_idle_units(kernel: tf.Variable, bias: tf.Variable, output: tf.Variable, rng: np.random.Generator) -> None:
    """Gives fresh input weights to hidden units that L2 has silenced, which no later label could wake.

    kernel: [input, unit]; bias: [unit]; output: [unit, 1].
    """
    idle = np.abs(output.numpy()[:, 0]) < _NEGLIGIBLE / 2
    fresh = rng.standard_normal(kernel.shape, np.float32) * kernel.shape[0] ** -0.5
    kernel.assign(np.where(idle, fresh, kernel.numpy()))
    bias.assign(bias.numpy() * ~idle)
    output.assign(output.numpy() * ~idle[:, None])
