"""The `sparse` reward network: a few terms for each input by itself, plus a small hidden layer that sees them all.

What people want mostly depends on a few inputs, each as "more", "less", "near some value" or "all but zero".
The terms' prior expects that, so a few dozen labels find them, and a wrong label cannot be explained away by a little
of everything.
"""

from collections.abc import Sequence

import numpy as np

from rlhp.config.reward import RewardNetworkSettings
from rlhp.core.segments import Segment
from rlhp.core.spec import EnvSpec
from rlhp.networks.backend import tf
from rlhp.networks.layers import sequence
from rlhp.networks.moments import Moments
from rlhp.reward.model.inputs import Inputs
from rlhp.reward.networks.base import RewardNet, Steps
from rlhp.reward.networks.constants import SPARSE_ACTION_GAIN
from rlhp.reward.networks.terms import term_prior, terms
from rlhp.reward.posterior.sparse_prior import SparsePrior

_HIDDEN = 32
_IDLE = 0.01  # a hidden unit's output weight
_NOMINAL_STEPS = 25  # sums are scaled as if a segment had so many steps, so that the penalties suit any length


def persistence(segments: Sequence[Segment], moments: Moments, inputs: np.ndarray) -> float:
    """How much of the inputs' variety lies between segments, not within them: from about 1/√steps to 1."""
    means = np.stack([moments.standardise(segment.observations).mean(0) for segment in segments])
    return float(np.sqrt(means.var(0)[inputs].mean()))


