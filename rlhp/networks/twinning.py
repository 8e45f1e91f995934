"""From Keras layers to their NumPy twins, with copies of the present weights."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from rlhp.networks import twins
from rlhp.networks.backend import keras
from rlhp.networks.twins import Twin

_ACTIVATIONS: dict[object, Twin] = {keras.activations.relu: twins.relu, keras.activations.tanh: np.tanh}


def twin_of(layers: Iterable[keras.Layer]) -> Twin:
    """A layer of our own gives its twin itself."""
    return partial(twins.in_turn, [_twin(layer) for layer in layers if not isinstance(layer, keras.layers.Identity)])


def _twin(layer: keras.Layer) -> Twin:
    match layer:
        case keras.Sequential():
            return twin_of(layer.layers)
        case keras.layers.Dense():
            return partial(twins.dense, *layer.get_weights())
        case keras.layers.Conv2D():
            kernel, bias = layer.get_weights()
            return partial(twins.convolution, kernel, bias, layer.strides[0], layer.padding == "same")
        case keras.layers.Activation():
            return _ACTIVATIONS[layer.activation]
        case keras.layers.Rescaling():
            return twins.shades
        case keras.layers.AveragePooling2D():
            return partial(twins.average_pooling, tuple(layer.pool_size))
        case keras.layers.Permute():
            return partial(np.transpose, axes=(0, *layer.dims))
        case keras.layers.Flatten():
            return twins.flatten
    own: Twin = layer.twin()
    return own
