"""The network of A2C and PPO: a policy, with a critic of states beside it."""

from collections.abc import Callable, Sequence
from itertools import takewhile

import numpy as np

from rlhp.config.kinds import ENCODERS
from rlhp.config.learners import ActorCriticSettings
from rlhp.core.spec import EnvSpec
from rlhp.core.transitions import Transitions, flattened
from rlhp.networks.backends import NUMPY, Array, Backend, Weights
from rlhp.networks.encoders import encoder_network
from rlhp.networks.network import Network, Training, sequential
from rlhp.policy.networks.distributions import ActionDistribution, ActionDraw, perturbed
from rlhp.policy.networks.network_policy import NetworkPolicy, for_batches, observed_shape, with_slots

_BACKGROUND_SAMPLE, _PICTURES_AT_ONCE = 64, 128
_KEPT_NOISE = 0.6
_EVENT_WEIGHT, _DRAWN_ROWS = 1.0, 256


class ActorCritic(NetworkPolicy):
    """observations → inputs → features → trunk → actor, and critic.

    Inputs have their numbers standardised. Features are the output of an encoder's first layers, where those are costly
    and learn nothing, so that a learner computes them once for all its epochs. Its other layers are part of the
    trunk. Vectors have no trunk: actor and critic are an MLP each.
    muon: the kernels that take such steps.
    """

    def __init__(self, spec: EnvSpec, settings: ActorCriticSettings, rng: np.random.Generator, xp: Backend) -> None:
        encoder = ENCODERS[settings.encoder].load()
        widths = settings.hidden_sizes or encoder.policy_widths
        shared = encoder_network(encoder, Network("shared", observed_shape(spec), rng), spec, for_policy=True)
        has_features = shared.statistics or not shared.initial_weights
        self._fixed = list(takewhile(lambda layer: has_features and not layer.learns, shared.layers))
        self.trunk = shared.hidden(widths if spec.is_image else []).layers[len(self._fixed) :]
        self.muon = shared.kernels if encoder.muon else []
        self._shared, own_widths = shared.layers, [] if spec.is_image else widths
        actor = Network("actor", shared.shape, rng, "tanh").hidden(own_widths).linear(spec.action_size, gain=0.01)
        critic = Network("critic", shared.shape, rng, "tanh").hidden(own_widths).linear(1)
        self._actor, self._critic, self._statistics = actor.layers, critic.layers, shared.statistics

        initial_weights = shared.initial_weights | actor.initial_weights | critic.initial_weights
        self._first_kernels = actor.kernels[0], critic.kernels[0]
        initial_weights = with_slots(spec, initial_weights, *self._first_kernels)
        if spec.actions.amounts:
            initial_weights["log_std"] = np.full(spec.actions.amounts, settings.initial_log_std, np.float32)
        self._least_log_std = np.float32(settings.initial_log_std + np.log(_KEPT_NOISE))
        layers = [*shared.layers, *actor.layers]
        super().__init__(spec, xp, layers, ActionDraw(spec.actions), initial_weights, shared.statistics)

        self._compiled_features = for_batches(xp, lambda inputs: [self.encode(xp, self.weights, inputs)])
        self._compiled_values = for_batches(xp, lambda features: self.forward(xp, self.weights, features)[1:])
        self._compiled_log_probs = xp.compile(self._log_probs, varying=1)
        self._compiled_background = xp.compile(self._follow_background, varying=1)

    # The network, on any back end

    def encode(self, xp: Backend, weights: Weights, inputs: Array) -> Array:
        """Inputs to features."""
        return sequential(self._fixed, xp, weights, inputs)

    def forward(self, xp: Backend, weights: Weights, features: Array) -> tuple[Array, Array]:
        """The output [n, size], which is the logits and the means, and the values [n]."""
        return self.heads(xp, weights, sequential(self.trunk, xp, weights, features))

    def heads(self, xp: Backend, weights: Weights, hidden: Array) -> tuple[Array, Array]:
        return sequential(self._actor, xp, weights, hidden), sequential(self._critic, xp, weights, hidden)[:, 0]

    def action(self, xp: Backend, weights: Weights, inputs: Array, noise: Array | None = None) -> Array:
        output = self.output(xp, weights, inputs)
        return output if noise is None else perturbed(xp, self.spec.actions, weights, output, noise)

    # With the present weights, on NumPy's arrays

    def features(self, observations: np.ndarray) -> np.ndarray:
        inputs = self.moments.prepare(observations)
        return _in_pieces(self._compiled_features, inputs) if self._fixed else inputs

    def values(self, features: np.ndarray) -> np.ndarray:
        if self.spec.is_image:
            return _in_pieces(self._compiled_values, features)
        return sequential(self._critic, NUMPY, self.acting, features)[:, 0]

    def values_of(self, observations: np.ndarray) -> np.ndarray:
        return self.values(self.features(observations))

    def log_probs(self, features: Array, transitions: Transitions) -> np.ndarray:
        """[time × env]: of the samples. The behaviour's own serve, unless it was stale."""
        if not transitions.is_stale:
            return flattened(transitions.log_probs)
        samples, masks = flattened(transitions.samples), flattened(transitions.masks)
        return np.asarray(self._compiled_log_probs(features, samples, masks))

    def _log_probs(self, features: Array, samples: Array, masks: Array) -> Array:
        output, _ = self.forward(self.xp, self.weights, features)
        return ActionDistribution(self.xp, self.spec.actions, self.weights, output, masks).log_prob(samples)

    def observe_inputs(self, observations: np.ndarray) -> None:
        super().observe_inputs(observations)
        if self._statistics:  # an odd stride meets every environment
            sample = observations[:: len(observations) // _BACKGROUND_SAMPLE | 1]
            self._compiled_background(self.moments.prepare(sample))

    def _follow_background(self, inputs: Array) -> None:
        sequential(self._shared, self.xp, self.weights, inputs, training := Training())
        self.weights.update(training.statistics)

    def renew_inputs(self, numbers: Sequence[int], events: Sequence[int], rng: np.random.Generator) -> None:
        """A new input begins with no effect, but an event with a strong one, which leaves the actor undecided.

        Otherwise what brings the event about would carry on after it, and often so firmly that nothing else is tried.
        """
        super().renew_inputs(numbers, events, rng)
        for name in self._first_kernels:
            kernel = self.acting[name].copy()
            kernel[numbers] = 0
            for event in events:
                kernel[event] = self._undeciding_row(rng)
            self.weights[name] = kernel
        self.refresh()

    def _undeciding_row(self, rng: np.random.Generator) -> np.ndarray:
        """Of some random weights for an input, those that leave the actor least decided on the mean observation."""
        name = self._first_kernels[0]
        rows = _EVENT_WEIGHT * rng.standard_normal((_DRAWN_ROWS, self.acting[name].shape[1]), np.float32)
        outputs = sequential(self._actor, NUMPY, self.acting | {name: rows}, np.eye(_DRAWN_ROWS, dtype=np.float32))
        return np.asarray(rows[np.square(outputs).sum(1).argmin()])

    def set_statistics_count(self, steps: int) -> None:
        super().set_statistics_count(steps)
        self.weights.update({name: np.float32(steps) for name in self._statistics if name.endswith("/count")})

    def keep_noise(self) -> None:
        if self.spec.actions.amounts:
            self.weights["log_std"] = log_std = np.maximum(self.acting["log_std"], self._least_log_std)
            self.acting = self.acting | {"log_std": log_std}


def _in_pieces(function: Callable[[np.ndarray], Sequence[Array]], batch: np.ndarray) -> np.ndarray:
    """A whole rollout's pictures, as floats, would take over 100 MB."""
    starts = range(0, len(batch), _PICTURES_AT_ONCE)
    return np.concatenate([function(batch[start : start + _PICTURES_AT_ONCE])[0] for start in starts])
