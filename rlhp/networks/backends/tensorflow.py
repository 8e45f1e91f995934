"""The TensorFlow back end, which trains and exports networks. `numpy.py` says what the shared operations mean."""

import contextlib
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from rlhp.networks.backends.held import Held
from rlhp.runtime.loading import lean_import
from rlhp.runtime.machine import muted_stderr

os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # off by default on some processors; twice as fast
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # two processes share one GPU

# TensorFlow would import each of these that is installed, for parts of it that are not needed.
with muted_stderr(), lean_import("keras", "jax", "scipy", "fsspec", "pandas"):
    import tensorflow as tf

    tf.config.list_physical_devices()  # looking for CUDA complains too
    tf.get_logger().setLevel("ERROR")

NAME, GPU_ADVICE = "TensorFlow", "Install rlhp's gpu extra"


def use_threads(count: int) -> None:
    """Takes effect only before a process's first computation; later calls are ignored."""
    with contextlib.suppress(RuntimeError):
        tf.config.threading.set_intra_op_parallelism_threads(count)
        tf.config.threading.set_inter_op_parallelism_threads(1)


def use_gpu(wanted: bool) -> bool:
    """Returns whether one is in use. As with threads, only a call before the first computation counts."""
    with contextlib.suppress(RuntimeError):
        tf.config.set_visible_devices(tf.config.list_physical_devices("GPU")[: int(wanted)], "GPU")
    return bool(tf.config.get_visible_devices("GPU"))


# Operations on arrays

HAS_DYNAMIC_SHAPES = True

abs, exp, floor, log, rint, sqrt, square = tf.abs, tf.exp, tf.floor, tf.math.log, tf.round, tf.sqrt, tf.square
arctan2, cos, sin = tf.atan2, tf.cos, tf.sin
clip, maximum, minimum, where = tf.clip_by_value, tf.maximum, tf.minimum, tf.where
any, max, mean, min, sum = tf.reduce_any, tf.reduce_max, tf.reduce_mean, tf.reduce_min, tf.reduce_sum
argmax, tensordot, segment_sum, unique_inverse = tf.argmax, tf.tensordot, tf.math.unsorted_segment_sum, tf.unique
asarray, astype, bitcast, zeros_like = tf.convert_to_tensor, tf.cast, tf.bitcast, tf.zeros_like
concat, pad, reshape, shape, stack, tile = tf.concat, tf.pad, tf.reshape, tf.shape, tf.stack, tf.tile
relu, leaky_relu, sigmoid, softplus, tanh = tf.nn.relu, tf.nn.leaky_relu, tf.sigmoid, tf.nn.softplus, tf.tanh
log_softmax, rsqrt, stop_gradient, transpose = tf.nn.log_softmax, tf.math.rsqrt, tf.stop_gradient, tf.transpose


def split(x: tf.Tensor, places: int | Sequence[int], axis: int = 0) -> list[tf.Tensor]:
    sizes = places if isinstance(places, int) else [*np.diff([0, *places]).tolist(), -1]
    return list(tf.split(x, sizes, axis))


def take(x: tf.Tensor, indices: tf.Tensor, axis: int) -> tf.Tensor:
    return tf.gather(x, indices, axis=axis)


def flatnonzero(x: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.where(tf.reshape(x, [-1]))[:, 0], tf.int32)


def squared_norm(arrays: Iterable[tf.Tensor]) -> tf.Tensor:
    return 2 * tf.add_n([tf.nn.l2_loss(x) for x in arrays] or [0.0])


