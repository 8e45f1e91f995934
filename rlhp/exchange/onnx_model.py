"""The policy and the learned reward as ONNX models. Importing this needs the `onnx` extra."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import onnx
import tf2onnx
from gymnasium import spaces

from rlhp.core.errors import UsageError
from rlhp.core.spaces import Path, nested
from rlhp.core.version import VERSION
from rlhp.exchange import graphs
from rlhp.networks.backend import tf
from rlhp.networks.portable import portable
from rlhp.policy.learner import Policy
from rlhp.reward.ensemble import Ensemble

_OPSET = 17


class Model(NamedTuple):
    """data: the file's. description: its inputs and its output, in a sentence."""

    data: bytes
    description: str


class _Port(NamedTuple):
    """An input or the output: a batch of values of `space`."""

    name: str
    space: spaces.Space[Any]

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float32 if isinstance(self.space, spaces.Box) else np.int64)

    @property
    def shape(self) -> list[int]:
        return list(self.space.shape or ())

    def declared(self) -> Any:
        kind = onnx.helper.np_dtype_to_tensor_dtype(self.dtype)
        return onnx.helper.make_tensor_value_info(self.name, kind, ["batch", *self.shape])

    def __str__(self) -> str:
        return f"{self.name} ({self.dtype} [{', '.join(['batch', *map(str, self.shape)])}])"


def of_policy(policy: Policy) -> Model:
    """Where the environment masks its actions, the model also has an input `mask`, which may be left out."""
    network = graphs.exportable(policy)
    spec = network.spec
    output, defaults = _Port("actions", spec.actions.space), {}
    arguments = {"observation": spec.observations.space}
    if spec.traits.masked:
        arguments["mask"] = spaces.Box(0, 1, (spec.n_actions,))
        defaults["mask"] = np.ones((1, spec.n_actions), np.float32)
    return _converted(partial(graphs.likeliest_actions, network, output.dtype), arguments, output, defaults)


def of_reward(ensemble: Ensemble) -> Model:
    seen = ensemble.spec.observations.space
    arguments = {"observation": seen, "action": ensemble.spec.actions.space, "next_observation": seen}
    output = _Port("rewards", spaces.Box(-np.inf, np.inf, ()))
    return _converted(partial(graphs.rewards, ensemble), arguments, output, {})


def _converted(
    function: Callable[..., tf.Tensor],
    arguments: Mapping[str, spaces.Space[Any]],
    output: _Port,
    defaults: Mapping[str, np.ndarray],
) -> Model:
    """`function` takes a batch of each of `arguments`, in its own structure. The model has an input for each part."""
    inputs: list[_Port] = []

    def add_input(path: Path, space: spaces.Space[Any]) -> int:
        name = "_".join(map(str, path))
        while any(port.name == name for port in inputs):
            name += "_"
        inputs.append(_Port(name, space))
        return len(inputs) - 1

    places = [nested(space, add_input, (name,)) for name, space in arguments.items()]

    def flat(*tensors: tf.Tensor) -> tf.Tensor:
        # onnxruntime cannot reshape an empty batch as the networks do, so that gets a row of zeros meanwhile.
        added = [tf.cast(tf.shape(batch)[0] == 0, tf.int32) for batch in tensors]
        filled = [tf.concat([t, tf.zeros([n, *t.shape[1:]], t.dtype)], 0) for t, n in zip(tensors, added, strict=True)]
        return function(*tf.nest.map_structure(filled.__getitem__, places))[added[0] :]

    signature = [tf.TensorSpec([None, *port.shape], port.dtype, _inner_name(i)) for i, port in enumerate(inputs)]
    with portable():
        model, _ = tf2onnx.convert.from_function(tf.function(flat, autograph=False), signature, _OPSET)
    _declare(model.graph, inputs, output)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in defaults.items())
    model.producer_name, model.producer_version = "rlhp", VERSION
    data = model.SerializeToString()
    try:
        onnx.checker.check_model(data)
    except onnx.checker.ValidationError as error:  # the converter passes on operations that it does not know
        reason = str(error).splitlines()[0]
        raise UsageError(f"This network has no ONNX form: {reason}. Give a folder's name, for a SavedModel.") from error
    takes = ", ".join(f"{'optionally ' * (port.name in defaults)}{port}" for port in inputs)
    return Model(data, f"It takes {takes}, and gives {output}.")


def _inner_name(place: int) -> str:
    return f"input_{place}"


def _declare(graph: Any, inputs: Sequence[_Port], output: _Port) -> None:
    """Puts our names around the converter's graph, which has only those that TensorFlow allows, of inputs in use."""

    def alias(source: str, name: str) -> Any:
        return onnx.helper.make_node("Identity", [source], [name])

    for place, port in enumerate(inputs):
        graph.node.insert(place, alias(port.name, _inner_name(place)))
    graph.node.append(alias(graph.output[0].name, output.name))
    del graph.input[:], graph.output[:]
    graph.input.extend(port.declared() for port in inputs)
    graph.output.append(output.declared())
    graph.name, graph.doc_string = output.name, ""
