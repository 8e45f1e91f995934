"""The policy and the learned reward as ONNX models. Importing this needs the `onnx` extra."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import onnx
import tf2onnx
from gymnasium import spaces

from rlhp.core.alike import is_far_from_zero
from rlhp.core.errors import UsageError
from rlhp.core.spaces import Path, at, nested, replaced
from rlhp.core.spec import EnvSpec
from rlhp.core.version import VERSION
from rlhp.exchange import graphs
from rlhp.networks.backends import tensorflow
from rlhp.networks.backends.tensorflow import tf
from rlhp.networks.moments import LIMIT, Moments
from rlhp.policy.learners.interface import Policy
from rlhp.reward.model.base import RewardModel

_OPSET = 17
_FLAG = spaces.Discrete(2)  # its port is bool
_DIGIT_VALUES = 2.0 ** np.ceil(np.log2(2 * LIMIT + 1)) / 256.0 ** np.arange(1, 5)


def _bitcast(x: tf.Tensor, dtype: type) -> tf.Tensor:
    """ONNX cannot read bytes as another type, so a standardised number's four bytes are its digits in base 256 instead.

    They hold its distance from −LIMIT, to 1e-8.
    """
    if dtype is not np.uint8:
        return tf.cast(tf.reduce_sum(tf.cast(x, tf.float64) * _DIGIT_VALUES, -1) - LIMIT, dtype)
    units = tf.floor((tf.cast(x, tf.float64)[..., None] + LIMIT) / _DIGIT_VALUES)
    return tf.cast(units - 256 * tf.floor(units / 256), tf.uint8)


def _where(condition: tf.Tensor, x: Any, y: Any) -> tf.Tensor:
    """The converter multiplies and adds, which lets the side not taken make a NaN, unless it is asked about NaN."""
    is_double = getattr(x, "dtype", None) == tf.float64
    return tf.where(tf.math.is_nan(tf.sqrt(-tf.cast(condition, tf.float32))) if is_double else condition, x, y)


def _cos(x: tf.Tensor) -> tf.Tensor:
    """Of float64, onnxruntime has long had only the sine."""
    return tf.sin(x + np.pi / 2)


def _arctan2(y: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
    """ONNX has only the arc tangent, and onnxruntime has that only of float32."""
    ratio = _where(tf.not_equal(y, 0.0), y / x, 0.0)
    turn = tf.cast(x < 0, tf.float64) * (1 - 2 * tf.cast(y < 0, tf.float64)) * np.pi
    return tf.cast(tf.atan(tf.cast(ratio, tf.float32)), tf.float64) + turn


# The back end that the converter can follow.
_OWN = {"HAS_DYNAMIC_SHAPES": False, "bitcast": _bitcast, "where": _where, "cos": _cos, "arctan2": _arctan2}
_XP = SimpleNamespace(**vars(tensorflow) | _OWN)


class Model(NamedTuple):
    """data: the file's. description: its inputs and its outputs, in a sentence."""

    data: bytes
    description: str


class _Port(NamedTuple):
    """An input or an output: a batch of values of `space`."""

    name: str
    space: spaces.Space[Any]

    @property
    def dtype(self) -> np.dtype[Any]:
        return _dtype_of(self.space)

    @property
    def shape(self) -> list[int]:
        return list(self.space.shape or ())

    def declared(self) -> Any:
        kind = onnx.helper.np_dtype_to_tensor_dtype(self.dtype)
        return onnx.helper.make_tensor_value_info(self.name, kind, ["batch", *self.shape])

    def __str__(self) -> str:
        return f"{self.name} ({self.dtype} [{', '.join(['batch', *map(str, self.shape)])}])"


class _Double(spaces.Box):
    """Its port is float64."""


def _as_ports(space: spaces.Space[Any], needs_doubles: bool) -> spaces.Space[Any]:
    def port(path: Path, part: spaces.Space[Any]) -> spaces.Space[Any]:
        is_wide = isinstance(part, spaces.Box) and not np.can_cast(part.dtype, np.float32)
        return _Double(-np.inf, np.inf, part.shape, np.float64) if needs_doubles and is_wide else part

    doubled = replaced(space, port)
    return space if doubled is None else doubled


def _ports_of(spec: EnvSpec, moments: Moments) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
    """Of observations and of actions. They are float32, unless that would blur numbers that lie far from 0."""
    is_far = spec.observations.encoding.wide and is_far_from_zero(moments.mean, moments.std)
    return _as_ports(spec.observations.space, is_far), _as_ports(spec.actions.space, spec.actions.dtype == np.float64)


def _dtype_of(space: spaces.Space[Any]) -> np.dtype[Any]:
    if isinstance(space, _Double):
        return np.dtype(np.float64)
    return np.dtype(np.bool_ if space is _FLAG else np.float32 if isinstance(space, spaces.Box) else np.int64)