def affine(x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    return tf.nn.bias_add(tf.matmul(x, kernel), bias)


def convolution(x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, stride: int) -> tf.Tensor:
    return tf.nn.bias_add(tf.nn.conv2d(x, kernel, stride, "VALID"), bias)


def average_pool(x: tf.Tensor, factors: Sequence[int]) -> tf.Tensor:
    return tf.nn.avg_pool2d(tf.cast(x, tf.float32), factors, factors, "VALID")


def crop(x: tf.Tensor, top: tf.Tensor, left: tf.Tensor, height: int, width: int) -> tf.Tensor:
    return tf.slice(x, [0, top, left, 0], [-1, height, width, x.shape[3]])


def uniform(seed: Sequence[tf.Tensor], shape: tf.Tensor) -> tf.Tensor:
    return tf.random.stateless_uniform(shape, tf.stack(seed))


# Variables and compiling


class _Variables(Held):
    def __getitem__(self, name: str) -> tf.Tensor:
        return self.held[name].value()

    def __setitem__(self, name: str, value: tf.Tensor) -> None:
        self.held[name].assign(value, read_value=False)


def variables(arrays: Mapping[str, np.ndarray]) -> _Variables:
    return _Variables({name: tf.Variable(array, trainable=False) for name, array in arrays.items()})


def compile(function: Callable[..., Any], varying: Any = 0, fuses: bool = False) -> Callable[..., Any]:
    """Traces a graph for each new shape, and calls it directly: `tf.function`'s own dispatch outlasts a small network.

    XLA fuses the operations. It is slower than oneDNN at convolutions on a CPU.
    """
    graphs: dict[Any, Any] = {}

    def trace(structure: Any, layouts: Sequence[tuple[Any, ...]]) -> Any:
        def flat(*given: tf.Tensor) -> Any:
            return function(*tf.nest.pack_sequence_as(structure, given))

        signature = [tf.TensorSpec(shape, dtype) for dtype, *shape in layouts]
        return tf.function(flat, autograph=False, jit_compile=fuses or None).get_concrete_function(*signature)

    def call(*arguments: Any) -> Any:
        arrays = list(_arrays_in(arguments, varying))
        layouts = tuple((x.dtype, *(None if i < n else size for i, size in enumerate(x.shape))) for x, n in arrays)
        if (graph := graphs.get(layouts)) is None:
            graph = graphs[layouts] = trace(tf.nest.map_structure(lambda _: None, arguments), layouts)
        tensors = [x if isinstance(x, tf.Tensor) else tf.constant(x) for x, _ in arrays]
        return graph.inference_fn.call_preflattened(tensors + graph.captured_inputs)

    return call


def _arrays_in(given: Any, varying: Any) -> Iterator[tuple[Any, int]]:
    """Each, with how many of its axes vary."""
    if isinstance(given, tuple | list):
        for pair in zip(given, [varying] * len(given) if isinstance(varying, int) else varying, strict=True):
            yield from _arrays_in(*pair)
    elif isinstance(given, int | float):
        yield (np.int32 if isinstance(given, int) else np.float32)(given), 0
    else:
        yield given, varying


# Training


def gradients(
    loss: Callable[[Mapping[str, tf.Tensor]], tuple[tf.Tensor, Any]], weights: Mapping[str, Any], names: Collection[str]
) -> tuple[dict[str, tf.Tensor], Any]:
    """`loss(weights)` gives a scalar and anything else. Returns its gradient for each of `names`, and the rest."""
    values = {name: tf.convert_to_tensor(value) for name, value in weights.items()}
    sources = [values[name] for name in names]
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(sources)
        scalar, rest = loss(values)
    found = tape.gradient(scalar, sources, unconnected_gradients="zero")
    return dict(zip(names, map(tf.convert_to_tensor, found), strict=True)), rest


def adam_step(
    variables: Sequence[tuple[_Variables, str]], gradient: tf.Tensor, rate: tf.Tensor, constants: Sequence[Any]
) -> None:
    """Updates a weight and its two moments, given as (variables, name). constants: β₁ᵗ, β₂ᵗ, β₁, β₂ and ε.

    It is one fused operation in place of a dozen. On small networks, the number of operations is the cost.
    """
    weight, first, second = (owner.held[name].handle for owner, name in variables)
    named = dict(zip(("beta1_power", "beta2_power", "beta1", "beta2", "epsilon"), constants, strict=True))
    tf.raw_ops.ResourceApplyAdam(var=weight, m=first, v=second, grad=gradient, lr=rate, **named)


def loop(count: Any, step: Callable[[tf.Tensor, Any], Any], start: Any) -> Any:
    """`for i in range(count): start = step(i, start)`, with `step` traced only once."""
    _, end = tf.while_loop(lambda i, _: i < count, lambda i, x: (i + 1, step(i, x)), (0, start), parallel_iterations=1)
    return end


def known(x: tf.Tensor, value: tf.Tensor) -> tf.Tensor:
    """`x`, whose value is known already. Gradients flow to it, but nothing reads it, so a graph need not compute it."""
    return tf.custom_gradient(lambda _: (tf.identity(value), lambda upstream: upstream))(x)
