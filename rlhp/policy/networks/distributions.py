"""Distributions over actions, given a network's output [n, action]: assessed here, and drawn in NumPy."""

import numpy as np

from rlhp.core.actions import Actions
from rlhp.networks.backend import tf
from rlhp.policy.networks.drawing import HALF_LOG_2PI, ILLEGAL, CategoricalDraw, GaussianDraw, MixedDraw

_KEPT_NOISE = 0.6


def legal_logits(logits: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
    return tf.where(masks, logits, ILLEGAL)


class Categorical:
    """One for each of the space's groups. The output is their logits."""

    def __init__(self, actions: Actions) -> None:
        self._actions = actions
        self.draw = CategoricalDraw(actions)
        self.variables: dict[str, tf.Variable] = {}
        self.signature = tf.TensorSpec([None, *actions.shape], tf.int64)
        self.amounts: Gaussian | None = None

    def refresh(self) -> None:
        pass

    def assess(self, output: tf.Tensor, samples: tf.Tensor, masks: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each sample's log-probability [n], and the mean entropy."""
        actions, output = self._actions, legal_logits(output, masks)
        log_p = tf.concat([tf.nn.log_softmax(logits) for logits in tf.split(output, actions.groups, 1)], 1)
        chosen = tf.one_hot(tf.reshape(samples, [-1, len(actions.groups)]) + actions.offsets, actions.size)
        entropy = -tf.reduce_mean(tf.reduce_sum(tf.exp(log_p) * log_p, 1))
        return tf.reduce_sum(log_p * tf.reduce_sum(chosen, 1), 1), entropy


class Gaussian:
    """The output is the mean. Each dimension has a learned deviation, the same in every state."""

    def __init__(self, actions: Actions, initial_log_std: float) -> None:
        self._actions = actions
        self._least_log_std = initial_log_std + np.log(_KEPT_NOISE)
        self.variables = {"log_std": tf.Variable(np.full(actions.size, initial_log_std, np.float32))}
        self.signature = tf.TensorSpec([None, *actions.shape])
        self.amounts = self
        self.refresh()

    def keep_noise(self) -> None:
        """Raises any deviation that has fallen far below its first."""
        self.variables["log_std"].assign(np.maximum(self.variables["log_std"].numpy(), np.float32(self._least_log_std)))
        self.refresh()

    def refresh(self) -> None:
        self.draw = GaussianDraw(self._actions, self.variables["log_std"].numpy())

    def assess(self, output: tf.Tensor, samples: tf.Tensor, masks: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each sample's log-probability [n], and the entropy."""
        log_std = self.variables["log_std"]
        z = (samples - output) * tf.exp(-log_std)
        log_p = -tf.reduce_sum(0.5 * z**2 + log_std + HALF_LOG_2PI, 1)
        return log_p, tf.reduce_sum(log_std + (0.5 + HALF_LOG_2PI))

    def overshoot(self, output: tf.Tensor) -> tf.Tensor:
        """How far the means lie outside the actions' bounds, as the mean squared distance."""
        actions = self._actions
        low, high = actions.features(np.stack([actions.low, actions.high])).astype(np.float32)
        return tf.reduce_mean(tf.reduce_sum(tf.nn.relu(low - output) ** 2 + tf.nn.relu(output - high) ** 2, 1))


class Mixed:
    """Switches and amounts, which are independent. The output is the logits, and then the means."""

    def __init__(self, actions: Actions, initial_log_std: float) -> None:
        self._actions, (switches, amounts) = actions, actions.halves
        self._switches, self.amounts = Categorical(switches), Gaussian(amounts, initial_log_std)
        self.variables = self.amounts.variables
        self.signature = tf.TensorSpec([None, *actions.shape])

    @property
    def draw(self) -> MixedDraw:
        return MixedDraw(self._switches.draw, self.amounts.draw)

    def refresh(self) -> None:
        self.amounts.refresh()

    def assess(self, output: tf.Tensor, samples: tf.Tensor, masks: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each sample's log-probability [n], and the mean entropy, in which all the amounts count as one.

        The bonus that keeps a switch from settling early would keep many amounts noisy for good.
        """
        logits, switches = self._actions.logits, len(self._actions.groups)
        first = self._switches.assess(output[:, :logits], tf.cast(samples[:, :switches], tf.int64), masks)
        second = self.amounts.assess(output[:, logits:], samples[:, switches:], masks)
        return first[0] + second[0], first[1] + second[1] / self._actions.amounts


def distribution_of(actions: Actions, initial_log_std: float) -> Categorical | Gaussian | Mixed:
    """Each has `amounts`: the Gaussian within it, if any."""
    if not actions.amounts:
        return Categorical(actions)
    return (Mixed if actions.groups else Gaussian)(actions, initial_log_std)