class AdditiveNet(RewardNet):
    def __init__(self, spec: EnvSpec, settings: RewardNetworkSettings, rng: np.random.Generator) -> None:
        super().__init__(spec, settings, rng)
        (numbers,), make = spec.observation_shape, self.layer_maker("head")
        self.screens = settings.inputs is not None and settings.inputs < numbers
        numbers = min(numbers, settings.inputs or numbers)
        self._read = tf.Variable(np.arange(numbers), trainable=False)
        hidden, self._output = make.hidden([_HIDDEN]), make.linear(1, 0.1)
        self._hidden, self._head = hidden[0], sequence([*hidden, self._output], [self.joined_width(numbers)])
        inputs = numbers + spec.action_size * (settings.form != "progress")
        self._changing = numbers * (settings.changes and settings.form == "transition")
        self._weights = tf.Variable(np.zeros((3, inputs + self._changing), np.float32), trainable=False)
        self._ending_weights = tf.Variable(np.zeros((3, numbers), np.float32), trainable=False)
        # An ending's constant; and 1, or 0 in weights from before there were terms for endings.
        self.absorbing, self.ending = tf.Variable(0.0, trainable=False), tf.Variable([0.0, 1.0], trainable=False)
        self.models, self.extras = [self._head], {"additive": self._weights, "ending_terms": self._ending_weights}
        self.extras |= {"inputs": self._read} if self.screens else {}
        self._l2_share = tf.Variable(0.0, trainable=False)
        self.linear = self

    def screen(self, gradients: np.ndarray) -> None:
        """The less used half of its inputs make way for the most promising others, which start with no weight."""
        read, weights, kernel = self._read.numpy(), self._weights.numpy(), self._hidden.kernel.value.numpy()
        n, first = len(read), np.arange(len(read))
        # Each array has the outcome's numbers first, and may have the same again last.
        columns = np.stack([first, first + (weights.shape[1] - n) * bool(self._changing)])
        rows = np.stack([first, first + (len(kernel) - n) * (self.settings.form == "transition")])
        hidden_use = np.abs(kernel) @ np.abs(self._output.kernel.value.numpy()[:, 0])
        use = np.abs(weights).max(0)[columns].max(0) + hidden_use[rows].max(0)
        idle, kept = np.split(np.argsort(use), [n // 2])
        gradients = gradients.copy()
        gradients[read[kept]] = -1
        read[idle] = np.argsort(-gradients)[: len(idle)]
        weights[:, columns[:, idle]] = kernel[rows[:, idle]] = 0
        self._ending_weights.assign(self._ending_weights.numpy() * np.isin(first, kept))
        for variable, values in ((self._read, read), (self._weights, weights), (self._hidden.kernel.value, kernel)):
            variable.assign(values)

    def steps(self, inputs: Inputs, training: bool = False) -> Steps:
        if self.screens:
            states, origin = (tf.gather(array, self._read, axis=-1) for array in (inputs.states, inputs.origin))
            inputs = inputs._replace(states=states, origin=origin)
        steps = super().steps(inputs, training)
        if self._changing:  # an impact's sudden change is no progress: it is part of the ending
            steps = steps._replace(credit=steps.credit * (1 - self.ending[1] * tf.reshape(inputs.ending, [-1, 1])))
        gains = self.spec.actions.for_each_feature(1, SPARSE_ACTION_GAIN)
        return steps._replace(actions=steps.actions * gains[: steps.actions.shape[1]])

    def _terms(self, steps: Steps) -> tf.Tensor:
        zeros = tf.pad(steps.origin, [[0, steps.actions.shape[1]]])  # actions are centred
        before = steps.observations[:, : self._changing]
        return terms(tf.concat([steps.outcomes, steps.actions], 1), zeros, before, steps.credit)

    def f(self, steps: Steps, training: bool) -> tf.Tensor:
        additive = self._terms(steps) @ tf.reshape(self._weights, [-1, 1])
        return (self._head(steps.joined(), training=training) + additive)[:, 0]

    def _ending_terms(self, inputs: Inputs) -> tf.Tensor:
        """[n, term], of the last outcome."""
        last, zeros = inputs.states[:, -1], inputs.origin
        if self.screens:
            last, zeros = (tf.gather(array, self._read, axis=-1) for array in (last, zeros))
        return terms(last, zeros, last[:, :0])

    def at_end(self, inputs: Inputs, rewards: tf.Tensor) -> tf.Tensor:
        return self.ending[0] + self._ending_terms(inputs) @ tf.reshape(self._ending_weights, [-1, 1])

    def summed_terms(self, inputs: Inputs) -> tf.Tensor:
        """The steps' terms, the ending's, its constant, and the absorbing state."""
        ended, absorbed = (tf.reduce_sum(mask, 1, keepdims=True) for mask in (inputs.ending, inputs.absorbed))
        of_steps = tf.reduce_sum(self.in_form(self._terms(self.steps(inputs)), inputs), 1)
        return tf.concat([of_steps, ended * self._ending_terms(inputs), ended, absorbed], 1)

    def assign(self, values: np.ndarray) -> None:
        steps, ending, (constant, absorbing) = np.split(values.astype(np.float32), [self._weights.numpy().size, -2])
        self._weights.assign(steps.reshape(3, -1))
        self._ending_weights.assign(ending.reshape(3, -1))
        self.ending.assign([constant, 1.0])
        self.absorbing.assign(absorbing)

    def prior(self, segment_length: float, sparsity: float) -> SparsePrior:
        actions = self._weights.shape[1] - len(read := self._read.numpy()) - self._changing
        return term_prior(self.spec, self.settings, read, actions, bool(self._changing), segment_length, sparsity)

    def return_scale(self, segment_length: int) -> float:
        return _NOMINAL_STEPS / segment_length

    def begin_round(self, labelled: Sequence[Segment], moments: Moments) -> None:
        """The L2 penalty falls as labels grow, so that the network takes the shape that the labels can support.

        Where states persist, one small weight can move a whole segment's sum and so explain away a wrong label.
        There it is stronger.
        """
        self._l2_share.assign(persistence(labelled, moments, self._read.numpy()) * (len(labelled) // 2) ** -0.5)

    def revive_idle_units(self, rng: np.random.Generator) -> None:
        """Gives fresh input weights to hidden units that L2 has silenced, which no later label could wake."""
        kernel, bias, output = self._hidden.kernel.value, self._hidden.bias.value, self._output.kernel.value
        idle = np.abs(output.numpy()[:, 0]) < _IDLE
        fresh = rng.standard_normal(kernel.shape, np.float32) * kernel.shape[0] ** -0.5
        kernel.assign(np.where(idle, fresh, kernel.numpy()))
        bias.assign(bias.numpy() * ~idle)
        output.assign(output.numpy() * ~idle[:, None])

    def penalty(self, l2: tf.Tensor) -> tf.Tensor:
        return super().penalty(l2 * self._l2_share)


SparseNet = AdditiveNet
