"""The JAX back end, which trains networks on an accelerator. `numpy.py` says what the shared operations mean."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from rlhp.networks.backends.held import Held

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # two processes share one GPU

import jax
import jax.numpy as jnp
from jax import Array, lax

NAME, GPU_ADVICE = "JAX", "Install JAX's build for CUDA"


def use_threads(count: int) -> None:
    """XLA takes a thread for each core that the process may use."""


def use_gpu(wanted: bool) -> bool:
    """Returns whether an accelerator is in use. Only a call before the first computation counts."""
    if not wanted:
        jax.config.update("jax_platforms", "cpu")
    return jax.default_backend() != "cpu"


# Operations on arrays

HAS_DYNAMIC_SHAPES = False

abs, exp, floor, log, rint, sqrt, square = jnp.abs, jnp.exp, jnp.floor, jnp.log, jnp.rint, jnp.sqrt, jnp.square
clip, maximum, minimum, where, tanh = jnp.clip, jnp.maximum, jnp.minimum, jnp.where, jnp.tanh
any, argmax, max, mean, min, tensordot = jnp.any, jnp.argmax, jnp.max, jnp.mean, jnp.min, jnp.tensordot
asarray, astype, concat, pad, reshape = jnp.asarray, jnp.astype, jnp.concatenate, jnp.pad, jnp.reshape
shape, split, stack, take, tile = jnp.shape, jnp.split, jnp.stack, jnp.take, jnp.tile
transpose, zeros_like, rsqrt, stop_gradient = jnp.transpose, jnp.zeros_like, lax.rsqrt, lax.stop_gradient
relu, leaky_relu, sigmoid, softplus = jax.nn.relu, jax.nn.leaky_relu, jax.nn.sigmoid, jax.nn.softplus
log_softmax, bitcast = jax.nn.log_softmax, lax.bitcast_convert_type


def sum(x: Array, axis: Any = None, keepdims: bool = False) -> Array:
    return jnp.sum(x, axis, keepdims=keepdims)


def squared_norm(arrays: Iterable[Array]) -> Array:
    return jnp.sum(jnp.array([jnp.vdot(x, x) for x in arrays], np.float32))


def affine(x: Array, kernel: Array, bias: Array) -> Array:
    return x @ kernel + bias


def convolution(x: Array, kernel: Array, bias: Array, stride: int) -> Array:
    layouts = "NHWC", "HWIO", "NHWC"
    return lax.conv_general_dilated(x, kernel, (stride, stride), "VALID", dimension_numbers=layouts) + bias


def average_pool(x: Array, factors: Sequence[int]) -> Array:
    window = 1, *factors, 1
    return lax.reduce_window(x.astype(np.float32), 0.0, lax.add, window, window, "VALID") / (factors[0] * factors[1])


def crop(x: Array, top: Array, left: Array, height: int, width: int) -> Array:
    return lax.dynamic_slice_in_dim(lax.dynamic_slice_in_dim(x, top, height, 1), left, width, 2)


def uniform(seed: Sequence[Array], shape: Sequence[int]) -> Array:
    return jax.random.uniform(jax.random.fold_in(jax.random.key(seed[0]), seed[1]), shape, np.float32)


# Variables and compiling


class _Variables(Held):
    def __getitem__(self, name: str) -> Array:
        return jax.ref.get(self.held[name])

    def __setitem__(self, name: str, value: Array) -> None:
        self.held[name][...] = jnp.asarray(value, self.held[name].dtype)


def variables(arrays: Mapping[str, np.ndarray]) -> _Variables:
    return _Variables({name: jax.new_ref(jnp.array(array)) for name, array in arrays.items()})


def compile(function: Callable[..., Any], varying: Any = 0, fuses: bool = False) -> Callable[..., Any]:
    """XLA compiles it again for each new shape. float64 is allowed only inside, so a user's own JAX is left alone."""
    compiled = jax.jit(function)

    def narrowed(x: Any) -> Any:
        return (np.int32 if isinstance(x, int) else np.float32)(x) if isinstance(x, int | float) else x

    def call(*arguments: Any) -> Any:
        with jax.enable_x64(True):
            return compiled(*jax.tree.map(narrowed, arguments))

    return call


# Training


def gradients(
    loss: Callable[[Mapping[str, Array]], tuple[Array, Any]], weights: Mapping[str, Array], names: Collection[str]
) -> tuple[dict[str, Array], Any]:
    """`loss(weights)` gives a scalar and anything else. Returns its gradient for each of `names`, and the rest."""
    values = dict(weights)
    return jax.grad(lambda trained: loss(values | trained), has_aux=True)({name: values[name] for name in names})


def adam_step(
    variables: Sequence[tuple[_Variables, str]], gradient: Array, rate: Array, constants: Sequence[Any]
) -> None:
    """Updates a weight and its two moments, given as (variables, name). constants: β₁ᵗ, β₂ᵗ, β₁, β₂ and ε."""
    weight, first, second = (owner[name] for owner, name in variables)
    first_power, second_power, beta_1, beta_2, epsilon = constants
    first, second = first + (1 - beta_1) * (gradient - first), second + (1 - beta_2) * (gradient**2 - second)
    weight -= rate * sqrt(1 - second_power) / (1 - first_power) * first / (sqrt(second) + epsilon)
    for (owner, name), value in zip(variables, (weight, first, second), strict=True):
        owner[name] = value


def loop(count: int, step: Callable[[Array, Any], Any], start: Any) -> Any:
    """`for i in range(count): start = step(i, start)`, with `step` traced only once."""
    return lax.fori_loop(0, count, step, start)


@jax.custom_jvp
def known(x: Array, value: Array) -> Array:
    """`x`, whose value is known already. Gradients flow to it, but nothing reads it, so XLA need not compute it."""
    return value


known.defjvp(lambda given, tangents: (given[1], tangents[0]))
