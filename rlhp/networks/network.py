"""Networks as pure functions of their weights and inputs, and the usual layers."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rlhp.networks.backends import NUMPY, Array, Backend, Weights

HIDDEN = 64
_LEAK = 0.01
_NORM_MOMENTUM, _NORM_EPSILON = 0.9, 1e-3


class Training:
    """What a pass in training has besides its weights. Layers draw noise from it, and leave new statistics in it.

    seed: a whole number, new for each pass. statistics: by name, for the caller to put among the weights afterwards.
    """

    def __init__(self, seed: Array = 0) -> None:
        self.statistics: dict[str, Array] = {}
        self._seed, self._draws = seed, 0

    def uniform(self, xp: Backend, shape: Array) -> Array:
        self._draws += 1
        return xp.uniform((self._seed, self._draws), shape)


class Layer:
    """It holds no weights, but finds its own under its name: `head.dense1/kernel`."""

    learns = False  # whether any of its weights takes gradient steps

    def __call__(self, xp: Backend, weights: Weights, x: Array, training: Training | None) -> Array:
        raise NotImplementedError


def sequential(
    layers: Sequence[Layer], xp: Backend, weights: Weights, x: Array, training: Training | None = None
) -> Array:
    for layer in layers:
        x = layer(xp, weights, x, training)
    return x


class Network:
    """Layers in turn. It is built by adding them, and then called with any back end and weights:

        head = Network("head", [3], rng).hidden([64, 64]).linear(1)
        values = head(xp, head.initial_weights, x)

    Layers are named by their place, as `head.conv1` and `head.dense2`. Those names are part of the checkpoint format.
    shape, dtype: of one output of the layers so far. statistics: the names of the weights that take no gradient steps.
    activation, dropout, batchnorm: follow each hidden layer and each convolution.
    """

    def __init__(
        self,
        name: str,
        shape: Sequence[int],
        rng: np.random.Generator,
        activation: str = "relu",
        dropout: float = 0.0,
        batchnorm: bool = False,
    ) -> None:
        self.shape, self.rng = tuple(shape), rng
        self.dtype: Any = np.float32
        self.layers: list[Layer] = []
        self.initial_weights: dict[str, np.ndarray] = {}
        self.statistics: list[str] = []
        self._name, self._depth = name, 0
        self._activation, self._dropout, self._batchnorm = activation, dropout, batchnorm

    def __call__(self, xp: Backend, weights: Weights, x: Array, training: Training | None = None) -> Array:
        return sequential(self.layers, xp, weights, x, training)

    @property
    def kernels(self) -> list[str]:
        """The names of the dense layers' and the convolutions' kernels, in order."""
        return [name for name in self.initial_weights if name.endswith("/kernel")]

    def next_name(self, kind: str) -> str:
        self._depth += 1
        return f"{self._name}.{kind}{self._depth}"

    def branch(self, shape: Sequence[int]) -> "Network":
        """An empty network of the same style, for a layer of this one to hold."""
        return Network(self.next_name("part"), shape, self.rng, self._activation, self._dropout, self._batchnorm)

    def add(self, layer: Layer, initial_weights: Mapping[str, Any] = {}, statistics: Sequence[str] = ()) -> Self:
        """initial_weights: the layer's, by their full names. statistics: those of them that take no gradient steps."""
        self.layers.append(layer)
        self.initial_weights |= {name: np.asarray(array, np.float32) for name, array in initial_weights.items()}
        self.statistics += statistics
        output = layer(NUMPY, self.initial_weights, np.zeros((1, *self.shape), self.dtype), None)
        self.shape, self.dtype = output.shape[1:], output.dtype
        return self

    def apply(self, function: Callable[[Backend, Array], Array]) -> Self:
        """Adds `function(xp, x)`, which has no weights."""
        return self.add(Function(function))

    def linear(self, width: int, gain: float = 1.0) -> Self:
        """gain: of the first weights. A small one starts the output near 0."""
        name = self.next_name("dense")
        return self.add(Dense(name), self._kernel_and_bias(name, (self.shape[-1], width), gain))

    def hidden(self, widths: Sequence[int]) -> Self:
        for width in widths:
            self.linear(width, 2**0.5)._activate("dense")
        return self

    def convolution(self, filters: int, size: int, stride: int) -> Self:
        """On [height, width, channel]. A picture that is smaller than the kernel is padded with zeros."""
        name = self.next_name("conv")
        initial_weights = self._kernel_and_bias(name, (size, size, self.shape[2], filters), 2**0.5)
        return self.add(Convolution(name, stride, min(self.shape[:2]) < size), initial_weights)._activate("conv")

    def _kernel_and_bias(self, name: str, shape: tuple[int, ...], gain: float) -> dict[str, np.ndarray]:
        return {f"{name}/kernel": gain * _orthogonal(shape, self.rng), f"{name}/bias": np.zeros(shape[-1])}

    def _activate(self, kind: str) -> Self:
        if self._batchnorm:
            name = f"{self._name}.{kind}{self._depth}.norm"
            starts = {"gamma": 1, "beta": 0, "moving_mean": 0, "moving_variance": 1}
            initial_weights = {f"{name}/{own}": np.full(self.shape[-1], start) for own, start in starts.items()}
            self.add(BatchNorm(name), initial_weights, [f"{name}/moving_mean", f"{name}/moving_variance"])
        self.add(Activation(self._activation))
        return self.add(Dropout(self._dropout)) if self._dropout else self


