"""A plain network: an encoder, convolutional or none, under an MLP."""

import numpy as np

from rlhp.config.kinds import ENCODERS
from rlhp.config.reward import NeuralSettings
from rlhp.core.spec import EnvSpec
from rlhp.networks.backends import Array, Backend, Weights
from rlhp.networks.network import Training
from rlhp.reward.networks.base import RewardNet, Steps


class NeuralNet(RewardNet):
    settings: NeuralSettings

    def __init__(self, spec: EnvSpec, settings: NeuralSettings, rng: np.random.Generator, name: str = "") -> None:
        """name: the encoder's, if that is not the kind's own."""
        super().__init__(spec, settings, rng, encoder=name or settings.kind)
        encoder = ENCODERS[name or settings.kind].load()
        widths, self._action_gain = settings.hidden_sizes or encoder.reward_widths, encoder.action_gain
        self._head = self.layers("head", [self.width]).hidden(widths).linear(1, gain=0.1)
        self.muon = self.encoder.kernels + self._head.kernels[:-1] if encoder.muon and self.encoder.kernels else []

    def f(self, xp: Backend, weights: Weights, steps: Steps, training: Training | None) -> Array:
        values = self.total(xp, weights, steps, training)
        return xp.tanh(values) if self.settings.bounded else values

    def total(self, xp: Backend, weights: Weights, steps: Steps, training: Training | None) -> Array:
        """`f`, before any bound."""
        if self.spec.is_game:
            steps = steps._replace(actions=steps.actions * self.settings.game_actions)
        elif self.spec.is_image and steps.actions.shape[1]:
            steps = steps._replace(actions=(steps.actions - self.spec.actions.uniform) * self._action_gain)
        return self._head(xp, weights, steps.joined(xp), training)[:, 0]
