"""Distributions over actions, given a network's output [n, action]: drawn in NumPy, and assessed in TensorFlow."""

import numpy as np

from rlhp.core.spaces import Actions
from rlhp.networks.backend import tf
from rlhp.policy.learner import Decision

_ILLEGAL = -1e9  # a logit; with −∞, the entropy would be NaN
_LOG_2PI = float(np.log(2 * np.pi))


def legal_logits(logits: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
    return tf.where(masks, logits, _ILLEGAL)


_KEPT_NOISE = 0.6


class Categorical:
    """One for each of the space's groups. The output is their logits."""

    def __init__(self, actions: Actions) -> None:
        self._actions = actions
        self._groups = [slice(first, first + n) for first, n in zip(actions.offsets, actions.groups, strict=True)]
        self.variables: dict[str, tf.Variable] = {}
        self.signature = tf.TensorSpec([None, *actions.shape], tf.int64)

    def refresh(self) -> None:
        pass

    def draw(self, output: np.ndarray, rng: np.random.Generator | None, masks: np.ndarray | None) -> Decision:
        output = output if masks is None else np.where(masks, output, _ILLEGAL)
        noisy = output if rng is None else output + rng.gumbel(size=output.shape)
        samples = np.stack([noisy[:, group].argmax(1) for group in self._groups], 1)
        chosen = np.take_along_axis(output, samples + self._actions.offsets, 1)
        log_probs = (chosen - np.logaddexp.reduceat(output, self._actions.offsets, 1)).sum(1)
        samples = samples.reshape(-1, *self._actions.shape)
        return Decision(samples, samples, log_probs)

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
        self.refresh()

    def keep_noise(self) -> None:
        """Raises any deviation that has fallen far below its first."""
        self.variables["log_std"].assign(np.maximum(self.variables["log_std"].numpy(), np.float32(self._least_log_std)))
        self.refresh()

    def refresh(self) -> None:
        log_std = self.variables["log_std"].numpy()
        self._std, self._log_peak = np.exp(log_std), -float((log_std + 0.5 * _LOG_2PI).sum())

    def draw(self, output: np.ndarray, rng: np.random.Generator | None, masks: np.ndarray | None) -> Decision:
        noise = np.zeros_like(output) if rng is None else rng.standard_normal(output.shape, np.float32)
        samples = output + self._std * noise
        return Decision(self._actions.scaled(samples), samples, self._log_peak - 0.5 * (noise**2).sum(1))

    def assess(self, output: tf.Tensor, samples: tf.Tensor, masks: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each sample's log-probability [n], and the entropy."""
        log_std = self.variables["log_std"]
        z = (samples - output) * tf.exp(-log_std)
        log_p = -tf.reduce_sum(0.5 * z**2 + log_std + 0.5 * _LOG_2PI, 1)
        return log_p, tf.reduce_sum(log_std + 0.5 * (1 + _LOG_2PI))