def _orthogonal(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """A random kernel whose columns are orthonormal, or whose rows are, if they are fewer (Saxe et al. 2014)."""
    rows, columns = math.prod(shape[:-1]), shape[-1]
    q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
    q = q * np.sign(np.diag(r))
    return np.ascontiguousarray(q if rows >= columns else q.T).reshape(shape)


def flatten(xp: Backend, x: Array) -> Array:
    return xp.reshape(x, [-1, math.prod(x.shape[1:])])


@dataclass(frozen=True)
class Function(Layer):
    function: Callable[[Backend, Array], Array]

    def __call__(self, xp: Backend, weights: Weights, x: Array, training: Training | None) -> Array:
        return self.function(xp, x)


@dataclass(frozen=True)
class Activation(Layer):
    kind: str

    def __call__(self, xp: Backend, weights: Weights, x: Array, training: Training | None) -> Array:
        return xp.leaky_relu(x, _LEAK) if self.kind == "leaky_relu" else getattr(xp, self.kind)(x)


@dataclass(frozen=True)
class Dense(Layer):
    name: str
    learns = True

    def __call__(self, xp: Backend, weights: Weights, x: Array, training: Training | None) -> Array:
        return xp.affine(x, weights[f"{self.name}/kernel"], weights[f"{self.name}/bias"])


@dataclass(frozen=True)
class Convolution(Layer):
    """pads: on all sides, so that the output has a pixel for each stride of the input."""

    name: str
    stride: int
    pads: bool
    learns = True

    def __call__(self, xp: Backend, weights: Weights, x: Array, training: Training | None) -> Array:
        kernel = weights[f"{self.name}/kernel"]
        if self.pads:
            totals = [max(kernel.shape[0] - 1 - (side - 1) % self.stride, 0) for side in x.shape[1:3]]
            x = xp.pad(x, [(0, 0), *((total // 2, total - total // 2) for total in totals), (0, 0)])
        return xp.convolution(x, kernel, weights[f"{self.name}/bias"], self.stride)


@dataclass(frozen=True)
class BatchNorm(Layer):
    """Standardises each channel: in training by the batch's statistics, and otherwise by their running means."""

    name: str
    learns = True

    def __call__(self, xp: Backend, weights: Weights, x: Array, training: Training | None) -> Array:
        names = f"{self.name}/moving_mean", f"{self.name}/moving_variance"
        mean, variance = (weights[name] for name in names)
        if training:
            axes = tuple(range(len(x.shape) - 1))
            mean = xp.mean(x, axes)
            variance = xp.mean(xp.square(x - xp.stop_gradient(mean)), axes)
            for name, value in zip(names, (mean, variance), strict=True):
                training.statistics[name] = _NORM_MOMENTUM * weights[name] + (1 - _NORM_MOMENTUM) * value
        gain = weights[f"{self.name}/gamma"] * xp.rsqrt(variance + _NORM_EPSILON)
        return x * gain + (weights[f"{self.name}/beta"] - mean * gain)


@dataclass(frozen=True)
class Dropout(Layer):
    rate: float

    def __call__(self, xp: Backend, weights: Weights, x: Array, training: Training | None) -> Array:
        if not training:
            return x
        return xp.where(training.uniform(xp, xp.shape(x)) < self.rate, 0.0, x * (1 / (1 - self.rate)))
