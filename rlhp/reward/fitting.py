"""Gradient steps on the ensemble."""

from collections.abc import Sequence

import numpy as np

from rlhp.config import Settings
from rlhp.errors import RunError
from rlhp.networks.backend import tf
from rlhp.networks.weights import Adam
from rlhp.reward.dataset import Example
from rlhp.reward.ensemble import Ensemble, Inputs
from rlhp.reward.loss import preference_loss


class Fitter:
    """Members share each batch. They differ in their first weights and in the labels that they hold out."""

    def __init__(self, ensemble: Ensemble, settings: Settings) -> None:
        self._ensemble = ensemble
        self._l2 = settings.reward_l2
        self.adam = Adam(ensemble.variables)
        signature = [
            ensemble.signature,
            tf.TensorSpec([None]),
            tf.TensorSpec([None, None]),
            tf.TensorSpec([]),
        ]
        self._graph = tf.function(self._step, autograph=False).get_concrete_function(*signature)

    def _step(self, inputs: Inputs, targets: tf.Tensor, mask: tf.Tensor, rate: tf.Tensor) -> tuple[tf.Tensor, ...]:
        kernels = [v for name, v in self._ensemble.variables.items() if name.endswith("/kernel")]
        with tf.GradientTape() as tape:
            left, right = tf.split(tf.reduce_sum(self._ensemble.forward(inputs, training=True), 2), 2, axis=1)
            losses = tf.reduce_sum(preference_loss(left, right, targets) * mask, 1)
            losses /= tf.maximum(tf.reduce_sum(mask, 1), 1)
            total = tf.reduce_sum(losses) + 2 * self._l2 * tf.add_n([tf.nn.l2_loss(kernel) for kernel in kernels])
        self.adam.apply(tape.gradient(total, self.adam.targets), rate)
        self._ensemble.constrain()
        return tf.reduce_mean(losses), tf.sigmoid(left - right)

    def train(self, batch: Sequence[Example], mask: np.ndarray, rate: float) -> tuple[float, np.ndarray]:
        """The loss, and P(left) [member, label] from before the step. mask: [member, label]."""
        inputs = self._ensemble.segment_inputs([e.left for e in batch] + [e.right for e in batch])
        others = (tf.constant(np.asarray(x, np.float32)) for x in ([e.target for e in batch], mask, rate))
        loss, probabilities = self._graph(Inputs(*map(tf.constant, inputs)), *others)
        if not np.isfinite(loss):
            raise RunError("The ensemble's loss became NaN or infinite. Lower --reward_predictor_learning_rate.")
        return float(loss), probabilities.numpy()