def of_policy(policy: Policy) -> Model:
    """The input `noise` may be left out. So may `mask`, which is there where the environment masks its actions.

    A policy that remembers also takes `memory`, and gives `next_memory`.
    """
    network, spec, carrier = exported = graphs.exportable(policy)
    size, (seen, done) = spec.action_size, _ports_of(spec, network.moments)
    weights, arguments, defaults = network.acting_weights(), {"observation": seen}, {}
    results = {"actions": done}
    if carrier.size:
        arguments["memory"] = results["next_memory"] = _Double(-np.inf, np.inf, (carrier.size,), np.float64)
    if spec.traits.masked:
        arguments["mask"] = spaces.Box(0, 1, (spec.n_actions,))
        defaults["mask"] = np.ones((1, spec.n_actions), np.float32)
    arguments["noise"], defaults["noise"] = spaces.Box(-np.inf, np.inf, (size,)), np.zeros((1, size), np.float32)

    def dtype_of(part: spaces.Space[Any]) -> np.dtype[Any]:
        return _dtype_of(_as_ports(part, spec.actions.dtype == np.float64))

    def act(observation: Any, **others: tf.Tensor) -> Any:
        given = graphs.actions_of(_XP, exported, _constants(weights), dtype_of, observation, **others)
        return dict(zip(results, given if carrier.size else [given], strict=True))

    return _converted(act, arguments, results, defaults)


def of_reward(model: RewardModel, gamma: float, moments: Moments) -> Model:
    """The input `terminated` may be left out. moments: of the observed numbers."""
    weights, (seen, done) = graphs.weights_of(model), _ports_of(model.spec, moments)
    arguments = {"observation": seen, "action": done, "next_observation": seen}
    results: dict[str, spaces.Space[Any]] = {"rewards": spaces.Box(-np.inf, np.inf, ())}
    if width := graphs.carried_by(model):
        arguments["memory"] = results["next_memory"] = _Double(-np.inf, np.inf, (width,), np.float64)

    def pay(observation: Any, action: Any, next_observation: Any, **others: tf.Tensor) -> Any:
        return graphs.rewards(_XP, model, _constants(weights), gamma, observation, action, next_observation, **others)

    return _converted(pay, arguments | {"terminated": _FLAG}, results, {"terminated": np.zeros(1, bool)})


def _constants(arrays: Mapping[str, np.ndarray]) -> dict[str, tf.Tensor]:
    return {name: tf.constant(array) for name, array in arrays.items()}


def _converted(
    function: Callable[..., Any],
    arguments: Mapping[str, spaces.Space[Any]],
    results: Mapping[str, spaces.Space[Any]],
    defaults: Mapping[str, np.ndarray],
) -> Model:
    """`function` takes a batch of each of `arguments` by name, in its own structure, and gives `results` so.

    The model has an input or an output for each part.
    """
    inputs: list[_Port] = []
    outputs: list[_Port] = []
    paths: list[Path] = []

    def add(ports: list[_Port], path: Path, space: spaces.Space[Any]) -> int:
        name = "_".join(map(str, path))
        while any(port.name == name for port in ports):
            name += "_"
        ports.append(_Port(name, space))
        return len(ports) - 1

    places = [nested(space, partial(add, inputs), (name,)) for name, space in arguments.items()]
    for name, space in results.items():
        nested(space, partial(add, outputs), (name,))
        nested(space, lambda path, _: paths.append(path), (name,))

    def flat(*tensors: tf.Tensor) -> list[tf.Tensor]:
        # onnxruntime cannot reshape an empty batch as the networks do, so that gets a row of zeros meanwhile.
        added = [tf.cast(tf.shape(batch)[0] == 0, tf.int32) for batch in tensors]
        filled = [tf.concat([t, tf.zeros([n, *t.shape[1:]], t.dtype)], 0) for t, n in zip(tensors, added, strict=True)]
        given = function(**dict(zip(arguments, tf.nest.map_structure(filled.__getitem__, places), strict=True)))
        return [at(given, path)[added[0] :] for path in paths]

    signature = [tf.TensorSpec([None, *port.shape], port.dtype, _inner_name(i)) for i, port in enumerate(inputs)]
    model, _ = tf2onnx.convert.from_function(tf.function(flat, autograph=False), signature, _OPSET)
    _declare(model.graph, inputs, outputs)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in defaults.items())
    model.producer_name, model.producer_version = "rlhp", VERSION
    data = model.SerializeToString()
    try:
        onnx.checker.check_model(data)
    except onnx.checker.ValidationError as error:  # the converter passes on operations that it does not know
        reason = str(error).splitlines()[0]
        raise UsageError(f"This network has no ONNX form: {reason}. Give a folder's name, for a SavedModel.") from error
    takes = ", ".join(f"{'optionally ' * (port.name in defaults)}{port}" for port in inputs)
    return Model(data, f"It takes {takes}, and gives {', '.join(map(str, outputs))}.")


def _inner_name(place: int) -> str:
    return f"input_{place}"


def _declare(graph: Any, inputs: Sequence[_Port], outputs: Sequence[_Port]) -> None:
    """Puts our names around the converter's graph, which has only those that TensorFlow allows, of inputs in use."""

    def alias(source: str, name: str) -> Any:
        return onnx.helper.make_node("Identity", [source], [name])

    for place, port in enumerate(inputs):
        graph.node.insert(place, alias(port.name, _inner_name(place)))
    graph.node.extend(alias(inner.name, port.name) for inner, port in zip(graph.output, outputs, strict=True))
    del graph.input[:], graph.output[:]
    graph.input.extend(port.declared() for port in inputs)
    graph.output.extend(port.declared() for port in outputs)
    graph.name, graph.doc_string = outputs[0].name, ""
