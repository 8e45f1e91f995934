"""The `distances` reward network: a weighted sum of distances, between keypoints or from a place.

Noisy labels show well enough which way is better from afar, and say little near the best place. A ReLU network then
carries its slopes on to the picture's edge. A distance has its peak where the slopes from all sides meet.
"""

import numpy as np

from rlhp.config.kinds import ENCODERS
from rlhp.config.reward import RewardNetworkSettings
from rlhp.core.spec import EnvSpec
from rlhp.networks.backend import tf
from rlhp.networks.encoders import build_encoder
from rlhp.reward.model.inputs import state_shape
from rlhp.reward.networks.base import RewardNet, Steps

_DISTANCES = 8
_ROUNDING = 0.01  # of a distance's tip, where it would have no gradient
_FIRST_WEIGHT = -0.01
_TROUGH_PENALTY = 10  # "far from" is wanted less often than "near"


class DistanceNet(RewardNet):
    """Each distance is the length of two linear functions of the inputs."""

    def __init__(self, spec: EnvSpec, settings: RewardNetworkSettings, rng: np.random.Generator) -> None:
        super().__init__(spec, settings, rng)
        kind = ENCODERS["keypoints"].load()
        self._encoder = build_encoder(kind, self.layer_maker("encoder"), spec, state_shape(spec, settings))
        width = self.joined_width(self._encoder.output_shape[1])
        self._directions = tf.Variable(rng.normal(0, width**-0.5, (width, 2 * _DISTANCES)).astype(np.float32))
        self._places = tf.Variable(rng.normal(0, 0.3, 2 * _DISTANCES).astype(np.float32))
        self._weights = tf.Variable(np.full(_DISTANCES, _FIRST_WEIGHT, np.float32))
        self.models = [self._encoder]
        self.extras = {"directions": self._directions, "places": self._places, "weights": self._weights}

    def encode(self, states: tf.Tensor, training: bool) -> tf.Tensor:
        return self._encoder(states, training=training)

    def f(self, steps: Steps, training: bool) -> tf.Tensor:
        offsets = tf.reshape(steps.joined() @ self._directions - self._places, [-1, _DISTANCES, 2])
        return tf.linalg.matvec(tf.sqrt(tf.reduce_sum(offsets**2, 2) + _ROUNDING), self._weights)

    def penalty(self, l2: tf.Tensor) -> tf.Tensor:
        troughs = _TROUGH_PENALTY * tf.nn.l2_loss(tf.nn.relu(self._weights))
        return super().penalty(l2) + 2 * l2 * (tf.nn.l2_loss(self._directions) + tf.nn.l2_loss(self._weights) + troughs)
