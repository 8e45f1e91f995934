"""A toy reward network: one linear layer."""

from rlhp.networks.layers import sequence
from rlhp.reward.networks.base import RewardNet


class LinearNet(RewardNet):
    def __init__(self, spec, settings, rng):
        super().__init__(spec, settings, rng)
        width = self.joined_width(spec.observation_shape[0])
        self.models = [sequence([self.layer_maker("linear").linear(1, gain=0.1)], [width])]

    def f(self, steps, training):
        return self.models[0](steps.joined())[:, 0]
