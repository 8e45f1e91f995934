"""SAC's policy: a Gaussian whose deviation depends on the state, squashed into the actions' bounds by tanh."""

from collections.abc import Mapping

import numpy as np

from rlhp.config.policy import PolicyNetworkSettings
from rlhp.core.checkpoint import check_fit, part, prefixed
from rlhp.core.spec import EnvSpec
from rlhp.networks import mlps, weights
from rlhp.networks.backend import tf
from rlhp.networks.moments import InputMoments
from rlhp.policy.learner import Decision

_WIDTHS = (128, 128)
_LOG_STD_CENTRE, _LOG_STD_RANGE = -1.5, 3.5  # so log σ lies between −5 and 2
_AT_FIRST = float(np.arctanh(-_LOG_STD_CENTRE / _LOG_STD_RANGE))  # σ = 1, under which actions are about uniform
_CLONES_LOG_STD = -1.5
_LOG_2, _HALF_LOG_2PI = float(np.log(2)), float(np.log(2 * np.pi) / 2)


def squashed_sample(mean: tf.Tensor, log_std: tf.Tensor, noise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """a = tanh(u), with u = mean + σ noise; and log π(a) = log N(u) − Σ log(1 − a²). [n, action], and [n]."""
    u = mean + tf.exp(log_std) * noise
    log_slope = 2 * (_LOG_2 - u - tf.nn.softplus(-2 * u))
    return tf.tanh(u), -tf.reduce_sum(0.5 * noise**2 + log_std + _HALF_LOG_2PI + log_slope, 1)


class SquashedGaussian:
    """It acts in NumPy, on `acting`: a copy of the weights, so that the network can be trained meanwhile."""

    reach = 0.97  # any nearer to a bound, and no gradient could bring it back

    def __init__(
        self, spec: EnvSpec, settings: PolicyNetworkSettings, rng: np.random.Generator, correlation: float
    ) -> None:
        self._correlation, self._noise = correlation, np.zeros(0, np.float32)
        self.spec = spec
        self.moments = InputMoments(spec.observations)
        self.widths = settings.hidden_sizes or _WIDTHS
        self.acting = mlps.first_weights(1, [*spec.observation_shape, *self.widths, 2 * spec.action_size], rng)
        self._network = mlps.MLPs(self.acting)
        self.variables = self._network.variables

    def sample(self, inputs: tf.Tensor, noise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """In the network's units, with its log-probability."""
        mean, spread = tf.split(self._network(inputs)[0], 2, 1)
        return squashed_sample(mean, _LOG_STD_CENTRE + _LOG_STD_RANGE * tf.tanh(spread + _AT_FIRST), noise)

    def output(self, inputs: tf.Tensor) -> tf.Tensor:
        """The likeliest action, in the network's units."""
        return tf.tanh(self._network(inputs)[0, :, : self.spec.action_size])

    def act(
        self, observations: np.ndarray, rng: np.random.Generator | None, masks: np.ndarray | None = None
    ) -> Decision:
        output, n = mlps.in_numpy(self.acting, self.moments.prepare(observations)), self.spec.action_size
        log_std = _LOG_STD_CENTRE + _LOG_STD_RANGE * np.tanh(output[:, n:] + _AT_FIRST)
        noise = np.zeros_like(log_std) if rng is None else self._next_noise(log_std.shape, rng)
        u = output[:, :n] + np.exp(log_std) * noise
        log_slope, samples = 2 * (_LOG_2 - np.logaddexp(u, -u)), np.tanh(u)
        log_probs = -(0.5 * noise**2 + log_std + _HALF_LOG_2PI + log_slope).sum(1)
        return Decision(self.spec.actions.scaled(samples), samples, log_probs)

    def _next_noise(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        fresh, keep = rng.standard_normal(shape, np.float32), self._correlation
        self._noise = keep * self._noise + (1 - keep**2) ** 0.5 * fresh if self._noise.shape == shape else fresh
        return self._noise

    def act_as_fitted(self) -> None:
        arrays, last, n = weights.read(self.variables), f"dense{len(self.widths) + 1}", self.spec.action_size
        arrays[f"{last}/kernel"][..., n:] = 0
        arrays[f"{last}/bias"][..., n:] = np.arctanh((_CLONES_LOG_STD - _LOG_STD_CENTRE) / _LOG_STD_RANGE) - _AT_FIRST
        self.acting = arrays
        weights.assign(self.variables, arrays)

    def arrays(self) -> dict[str, np.ndarray]:
        return prefixed("actor", self.acting) | prefixed("inputs", self.moments.arrays())

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        check_fit(arrays, {name: array.shape for name, array in self.arrays().items()}, "policy")
        self.acting = part("actor", arrays)
        weights.assign(self.variables, self.acting)
        self.moments.load(part("inputs", arrays))
