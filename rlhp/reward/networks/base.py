"""What every reward network has: a form, rewards for an episode's end and the absorbing state, and a penalty."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from rlhp.config.reward import RewardNetworkSettings
from rlhp.core.seeding import draw_seed
from rlhp.core.segments import Segment
from rlhp.core.spec import EnvSpec
from rlhp.networks import weights
from rlhp.networks.backend import keras, tf
from rlhp.networks.layers import LayerMaker
from rlhp.networks.moments import Moments
from rlhp.reward.model.inputs import Inputs
from rlhp.reward.networks.constants import ENDING_GAIN, LEVEL_WEIGHT
from rlhp.reward.posterior.sparse_prior import SparsePrior

# Levels differ more between clips than changes do, so a fit from the first of these (a, b) follows the levels. Where
# the teacher judges by change, that can give f the wrong sign, and then b falls to 0. The second suits that teacher.
_STARTING_GAINS = ((1.0, 1.0), (0.2, 1.4))


class Steps(NamedTuple):
    """What f is given. Each is [row, ...], and has no columns where the form leaves it out. The rest is `Inputs`'s."""

    outcomes: tf.Tensor
    actions: tf.Tensor
    observations: tf.Tensor
    origin: tf.Tensor
    credit: tf.Tensor

    def joined(self) -> tf.Tensor:
        return tf.concat([self.outcomes, self.actions, self.observations], 1)


class LinearTerms(Protocol):
    """The weights in which a reward is linear. They are set to their posterior's mean, and get no gradient steps."""

    def prior(self, segment_length: float, sparsity: float) -> SparsePrior: ...

    def summed_terms(self, inputs: Inputs) -> tf.Tensor:
        """[n, weight]: what each is multiplied by, in a run's summed reward."""

    def assign(self, values: np.ndarray) -> None: ...


