"""SAC's policy: a Gaussian whose deviation depends on the state, squashed into the actions' bounds by tanh."""

import numpy as np

from rlhp.config.learners import PolicyNetworkSettings
from rlhp.core.actions import Actions
from rlhp.core.spec import EnvSpec
from rlhp.networks.backends import NUMPY, Array, Backend, Weights, assign, read
from rlhp.networks.mlps import MLPs
from rlhp.policy.learners.interface import Decision
from rlhp.policy.networks.distributions import normal_log_density
from rlhp.policy.networks.network_policy import NetworkPolicy, observed_shape, with_slots

_WIDTHS = (128, 128)
_LOG_2 = float(np.log(2))
_LOG_STD_CENTRE, _LOG_STD_RANGE = -1.5, 3.5  # so log σ lies between −5 and 2
_AT_FIRST = float(np.arctanh(-_LOG_STD_CENTRE / _LOG_STD_RANGE))  # σ = 1, under which actions are about uniform
_CLONES_LOG_STD = -1.5


def squashed_sample(xp: Backend, mean: Array, log_std: Array, noise: Array) -> tuple[Array, Array]:
    """a = tanh(u), with u = mean + σ noise; and log π(a) = log N(u) − Σ log(1 − a²). [n, action], and [n]."""
    u = mean + xp.exp(log_std) * noise
    log_slope = 2 * (_LOG_2 - u - xp.softplus(-2 * u))
    return xp.tanh(u), xp.sum(normal_log_density(noise, log_std) - log_slope, 1)


def _mean_and_log_std(xp: Backend, output: Array) -> tuple[Array, Array]:
    """output: [1, n, 2 × action], the means and then what sets the deviations."""
    mean, spread = xp.split(output[0], 2, 1)
    return mean, _LOG_STD_CENTRE + _LOG_STD_RANGE * xp.tanh(spread + _AT_FIRST)


class SquashedDraw:
    """correlation: of the noise, from step to step."""

    WORKING_STATE = ("_noise",)

    def __init__(self, actions: Actions, correlation: float) -> None:
        self._actions, self._correlation, self._noise = actions, correlation, np.zeros(0, np.float32)

    def __copy__(self) -> "SquashedDraw":
        """Its noise begins afresh, so that actors do not share theirs."""
        return SquashedDraw(self._actions, self._correlation)

    def __call__(
        self, weights: Weights, output: np.ndarray, rng: np.random.Generator | None, masks: np.ndarray | None
    ) -> Decision:
        mean, log_std = _mean_and_log_std(NUMPY, output)
        noise = np.zeros_like(mean) if rng is None else self._next_noise(mean.shape, rng)
        samples, log_probs = squashed_sample(NUMPY, mean, log_std, noise)
        return Decision(self._actions.scaled(samples, NUMPY), samples, log_probs)

    def _next_noise(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        fresh, keep = rng.standard_normal(shape, np.float32), self._correlation
        self._noise = keep * self._noise + (1 - keep**2) ** 0.5 * fresh if self._noise.shape == shape else fresh
        return self._noise


class SquashedGaussian(NetworkPolicy):
    """It acts on a copy of its weights, so they can be trained meanwhile."""

    reach = 0.97  # any nearer to a bound, and no gradient could bring it back
    _stored_as = "actor/{}"

    WORKING_STATE = ("_draw",)

    def __init__(
        self, spec: EnvSpec, settings: PolicyNetworkSettings, rng: np.random.Generator, xp: Backend, correlation: float
    ) -> None:
        self.widths = settings.hidden_sizes or _WIDTHS
        network = MLPs(1, [*observed_shape(spec), *self.widths, 2 * spec.action_size])
        weights = with_slots(spec, network.initial_weights(rng), "dense1/kernel")
        super().__init__(spec, xp, [network], SquashedDraw(spec.actions, correlation), weights)

    def sample(self, xp: Backend, weights: Weights, inputs: Array, noise: Array) -> tuple[Array, Array]:
        """In the network's units, with its log-probability."""
        return squashed_sample(xp, *_mean_and_log_std(xp, self.output(xp, weights, inputs)), noise)

    def action(self, xp: Backend, weights: Weights, inputs: Array, noise: Array | None = None) -> Array:
        return self.sample(xp, weights, inputs, 0.0 if noise is None else noise)[0]

    def finish_cloning(self) -> None:
        arrays, last, n = read(self.weights), f"dense{len(self.widths) + 1}", self.spec.action_size
        arrays[f"{last}/kernel"][..., n:] = 0
        arrays[f"{last}/bias"][..., n:] = np.arctanh((_CLONES_LOG_STD - _LOG_STD_CENTRE) / _LOG_STD_RANGE) - _AT_FIRST
        assign(self.weights, arrays)
        self.refresh()
