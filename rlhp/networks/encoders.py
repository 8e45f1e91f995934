"""Encoders: Keras models from observations to flat features. None knows any environment."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from rlhp.core.spaces import Observations
from rlhp.core.spec import EnvSpec
from rlhp.networks.backend import keras
from rlhp.networks.keypoints import Keypoints
from rlhp.networks.layers import HIDDEN, LayerMaker, sequence
from rlhp.networks.parts import Parts
from rlhp.networks.pyramid import Pyramid

_LARGEST_SIDE = 96  # larger pictures are averaged down first


@dataclass(frozen=True)
class Encoder:
    """layers: from a maker, a picture's height and width, and the `spread` of `build_encoder`. They take bytes.

    policy_widths, reward_widths: of the hidden layers that follow it in each.
    """

    layers: Callable[[LayerMaker, Sequence[int], float], list[keras.Layer]]
    policy_widths: tuple[int, ...]
    reward_widths: tuple[int, ...]
    channels_first: bool = False


def _convolutions(
    shapes: Sequence[tuple[int, int, int]], make: LayerMaker, sides: Sequence[int], spread: float
) -> list[keras.Layer]:
    """shapes: the (filters, size, stride) of each."""
    layers = [keras.layers.Rescaling(1 / 255)]
    pooling = [math.ceil(side / _LARGEST_SIDE) for side in sides]
    if max(pooling) > 1:
        layers.append(keras.layers.AveragePooling2D(pooling))
    side = min(side // factor for side, factor in zip(sides, pooling, strict=True))
    for filters, size, stride in shapes:
        padding = "valid" if side >= size else "same"  # a small picture runs out of pixels
        side = (side - size if padding == "valid" else side - 1) // stride + 1
        layers += make.convolution(filters, size, stride, padding)
    return [*layers, keras.layers.Flatten()]


def _keypoints(make: LayerMaker, sides: Sequence[int], spread: float) -> list[keras.Layer]:
    return [Keypoints(make.rng, spread, name=make.next_name("keypoints"))]


MLP = Encoder(partial(_convolutions, []), (HIDDEN, HIDDEN), (HIDDEN, HIDDEN))
SMALL_CNN = Encoder(partial(_convolutions, [(16, 8, 4), (32, 4, 2)]), (256,), (256,))
NATURE_CNN = Encoder(partial(_convolutions, [(32, 8, 4), (64, 4, 2), (64, 3, 1)]), (512,), (512,))
PAPER_CNN = Encoder(partial(_convolutions, [(16, 7, 3), (16, 5, 2), (16, 3, 1), (16, 3, 1)]), (64,), (64,))
# A second layer would let a reward on keypoints bend around each mistaken label.
KEYPOINTS = Encoder(_keypoints, (HIDDEN, HIDDEN), (HIDDEN,), channels_first=True)
PYRAMID = Encoder(lambda make, sides, spread: [Pyramid()], (128, 128), (32,), channels_first=True)


def build_encoder(
    encoder: Encoder, make: LayerMaker, spec: EnvSpec, shape: tuple[int, ...], spread: float = 1.0
) -> keras.Sequential:
    """shape: one input's, which may hold fewer frames than an observation does. Vectors pass through as they are.

    spread: scales keypoints. A policy needs sharp boundaries, and a reward from few labels must stay smooth.
    """
    layers: list[keras.Layer] = []
    if spec.observations.packed:
        layers = [Parts(spec.observations, _branches(encoder, make, spec.observations, spread))]
    elif spec.is_image:
        layers = _picture_layers(encoder, make, shape, spec.stack > 0, spread)
    return sequence(layers, shape, np.dtype(spec.observation_dtype).name)


def _picture_layers(
    encoder: Encoder, make: LayerMaker, shape: tuple[int, ...], channels_first: bool, spread: float
) -> list[keras.Layer]:
    layers = encoder.layers(make, shape[1:] if channels_first else shape[:2], spread)
    if channels_first == encoder.channels_first:
        return layers
    return [keras.layers.Permute((2, 3, 1) if channels_first else (3, 1, 2)), *layers]


def _branches(encoder: Encoder, make: LayerMaker, layout: Observations, spread: float) -> list[keras.Sequential]:
    """Each ends in a dense layer of its own, or a picture's many features would drown the numbers."""
    branches = []
    for picture in layout.pictures:
        own = make.branch()
        layers = _picture_layers(encoder, own, picture.shape, False, spread) + own.hidden([HIDDEN])
        branches.append(sequence(layers, picture.shape, "uint8"))
    if layout.numbers:
        branches.append(sequence(make.branch().hidden([HIDDEN]), [layout.n_numbers]))
    return branches
