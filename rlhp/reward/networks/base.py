"""What every reward network has: a form, rewards for an episode's end and the absorbing state, and a penalty."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rlhp.config.kinds import ENCODERS
from rlhp.config.reward import RewardNetworkSettings
from rlhp.core.errors import UsageError
from rlhp.core.spec import EnvSpec
from rlhp.networks.backends import Array, Backend, Weights
from rlhp.networks.encoders import encoder_network
from rlhp.networks.network import Network, Training
from rlhp.reward.model.inputs import Inputs, state_shape

# What a stored reward's weights mean depends on these two.
_LEVEL_WEIGHT = 1 / 25  # in the progress form, of a state's level beside its change: about equal over a clip
_ENDING_WEIGHT_SCALE = 10  # an end comes once in a clip, and may outweigh all its other steps
# The progress form's a and b. Levels differ more between clips than changes do, so a fit from equal gains follows the
# levels. Where the teacher judges by change, that can give f the wrong sign.
_INITIAL_GAINS = 0.4, 1.4


class Steps(NamedTuple):
    """What f is given: the features of the state after each step, of its action, and of the state before it.

    Each is [row, feature], and has no columns where the form leaves it out.
    """

    outcomes: Array
    actions: Array
    observations: Array

    def joined(self, xp: Backend) -> Array:
        return xp.concat([self.outcomes, self.actions, self.observations], 1)


class RewardNet(ABC):
    """A reward as a pure function of weights and steps. A subclass gives f, and the form makes a step's reward of it.

    step form:        r = f(outcome, action)
    transition form:  r = f(outcome, action, observation)
    progress form:    r = a f(outcome) + b (f(outcome) − f(observation)), with a, b ≥ 0 learned. This suits
                      teachers who like being somewhere and those who like moving there, and no loop of
                      actions can collect its second term twice.

    A subclass makes its networks with `layers`, and puts the first values of any other weights in `own_weights`.
    Each member of an ensemble has weights of its own.

    encoder: from a state to its features. A vector is its own features. width: of `Steps.joined`.
    muon: the weights that take Muon's steps, and not Adam's.
    """

    def __init__(
        self, spec: EnvSpec, settings: RewardNetworkSettings, rng: np.random.Generator, encoder: str = "mlp"
    ) -> None:
        self.spec, self.settings, self.rng = spec, settings, rng
        self._networks: list[Network] = []
        self._gains = ["gains"] if settings.form == "progress" else []
        self.own_weights: dict[str, Any] = {"absorbing": 0.0, "ending": [0.0, 0.0]}
        self.own_weights |= dict.fromkeys(self._gains, _INITIAL_GAINS)
        self.muon: list[str] = []
        empty = self.layers("encoder", state_shape(spec, settings))
        self.encoder = encoder_network(ENCODERS[encoder].load(), empty, spec)
        states = 2 if settings.form == "transition" else 1
        self.width = states * self.encoder.shape[0] + spec.action_size * (settings.form != "progress")

    def layers(self, name: str, shape: Sequence[int]) -> Network:
        """An empty network for inputs of this shape. The weights of its layers will be among the member's."""
        self._networks.append(
            Network(name, shape, self.rng, "leaky_relu", self.settings.dropout, self.settings.batchnorm)
        )
        return self._networks[-1]

    @property
    def initial_weights(self) -> dict[str, np.ndarray]:
        given = self.own_weights | {name: own for net in self._networks for name, own in net.initial_weights.items()}
        return {name: np.array(value, np.float32) for name, value in given.items()}

    @property
    def trained(self) -> list[str]:
        """The names of the weights that take gradient steps."""
        fixed = {name for network in self._networks for name in network.statistics}
        return [name for name in self.initial_weights if name not in fixed]

    @abstractmethod
    def f(self, xp: Backend, weights: Weights, steps: Steps, training: Training | None) -> Array:
        """[row], from the operations of `xp` alone. training: for the layers, in a gradient step."""

    def __call__(self, xp: Backend, weights: Weights, inputs: Inputs, training: Training | None = None) -> Array:
        """[n, time]: each step's reward before normalising, and 0 for padding."""
        values = self.f(xp, weights, self.steps(xp, weights, inputs, training), training)
        if len(values.shape) != 1:
            raise UsageError(f"{type(self).__name__}.f must give one number for each row, and gave {values.shape}.")
        rewards = xp.reshape(values, [xp.shape(inputs.actions)[0], -1])
        if self._gains:
            (level, change), before, after = xp.split(weights["gains"], 2), rewards[:, :-1], rewards[:, 1:]
            rewards = after * (level * _LEVEL_WEIGHT) + (after - before) * change
        if inputs.live is None:
            return rewards
        # A step that ends its episode also earns a constant, and a learned multiple of its own reward.
        rewards, (constant, multiple) = rewards * inputs.live, xp.split(_ENDING_WEIGHT_SCALE * weights["ending"], 2)
        return rewards + inputs.ending * (rewards * multiple + constant) + inputs.absorbed * weights["absorbing"]

    def steps(self, xp: Backend, weights: Weights, inputs: Inputs, training: Training | None = None) -> Steps:
        """Each state is encoded once, though it ends one step and begins the next."""
        features = self.encoder(xp, weights, xp.reshape(inputs.states, [-1, *inputs.states.shape[2:]]), training)
        actions, width = xp.reshape(inputs.actions, [-1, inputs.actions.shape[2]]), features.shape[1]
        if self.settings.form != "transition":
            return Steps(features, features[:, :0] if self._gains else actions, features[:, :0])
        runs = xp.reshape(features, [xp.shape(inputs.actions)[0], -1, width])
        return Steps(xp.reshape(runs[:, 1:], [-1, width]), actions, xp.reshape(runs[:, :-1], [-1, width]))

    def penalty(self, xp: Backend, weights: Weights) -> Array:
        """It is multiplied by `reward_l2`, and added to the loss."""
        kernels = [name for network in self._networks for name in network.kernels]
        return xp.squared_norm([weights[name] for name in kernels + self._gains])

    def constrained(self, xp: Backend, weights: Weights) -> dict[str, Array]:
        """New values for some weights, after a step. With a or b below 0, one term would cancel the other."""
        return {name: xp.relu(weights[name]) for name in self._gains}
