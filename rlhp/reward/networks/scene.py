"""The reward network of the recipe for pictures: `contrast_cnn`, and beside it two sums that few labels can fit.

One is over the distances between the encoder's keypoints, which peak just where two things meet. The other is over
the picture's pooled change, which pays for moving a thing somewhere, or for making one vanish.
"""

from itertools import combinations

import numpy as np

from rlhp.config.reward import NeuralSettings
from rlhp.core.spec import EnvSpec
from rlhp.networks.backends import Array, Backend, Weights
from rlhp.networks.encoders import REWARD_KEYPOINTS, frames_in
from rlhp.networks.network import Training
from rlhp.networks.vision.potential import PooledChange
from rlhp.reward.model.inputs import Inputs, state_shape
from rlhp.reward.networks.base import Steps
from rlhp.reward.networks.neural import NeuralNet

# A potential cannot pay for what happens again and again, such as a point in a game. With a light penalty it would
# explain such labels, by the ball that is missing at a clip's end, and the convolutions would never learn them.
_CHANGE_PENALTY = 5000
_ROUNDING = 0.01  # of a distance's tip, where it would have no gradient
_GAPS = np.stack([a - b for a, b in combinations(np.eye(REWARD_KEYPOINTS, dtype=np.float32), 2)], 1)  # [keypoint, pair]


class SceneNet(NeuralNet):
    """Several pictures, or a picture beside numbers, get neither sum. One frame has no change."""

    def __init__(self, spec: EnvSpec, settings: NeuralSettings, rng: np.random.Generator) -> None:
        super().__init__(spec, settings, rng, "contrast_cnn")
        shape, is_plain = state_shape(spec, settings), not spec.observations.packed
        self._distances = self.layers("distances", _GAPS.shape[1:]).linear(1, gain=0) if is_plain else None
        self._change = None
        if is_plain and (frames := frames_in(spec, shape)) > 1:
            self._change = self.layers("change", shape)
            layer = PooledChange(self._change, frames, spec.stack > 0)
            self._change.add(layer, statistics := layer.first_statistics(), list(statistics)).linear(1, gain=0)

    def steps(self, xp: Backend, weights: Weights, inputs: Inputs, training: Training | None = None) -> Steps:
        """What the change earns is one more feature of the outcome."""
        steps = super().steps(xp, weights, inputs, training)
        if not self._change:
            return steps
        reached = inputs.states[:, 1:] if self.settings.form == "transition" else inputs.states
        earned = self._change(xp, weights, xp.reshape(reached, [-1, *inputs.states.shape[2:]]), training)
        return steps._replace(outcomes=xp.concat([steps.outcomes, earned], 1))

    def total(self, xp: Backend, weights: Weights, steps: Steps, training: Training | None) -> Array:
        features, earned = xp.split(steps.outcomes, self.encoder.shape, 1)
        values = super().total(xp, weights, steps._replace(outcomes=features), training)
        if self._distances:
            rows, columns = xp.split(features[:, -2 * REWARD_KEYPOINTS :], 2, 1)
            distances = xp.sqrt(xp.square(rows @ _GAPS) + xp.square(columns @ _GAPS) + _ROUNDING)
            values += self._distances(xp, weights, distances, training)[:, 0]
        return values + earned[:, 0] if self._change else values

    def penalty(self, xp: Backend, weights: Weights) -> Array:
        own = [weights[name] for name in self._change.kernels] if self._change else []
        return super().penalty(xp, weights) + _CHANGE_PENALTY * xp.squared_norm(own)