class RewardNet(ABC):
    """One member of the ensemble. A subclass gives the function f, and the form makes a step's reward of it.

    step form:        r = f(outcome, action)
    transition form:  r = f(outcome, action, observation)
    progress form:    r = a f(outcome) + b (f(outcome) − f(observation)), with a, b ≥ 0 learned. This suits
                      teachers who like being somewhere and those who like moving there, and no loop of
                      actions can collect its second term twice.

    A subclass lists its built Keras models in `models`, and any other weights in `extras`.
    """

    linear: LinearTerms | None = None  # without any, only the members' disagreement shows uncertainty
    screens = False  # whether it reads only some inputs, which `screen` chooses

    def __init__(self, spec: EnvSpec, settings: RewardNetworkSettings, rng: np.random.Generator) -> None:
        self.spec = spec
        self.settings = settings
        self._rng = rng
        self.absorbing, self.ending = tf.Variable(0.0), tf.Variable([0.0, 0.0])
        self._gains = {"gains": tf.Variable(_STARTING_GAINS[0])} if settings.form == "progress" else {}
        self.models: list[keras.Model] = []
        self.extras: dict[str, tf.Variable] = {}
        self.muon: list[str] = []  # the variables that take such steps

    def layer_maker(self, name: str) -> LayerMaker:
        return LayerMaker(name, self._rng, "leaky_relu", self.settings.dropout, self.settings.batchnorm)

    def reseed_dropout(self, rng: np.random.Generator) -> None:
        """Before each round, since no checkpoint holds the state of these layers' generators."""
        for layer in weights.leaves(self.models):
            if isinstance(layer, keras.layers.Dropout):
                layer.seed_generator.state.assign([draw_seed(rng), 0])

    def joined_width(self, features: int) -> int:
        """Of `Steps.joined`, where a state has so many features."""
        form = self.settings.form
        return features * (2 if form == "transition" else 1) + self.spec.action_size * (form != "progress")

    @property
    def variables(self) -> dict[str, tf.Variable]:
        ends = {"absorbing": self.absorbing, "ending": self.ending}
        return {**ends, **self._gains, **self.extras, **weights.named_variables(self.models)}

    @property
    def shares_terms(self) -> bool:
        """Whether every member of its kind has the same linear terms."""
        return not (self.screens or self._gains)

    @property
    def starts(self) -> list[dict[str, np.ndarray]]:
        """Values that replace some first weights, and so lead a fit to different minima. The first is a new net's."""
        return [{"gains": np.array(gains, np.float32)} for gains in _STARTING_GAINS] if self._gains else [{}]

    def encode(self, states: tf.Tensor, training: bool) -> tf.Tensor:
        """[row, ...] to [row, feature]. A vector is its own features."""
        return states

    @abstractmethod
    def f(self, steps: Steps, training: bool) -> tf.Tensor:
        """[row]"""

    def __call__(self, inputs: Inputs, training: bool = False) -> tf.Tensor:
        """[n, time]: each step's reward before normalising, and 0 for padding."""
        values = self.f(self.steps(inputs, training), training)
        rewards = self.in_form(values[:, None], inputs)[..., 0]
        return rewards + inputs.ending * self.at_end(inputs, rewards) + self.absorbing * inputs.absorbed

    def at_end(self, inputs: Inputs, rewards: tf.Tensor) -> tf.Tensor:
        """What a step earns besides, if it ends its episode: a constant, and a learned multiple of its own reward."""
        constant, multiple = tf.unstack(ENDING_GAIN * self.ending)
        return constant + multiple * rewards

    def steps(self, inputs: Inputs, training: bool = False) -> Steps:
        features = self.encode(tf.reshape(inputs.states, [-1, *inputs.states.shape[2:]]), training)
        actions = tf.reshape(inputs.actions, [-1, self.spec.action_size])
        if self.settings.form == "step":
            return Steps(features, actions, features[:, :0], inputs.origin, inputs.credit)
        if self.settings.form == "progress":
            return Steps(features, features[:, :0], features[:, :0], inputs.origin, inputs.credit)
        runs = tf.reshape(features, [tf.shape(inputs.live)[0], -1, width := features.shape[1]])
        return Steps(
            tf.reshape(runs[:, 1:], [-1, width]),
            actions,
            tf.reshape(runs[:, :-1], [-1, width]),
            inputs.origin,
            inputs.credit,
        )

    def in_form(self, values: tf.Tensor, inputs: Inputs) -> tf.Tensor:
        """Values of f, or of terms that sum to it, [row, k], to what they add to each real step, [n, time, k]."""
        values = tf.reshape(values, [tf.shape(inputs.live)[0], -1, values.shape[1]])
        if self._gains:
            level, change = tf.unstack(self._gains["gains"])
            before, after = values[:, :-1], values[:, 1:]
            values = level * LEVEL_WEIGHT * after + change * (after - before)
        return values * inputs.live[..., None]

    def return_scale(self, segment_length: int) -> float:
        """What the loss multiplies a segment's summed reward by."""
        return 1.0

    def begin_round(self, labelled: Sequence[Segment], moments: Moments) -> None:  # noqa: B027
        """Before each training round. `labelled` has two segments for each label."""

    def revive_idle_units(self, rng: np.random.Generator) -> None:  # noqa: B027
        """Before a training round, in a network whose penalty silences units."""

    def screen(self, gradients: np.ndarray) -> None:  # noqa: B027
        """Before each training round. gradients: [input], how much a term for each would lower the loss."""

    def penalty(self, l2: tf.Tensor) -> tf.Tensor:
        """Added to the loss. l2: the present weight of the squared weights."""
        kernels = [layer.kernel.value for layer in weights.leaves(self.models) if hasattr(layer, "kernel")]
        return 2 * l2 * sum(map(tf.nn.l2_loss, [*kernels, *self._gains.values()]))

    def constrain(self) -> None:
        """After each gradient step. With a or b below 0, one term would cancel the other in the policy's eyes."""
        for gains in self._gains.values():
            gains.assign(tf.nn.relu(gains))
