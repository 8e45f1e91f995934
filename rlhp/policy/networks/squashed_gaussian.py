"""SAC's policy: a Gaussian whose deviation depends on the state, squashed into the actions' bounds by tanh."""

import copy
from collections.abc import Mapping
from functools import partial

import numpy as np

from rlhp.config.policy import PolicyNetworkSettings
from rlhp.core.checkpoint import check_fit, part, prefixed
from rlhp.core.spec import EnvSpec
from rlhp.networks import mlps, twins, weights
from rlhp.networks.backend import tf
from rlhp.networks.moments import InputMoments
from rlhp.policy.learners.interface import Decision
from rlhp.policy.networks.drawing import (
    AT_FIRST,
    HALF_LOG_2PI,
    LOG_2,
    LOG_STD_CENTRE,
    LOG_STD_RANGE,
    Snapshot,
    SquashedDraw,
)

_WIDTHS = (128, 128)
_CLONES_LOG_STD = -1.5


def squashed_sample(mean: tf.Tensor, log_std: tf.Tensor, noise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """a = tanh(u), with u = mean + σ noise; and log π(a) = log N(u) − Σ log(1 − a²). [n, action], and [n]."""
    u = mean + tf.exp(log_std) * noise
    log_slope = 2 * (LOG_2 - u - tf.nn.softplus(-2 * u))
    return tf.tanh(u), -tf.reduce_sum(0.5 * noise**2 + log_std + HALF_LOG_2PI + log_slope, 1)


class SquashedGaussian:
    """It acts in NumPy, on `acting`: a copy of the weights, so that the network can be trained meanwhile."""

    reach = 0.97  # any nearer to a bound, and no gradient could bring it back

    WORKING_STATE = ("_draw",)

    def __init__(
        self, spec: EnvSpec, settings: PolicyNetworkSettings, rng: np.random.Generator, correlation: float
    ) -> None:
        self._correlation, self._draw = correlation, SquashedDraw(spec.actions, correlation)
        self.spec = spec
        self.moments = InputMoments(spec.observations)
        self.widths = settings.hidden_sizes or _WIDTHS
        self.acting = mlps.first_weights(1, [*spec.observation_shape, *self.widths, 2 * spec.action_size], rng)
        self._network = mlps.MLPs(self.acting)
        self.variables = self._network.variables

    def sample(self, inputs: tf.Tensor, noise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """In the network's units, with its log-probability."""
        mean, spread = tf.split(self._network(inputs)[0], 2, 1)
        return squashed_sample(mean, LOG_STD_CENTRE + LOG_STD_RANGE * tf.tanh(spread + AT_FIRST), noise)

    def output(self, inputs: tf.Tensor) -> tf.Tensor:
        """The likeliest action, in the network's units."""
        return tf.tanh(self._network(inputs)[0, :, : self.spec.action_size])

    def act(
        self, observations: np.ndarray, rng: np.random.Generator | None, masks: np.ndarray | None = None
    ) -> Decision:
        return self._draw(twins.first_mlp(self.acting, self.moments.prepare(observations)), rng, masks)

    def observe_inputs(self, observations: np.ndarray) -> None:
        self.moments.observe(observations)

    def settle_inputs(self, steps: int) -> None:
        self.moments.count = max(self.moments.count, float(steps))

    def snapshot(self) -> Snapshot:
        draw = SquashedDraw(self.spec.actions, self._correlation)
        return Snapshot(copy.copy(self.moments), partial(twins.first_mlp, self.acting), draw)

    def act_as_fitted(self) -> None:
        arrays, last, n = weights.read(self.variables), f"dense{len(self.widths) + 1}", self.spec.action_size
        arrays[f"{last}/kernel"][..., n:] = 0
        arrays[f"{last}/bias"][..., n:] = np.arctanh((_CLONES_LOG_STD - LOG_STD_CENTRE) / LOG_STD_RANGE) - AT_FIRST
        self.acting = arrays
        weights.assign(self.variables, arrays)

    def arrays(self) -> dict[str, np.ndarray]:
        return prefixed("actor", self.acting) | prefixed("inputs", self.moments.arrays())

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        check_fit(arrays, {name: array.shape for name, array in self.arrays().items()}, "policy")
        self.acting = part("actor", arrays)
        weights.assign(self.variables, self.acting)
        self.moments.load(part("inputs", arrays))
