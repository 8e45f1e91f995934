"""A plain network: an encoder, convolutional or none, under an MLP."""

import numpy as np

from rlhp.config.kinds import ENCODERS
from rlhp.config.reward import RewardNetworkSettings
from rlhp.core.spec import EnvSpec
from rlhp.networks import weights
from rlhp.networks.backend import tf
from rlhp.networks.encoders import build_encoder
from rlhp.networks.layers import sequence
from rlhp.reward.model.inputs import state_shape
from rlhp.reward.networks.base import RewardNet, Steps


class NeuralNet(RewardNet):
    def __init__(self, spec: EnvSpec, settings: RewardNetworkSettings, rng: np.random.Generator) -> None:
        super().__init__(spec, settings, rng)
        encoder, make = ENCODERS[settings.kind].load(), self.layer_maker("head")
        self._encoder = build_encoder(encoder, self.layer_maker("encoder"), spec, state_shape(spec, settings))
        layers = [*make.hidden(settings.hidden_sizes or encoder.reward_widths), make.linear(1, 0.1)]
        self._head = sequence(layers, [self.joined_width(self._encoder.output_shape[1])])
        self.models = [self._encoder, self._head]
        self._action_gain = encoder.action_gain
        self.muon = weights.hidden_kernels([self._encoder, *layers[:-1]]) if encoder.muon else []

    def encode(self, states: tf.Tensor, training: bool) -> tf.Tensor:
        return self._encoder(states, training=training)

    def f(self, steps: Steps, training: bool) -> tf.Tensor:
        if self.spec.is_game:
            steps = steps._replace(actions=steps.actions * self.settings.game_actions)
        elif self.spec.is_image and steps.actions.shape[1]:
            steps = steps._replace(actions=(steps.actions - self.spec.actions.uniform) * self._action_gain)
        values = self._head(steps.joined(), training=training)[:, 0]
        return tf.tanh(values) if self.settings.bounded else values
