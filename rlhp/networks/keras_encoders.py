"""Encoders: Keras models from observations to flat features. None knows any environment."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from rlhp.core.spec import EnvSpec
from rlhp.networks.backend import keras
from rlhp.networks.contrast import Contrast
from rlhp.networks.grids import GridAndKeypoints
from rlhp.networks.keypoints import Keypoints
from rlhp.networks.layers import HIDDEN, LayerMaker, sequence
from rlhp.networks.parts import Parts
from rlhp.networks.pyramid import Pyramid

_LARGEST_SIDE, _LARGEST_CONTRAST_SIDE = 96, 48  # larger pictures are averaged down first
_KEYPOINT_SPREAD = 3.0
_REWARD_LEVEL = 0.1
_GRID_SIDE = 5
_REWARD_GRID_GAIN = 0.25  # with more, a reward learns each labelled clip's background by heart

Shapes = Sequence[tuple[int, int, int]]  # the (filters, size, stride) of each convolution


class Sight(NamedTuple):
    """sides: a picture's height and width. frames: how many moments its channels hold.

    is_policys: a policy needs sharp boundaries, and a reward from few labels must stay smooth and small.
    """

    sides: Sequence[int]
    frames: int
    channels_first: bool
    is_policys: bool
    is_game: bool


@dataclass(frozen=True)
class Encoder:
    """layers: they take bytes. policy_widths, reward_widths: of the hidden layers that follow it in each.

    channels_first: None if they take the channels where they are.
    muon: its kernels, and those of the hidden layers, take orthogonalised steps.
    action_gain: of actions beside a picture that is not a game's, in a reward. They are a few inputs among hundreds,
    and can be drowned. But a slip in what they earn is paid at once, so a policy follows it first.
    """

    layers: Callable[[LayerMaker, Sight], list[keras.Layer]]
    policy_widths: tuple[int, ...]
    reward_widths: tuple[int, ...]
    channels_first: bool | None = False
    muon: bool = False
    action_gain: float = 8.0


def _convolutions(shapes: Shapes, make: LayerMaker, sight: Sight, pooling: Sequence[int]) -> list[keras.Layer]:
    layers, side = [], min(side // factor for side, factor in zip(sight.sides, pooling, strict=True))
    for filters, size, stride in shapes:
        padding = "valid" if side >= size else "same"  # a small picture runs out of pixels
        side = (side - size if padding == "valid" else side - 1) // stride + 1
        layers += make.convolution(filters, size, stride, padding)
    return layers


def _on_pixels(shapes: Shapes, make: LayerMaker, sight: Sight) -> list[keras.Layer]:
    pooling = [math.ceil(side / _LARGEST_SIDE) for side in sight.sides]
    shrinking = [keras.layers.AveragePooling2D(pooling)] if max(pooling) > 1 else []
    return [
        keras.layers.Rescaling(1 / 255),
        *shrinking,
        *_convolutions(shapes, make, sight, pooling),
        keras.layers.Flatten(),
    ]


def _on_contrast(make: LayerMaker, sight: Sight) -> list[keras.Layer]:
    """A reward looks first at changes: what stays in view is in every step of a clip, and drowns an event."""
    pooling = tuple(math.ceil(side / _LARGEST_CONTRAST_SIDE) for side in sight.sides)
    level = 1 if sight.is_policys or sight.frames == 1 else _REWARD_LEVEL
    shifts = not (sight.is_policys or sight.is_game)
    contrast = Contrast(sight.frames, sight.channels_first, pooling, level, shifts, name=make.next_name("contrast"))
    shapes = [(16, 4, 2), (32, 4, 2) if sight.is_policys else (16, 3, 2)]
    last = GridAndKeypoints(_GRID_SIDE, 1 if sight.is_policys else _REWARD_GRID_GAIN)
    return [contrast, *_convolutions(shapes, make, sight, pooling), last]


def _keypoints(make: LayerMaker, sight: Sight) -> list[keras.Layer]:
    return [Keypoints(make.rng, _KEYPOINT_SPREAD if sight.is_policys else 1.0, name=make.next_name("keypoints"))]


MLP = Encoder(partial(_on_pixels, []), (HIDDEN, HIDDEN), (HIDDEN, HIDDEN))
CONTRAST_CNN = Encoder(_on_contrast, (128, 128), (32,), channels_first=None, muon=True, action_gain=2.0)
SMALL_CNN = Encoder(partial(_on_pixels, [(16, 8, 4), (32, 4, 2)]), (256,), (256,))
NATURE_CNN = Encoder(partial(_on_pixels, [(32, 8, 4), (64, 4, 2), (64, 3, 1)]), (512,), (512,))
PAPER_CNN = Encoder(partial(_on_pixels, [(16, 7, 3), (16, 5, 2), (16, 3, 1), (16, 3, 1)]), (64,), (64,))
# A second layer would let a reward on keypoints bend around each mistaken label.
KEYPOINTS = Encoder(_keypoints, (HIDDEN, HIDDEN), (HIDDEN,), channels_first=True)
PYRAMID = Encoder(lambda make, sight: [Pyramid()], (128, 128), (32,), channels_first=True)


def build_encoder(
    encoder: Encoder, make: LayerMaker, spec: EnvSpec, shape: tuple[int, ...], is_policys: bool = False
) -> keras.Sequential:
    """shape: one input's, which may hold fewer frames than an observation does. Vectors pass through as they are."""
    layers: list[keras.Layer] = []
    if spec.observations.packed:
        layers = [Parts(spec.observations, _branches(encoder, make, spec, is_policys))]
    elif spec.is_image:
        layers = _picture_layers(encoder, make, spec, shape, is_policys)
    return sequence(layers, shape, np.dtype(spec.observation_dtype).name)


def _picture_layers(
    encoder: Encoder, make: LayerMaker, spec: EnvSpec, shape: tuple[int, ...], is_policys: bool
) -> list[keras.Layer]:
    channels_first = spec.stack > 0
    frames = shape[0] if channels_first else math.gcd(spec.recipe.frames_seen, shape[2])
    sides = shape[1:] if channels_first else shape[:2]
    layers = encoder.layers(make, Sight(sides, frames, channels_first, is_policys, spec.is_game))
    if encoder.channels_first in (channels_first, None):
        return layers
    return [keras.layers.Permute((2, 3, 1) if channels_first else (3, 1, 2)), *layers]


def _branches(encoder: Encoder, make: LayerMaker, spec: EnvSpec, is_policys: bool) -> list[keras.Sequential]:
    """Each ends in a dense layer of its own, or a picture's many features would drown the numbers."""
    branches, layout = [], spec.observations
    for picture in layout.pictures:
        own = make.branch()
        layers = _picture_layers(encoder, own, spec, picture.shape, is_policys) + own.hidden([HIDDEN])
        branches.append(sequence(layers, picture.shape, "uint8"))
    if layout.numbers:
        branches.append(sequence(make.branch().hidden([HIDDEN]), [layout.n_numbers]))
    return branches
