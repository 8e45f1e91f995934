"""Variables under stable names, and their optimiser."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from rlhp.networks.backend import keras, tf

_MUON_GAIN = 8  # so that one learning rate suits it and Adam


def leaves(layers: Iterable[keras.Layer]) -> list[keras.Layer]:
    """With models, and layers that hold models, taken apart."""
    return [leaf for layer in layers for leaf in (leaves(layer.layers) if hasattr(layer, "layers") else [layer])]


def named_variables(layers: Iterable[keras.Layer]) -> dict[str, tf.Variable]:
    """By `layer/variable`. These names are part of the checkpoint format, so layers are named by hand."""
    return {f"{layer.name}/{v.name}": v.value for layer in leaves(layers) for v in layer.weights}


def read(variables: Mapping[str, tf.Variable]) -> dict[str, np.ndarray]:
    return {name: np.asarray(variable.numpy()) for name, variable in variables.items()}


def assign(variables: Mapping[str, tf.Variable], arrays: Mapping[str, np.ndarray]) -> None:
    for name, variable in variables.items():
        variable.assign(arrays[name])


def hidden_kernels(layers: Iterable[keras.Layer]) -> list[str]:
    return [name for name in named_variables(layers) if name.endswith("/kernel")]


def orthogonalised(matrix: tf.Tensor) -> tf.Tensor:
    """With its singular values brought near 1, by Newton–Schulz steps. They are taken on the small Gram matrix."""
    matrix /= tf.norm(matrix) + 1e-12
    gram = tf.matmul(matrix, matrix, transpose_a=True)
    product = identity = tf.eye(matrix.shape[1])
    for _ in range(5):
        factor = 3.4445 * identity - 4.775 * gram + 2.0315 * gram @ gram
        product, gram = product @ factor, factor @ gram @ factor
    return matrix @ product


def _muon_step(momentum: tf.Tensor) -> tf.Tensor:
    matrix = tf.reshape(momentum, [-1, momentum.shape[-1]])
    gain = max(1, matrix.shape[0] / matrix.shape[1]) ** 0.25
    return gain * tf.reshape(orthogonalised(matrix), momentum.shape)


class Adam:
    """TensorFlow's fused kernel: one op a variable. Keras's optimiser takes a dozen, and on small
    networks the number of ops is the cost.

    muon: the names of kernels that take Muon's steps instead (Jordan et al. 2024): their momentum, orthogonalised.
    A few strong patterns then cannot crowd out a faint one, such as a ball's. decay: of those kernels, beside a step.
    """

    _BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-7

    def __init__(self, variables: Mapping[str, tf.Variable], muon: Collection[str] = (), decay: float = 0.0) -> None:
        self._muon, self._decay = muon, decay
        self._targets = {name: v for name, v in variables.items() if v.trainable}
        self.variables = {"steps": tf.Variable(0.0)}
        for name, target in self._targets.items():
            for moment in self._moments_of(name):
                self.variables[f"{moment}/{name}"] = tf.Variable(np.zeros(target.shape, np.float32))

    def _moments_of(self, name: str) -> tuple[str, ...]:
        return ("first",) if name in self._muon else ("first", "second")

    @property
    def targets(self) -> list[tf.Variable]:
        return list(self._targets.values())

    def reset(self) -> None:
        for variable in self.variables.values():
            variable.assign(tf.zeros_like(variable))

    def moments(self, name: str) -> list[tf.Variable]:
        """Of the variable with this name; none if it is not trained."""
        return [self.variables[f"{moment}/{name}"] for moment in self._moments_of(name) if name in self._targets]

    def apply(
        self, gradients: Sequence[tf.Tensor], rate: tf.Tensor | float, shares: Mapping[str, tf.Tensor] | None = None
    ) -> None:
        """shares: of the rate, for some of the variables."""
        steps = self.variables["steps"].assign_add(1.0)
        shared = {"beta1_power": self._BETA_1**steps, "beta2_power": self._BETA_2**steps}
        constants = {"beta1": self._BETA_1, "beta2": self._BETA_2, "epsilon": self._EPSILON}
        for (name, target), gradient in zip(self._targets.items(), gradients, strict=True):
            own = rate * shares[name] if shares and name in shares else rate
            if name in self._muon:
                (momentum,) = self.moments(name)
                step = _muon_step(momentum.assign(self._BETA_1 * momentum + gradient))
                target.assign_sub(own * _MUON_GAIN * (step + self._decay * target if self._decay else step))
                continue
            first, second = self.moments(name)
            tf.raw_ops.ResourceApplyAdam(
                var=target.handle, m=first.handle, v=second.handle, grad=gradient, lr=own, **shared, **constants
            )
