"""The network of A2C and PPO: a policy, with a critic of states beside it."""

import copy
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np

from rlhp.config.kinds import ENCODERS
from rlhp.config.policy import PolicyNetworkSettings
from rlhp.core.checkpoint import check_fit, part, prefixed
from rlhp.core.spec import EnvSpec
from rlhp.core.transitions import Transitions, flattened
from rlhp.networks import weights
from rlhp.networks.backend import standard_keras, tf
from rlhp.networks.contrast import Contrast
from rlhp.networks.encoders import build_encoder
from rlhp.networks.layers import LayerMaker, sequence
from rlhp.networks.moments import InputMoments
from rlhp.networks.twinning import twin_of
from rlhp.policy.learners.interface import Decision
from rlhp.policy.networks.distributions import distribution_of
from rlhp.policy.networks.drawing import Snapshot

_BACKGROUND_SAMPLE, _PICTURES_AT_ONCE = 64, 128
_STANDING_OUT = 15
_OVERSHOOT_COST = 0.05


class ActorCritic:
    """observations → inputs → features → trunk → actor, and critic.

    Inputs have their numbers standardised. Features are the output of an encoder's first layers, where those are costly
    and learn nothing, so that a learner computes them once for all its epochs. Its other layers are part of the
    trunk. Vectors have no trunk: actor and critic are an MLP each.
    """

    reach = np.inf

    @standard_keras()
    def __init__(self, spec: EnvSpec, settings: PolicyNetworkSettings, rng: np.random.Generator) -> None:
        self.spec = spec
        self.moments = InputMoments(spec.observations)
        kind, shared = ENCODERS[settings.encoder].load(), LayerMaker("shared", rng, "relu")
        encoder = build_encoder(kind, shared, spec, spec.observation_shape, is_policys=True)
        self._widths = widths = settings.hidden_sizes or kind.policy_widths
        hidden = sequence(shared.hidden(widths if spec.is_image else []), encoder.output_shape[1:])
        self._encoder, self._has_background = encoder, bool(encoder.non_trainable_weights)
        is_cached = spec.is_image and (self._has_background or not encoder.weights)
        self._fixed = list(takewhile(lambda layer: is_cached and not layer.trainable_weights, encoder.layers))
        self.trunk = encoder.layers[len(self._fixed) :] + hidden.layers
        self.muon = weights.hidden_kernels(self.trunk) if kind.muon else []

        def head(name: str, width: int, gain: float) -> Any:
            make = LayerMaker(name, rng, "tanh")
            layers = [*make.hidden([] if spec.is_image else widths), make.linear(width, gain)]
            return sequence(layers, hidden.output_shape[1:])

        self._actor, self._critic = head("actor", spec.action_size, 0.01), head("critic", 1, 1.0)
        self.distribution = distribution_of(spec.actions, settings.initial_log_std)
        self.variables = (
            weights.named_variables([*self._fixed, *self.trunk, self._actor, self._critic])
            | self.distribution.variables
        )
        self.input_signature = tf.TensorSpec([None, *spec.observation_shape], spec.observation_dtype)
        self.mask_signature = tf.TensorSpec([None, spec.n_actions], tf.bool)
        self.feature_signature = self.input_signature
        if self._fixed:
            self.feature_signature = tf.TensorSpec(self._fixed[-1].output.shape)
        self.refresh()

    # In TensorFlow

    def encode(self, inputs: tf.Tensor) -> tf.Tensor:
        """Inputs to features."""
        for layer in self._fixed:
            inputs = layer(inputs)
        return inputs

    def forward(self, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Logits and means [n, action], and values [n]."""
        for layer in self.trunk:
            features = layer(features)
        return self.heads(features)

    def output(self, inputs: tf.Tensor) -> tf.Tensor:
        """Logits and means."""
        return self.forward(self.encode(inputs))[0]

    def heads(self, hidden: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return self._actor(hidden), self._critic(hidden)[:, 0]

    def bounds_loss(self, output: tf.Tensor) -> tf.Tensor | float:
        """Muon's steps carry a mean far past a bound, where all its samples clip to one action and nothing is tried."""
        if self.muon and (amounts := self.distribution.amounts):
            return _OVERSHOOT_COST * amounts.overshoot(output[:, self.spec.n_actions :])
        return 0.0

    def actors_shares(self, share: tf.Tensor) -> dict[str, tf.Tensor]:
        """For each variable that acting depends on."""
        return {name: share for name in self.variables if not name.startswith("critic.")}

    def shrink_inputs(self, amount: tf.Tensor) -> None:
        """Group lasso's proximal step on vectors: each input's root mean square weight falls by `amount`, to 0.

        Inputs that stand well out are spared, or they would wear away once the policy has little left to learn.
        """
        for kernel in (
            self.variables[f"{name}.dense1/kernel"] for name in ("actor", "critic") if not self.spec.is_image
        ):
            sizes = tf.sqrt(tf.reduce_mean(kernel**2, 1, keepdims=True))
            is_spared = sizes > _STANDING_OUT * (tf.reduce_mean(sizes) + amount)
            kernel.assign(kernel * tf.where(is_spared, 1.0, tf.nn.relu(1 - amount / (sizes + 1e-12))))

    # In NumPy. An MLP runs there too, since a graph call costs more than it does.

    def act(
        self, observations: np.ndarray, rng: np.random.Generator | None, masks: np.ndarray | None = None
    ) -> Decision:
        inputs = self.moments.prepare(observations)
        output = self._output(inputs) if self.spec.is_image else self._mlp("actor", inputs)
        return self.distribution.draw(output, rng, masks)

    def observe_inputs(self, observations: np.ndarray) -> None:
        """Updates the statistics that they are standardised by."""
        self.moments.observe(observations)
        if self._has_background:  # an odd stride meets every environment
            self._background_graph(self.moments.prepare(observations[:: len(observations) // _BACKGROUND_SAMPLE | 1]))

    def settle_inputs(self, steps: int) -> None:
        self.moments.count = max(self.moments.count, float(steps))
        for layer in weights.leaves([self._encoder]):
            if isinstance(layer, Contrast):
                layer.count.assign(steps)

    def snapshot(self) -> Snapshot:
        layers = [*self._fixed, *self.trunk, self._actor]
        return Snapshot(copy.copy(self.moments), twin_of(layers), self.distribution.draw)

    def log_probs(self, features: np.ndarray, transitions: Transitions) -> np.ndarray:
        """[time × env]: of the samples, under the present weights. The behaviour's own serve, unless it was stale."""
        if not transitions.is_stale:
            return flattened(transitions.log_probs)
        return np.asarray(self._log_prob_graph(features, flattened(transitions.samples), flattened(transitions.masks)))

    def features(self, observations: np.ndarray) -> np.ndarray:
        inputs = self.moments.prepare(observations)
        return _in_pieces(self._encode_graph, inputs) if self._fixed else inputs

    def values(self, features: np.ndarray) -> np.ndarray:
        return _in_pieces(self._value_graph, features) if self.spec.is_image else self._mlp("critic", features)[:, 0]

    def values_of(self, observations: np.ndarray) -> np.ndarray:
        return self.values(self.features(observations))

    def _output(self, inputs: np.ndarray) -> np.ndarray:
        return np.asarray(self._output_graph(inputs))

    @cached_property
    def _output_graph(self) -> Callable[[np.ndarray], Any]:
        return batch_graph(self.output, self.input_signature)

    @cached_property
    def _encode_graph(self) -> Callable[[np.ndarray], Any]:
        return batch_graph(self.encode, self.input_signature)

    @cached_property
    def _value_graph(self) -> Callable[[np.ndarray], Any]:
        return batch_graph(lambda features: self.forward(features)[1], self.feature_signature)

    @cached_property
    def _background_graph(self) -> Callable[[np.ndarray], Any]:
        return batch_graph(lambda inputs: self._encoder(inputs, training=True), self.input_signature)

    @cached_property
    def _log_prob_graph(self) -> Any:
        def log_probs(features: tf.Tensor, samples: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
            return self.distribution.assess(self.forward(features)[0], samples, masks)[0]

        signature = self.feature_signature, self.distribution.signature, self.mask_signature
        return tf.function(log_probs, input_signature=signature, autograph=False)

    def _mlp(self, name: str, x: np.ndarray) -> np.ndarray:
        for depth in range(1, len(self._widths) + 2):
            x = x @ self._copies[f"{name}.dense{depth}/kernel"] + self._copies[f"{name}.dense{depth}/bias"]
            x = np.tanh(x) if depth <= len(self._widths) else x
        return x

    def refresh(self) -> None:
        """Call after the variables change."""
        self._copies = {} if self.spec.is_image else weights.read(self.variables)
        self.distribution.refresh()

    def act_as_fitted(self) -> None:
        """Its noise is a setting."""
        self.refresh()

    def arrays(self) -> dict[str, np.ndarray]:
        return weights.read(self.variables) | prefixed("inputs", self.moments.arrays())

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        check_fit(arrays, {name: array.shape for name, array in self.arrays().items()}, "policy")
        weights.assign(self.variables, arrays)
        self.moments.load(part("inputs", arrays))
        self.refresh()


def _in_pieces(graph: Callable[[np.ndarray], Any], batch: np.ndarray) -> np.ndarray:
    """A whole rollout's pictures, as floats, would take over 100 MB."""
    return np.concatenate([graph(batch[i : i + _PICTURES_AT_ONCE]) for i in range(0, len(batch), _PICTURES_AT_ONCE)])


def batch_graph(function: Callable[[tf.Tensor], Any], signature: tf.TensorSpec) -> Callable[[np.ndarray], Any]:
    """`function` as a graph, for a batch in NumPy. Each tensor that it returns has a row for each of the batch's."""
    graph = tf.function(lambda batch: function(batch), autograph=False).get_concrete_function(signature)

    def call(batch: np.ndarray) -> Any:
        if len(batch) > 1:
            return graph(tf.constant(batch))
        # oneDNN can take fifty times as long for one row as for two.
        return tf.nest.map_structure(lambda rows: rows[:1], graph(tf.constant(batch.repeat(2, 0))))

    return call
