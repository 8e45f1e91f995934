"""A toy reward network: one linear layer."""

from rlhp.extend import RewardNet


class LinearNet(RewardNet):
    def __init__(self, spec, settings, rng):
        super().__init__(spec, settings, rng)
        self.linear = self.layers("linear", [self.width]).linear(1, gain=0.1)

    def f(self, xp, weights, steps, training):
        return self.linear(xp, weights, steps.joined(xp), training)[:, 0]
