"""The part of the `sparse` reward network that looks at each input by itself."""

import numpy as np

from rlhp.networks.backend import tf

# Weights well below this size cost almost nothing, and weights well above it cost almost the same.
_NEGLIGIBLE = 0.02
_DIP_WIDTH, _DIP_DEPTH = 0.12, 3.0  # the width is in deviations; the depth gives the term a deviation near 1
_CHANGE_GAIN = 15.0  # a clip counts a level at every step, and a change only once


class AdditiveTerms:
    """Σ_j u_j x_j + v_j x_j² + w_j dip(x_j), for every member at once. The dip is a narrow one at the input's zero.

    What people want mostly depends on a few inputs, each as "more", "less", "near some value" or "all but zero".
    The price counts the terms in use, so a few dozen labels find them, and a wrong label cannot be explained away
    by a little of everything.

    The first `changing` inputs also have terms for how x, x² and the distance from zero changed in the step.
    """

    def __init__(self, inputs: int, changing: int, members: int, peaked: bool, dips: bool) -> None:
        """`peaked` keeps v, w ≤ 0: a policy drives a term that rises towards both extremes far past the labels."""
        top, dip = 0 if peaked else np.inf, np.inf if dips else 0
        levels = [[-np.inf, -np.inf, -dip], [np.inf, top, min(top, dip)]]
        changes = [[-np.inf] * 3, [np.inf, top, top]]
        self._bounds = np.repeat(np.stack([levels, changes], 2), [inputs, changing], 2).astype(np.float32)[..., None]
        self._changing = changing
        self.weights = tf.Variable(np.zeros((3, inputs + changing, members), np.float32))
        self._zeros = tf.Variable(np.zeros(inputs, np.float32), trainable=False)

    def place_zeros(self, zeros: np.ndarray) -> None:
        """Where each observed input's 0 lies once it is standardised. The actions after them are centred."""
        self._zeros.assign(np.pad(zeros, (0, self._zeros.shape[0] - len(zeros))))

    def terms(self, x: tf.Tensor, before: tf.Tensor) -> tf.Tensor:
        """[..., input], standardised, to [..., term]. `before` are the observations that the steps began with."""
        dips = -_DIP_DEPTH * tf.exp(-tf.minimum(tf.square((x - self._zeros) / _DIP_WIDTH), 20.0))
        kinds = [[x], [(x * x - 1) * 0.5**0.5], [dips]]
        if n := self._changing:
            after, zeros = x[..., :n], self._zeros[:n]
            changes = after - before, (after**2 - before**2) / 2, tf.abs(after - zeros) - tf.abs(before - zeros)
            kinds = [[*kind, _CHANGE_GAIN * change] for kind, change in zip(kinds, changes, strict=True)]
        return tf.concat([part for kind in kinds for part in kind], -1)

    def __call__(self, x: tf.Tensor, before: tf.Tensor) -> tf.Tensor:
        """[n, input] to [member, n]."""
        return tf.transpose(self.terms(x, before) @ tf.reshape(self.weights, [-1, self.weights.shape[2]]))

    def constrain(self) -> None:
        self.weights.assign(tf.clip_by_value(self.weights, *self._bounds))

    def price(self) -> tf.Tensor:
        """Σ log(1 + weight² / c²), summed over members."""
        return tf.reduce_sum(tf.math.log1p((self.weights / _NEGLIGIBLE) ** 2))


def revive_idle_units(kernel: tf.Variable, bias: tf.Variable, output: tf.Variable, rng: np.random.Generator) -> None:
    """Gives fresh input weights to hidden units that L2 has silenced, which no later label could wake.

    kernel: [input, unit]; bias: [unit]; output: [unit, 1].
    """
    idle = np.abs(output.numpy()[:, 0]) < _NEGLIGIBLE / 2
    fresh = rng.standard_normal(kernel.shape, np.float32) * kernel.shape[0] ** -0.5
    kernel.assign(np.where(idle, fresh, kernel.numpy()))
    bias.assign(bias.numpy() * ~idle)
    output.assign(output.numpy() * ~idle[:, None])
