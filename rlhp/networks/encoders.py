"""Encoders: networks from observations to flat features. None knows any environment."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from rlhp.core.spec import EnvSpec
from rlhp.networks.backends import Array, Backend
from rlhp.networks.network import HIDDEN, Network, flatten
from rlhp.networks.vision.contrast import Contrast
from rlhp.networks.vision.grids import GridAndKeypoints
from rlhp.networks.vision.keypoints import Keypoints
from rlhp.networks.vision.parts import Parts
from rlhp.networks.vision.pyramid import Pyramid

_LARGEST_SIDE, _LARGEST_CONTRAST_SIDE = 96, 48  # larger pictures are averaged down first
_KEYPOINT_SPREAD = 3.0
_REWARD_LEVEL = 0.1
_GRID_SIDE = 5
REWARD_KEYPOINTS = 16  # of `contrast_cnn`, whose features end with their rows and then their columns
_REWARD_GRID_GAIN = 0.25  # with more, a reward learns each labelled clip's background by heart

Shapes = Sequence[tuple[int, int, int]]  # the (filters, size, stride) of each convolution


class ImageInput(NamedTuple):
    """sides: a picture's height and width. frames: how many moments its channels hold.

    for_policy: a policy needs sharp boundaries, and a reward from few labels must stay smooth and small.
    """

    sides: Sequence[int]
    frames: int
    channels_first: bool
    for_policy: bool


@dataclass(frozen=True)
class Encoder:
    """add_layers: to a network that takes bytes. policy_widths, reward_widths: of the hidden layers that follow it.

    channels_first: None if its layers take the channels where they are.
    muon: its kernels, and those of the hidden layers, take orthogonalised steps. In a reward, only if it has any.
    action_gain: of actions beside a picture that is not a game's, in a reward. They are a few inputs among hundreds,
    and can be drowned. But a slip in what they earn is paid at once, so a policy follows it first.
    """

    add_layers: Callable[[Network, ImageInput], None]
    policy_widths: tuple[int, ...]
    reward_widths: tuple[int, ...]
    channels_first: bool | None = False
    muon: bool = False
    action_gain: float = 8.0


def _shades(pooling: Sequence[int], xp: Backend, images: Array) -> Array:
    """Bytes to the range from 0 to 1."""
    return (xp.average_pool(images, pooling) if max(pooling) > 1 else xp.astype(images, np.float32)) * (1 / 255)


def _transposed(axes: Sequence[int], xp: Backend, images: Array) -> Array:
    return xp.transpose(images, axes)


def _on_pixels(shapes: Shapes, network: Network, sight: ImageInput) -> None:
    network.apply(partial(_shades, [math.ceil(side / _LARGEST_SIDE) for side in sight.sides]))
    for shape in shapes:
        network.convolution(*shape)
    network.apply(flatten)


def _on_contrast(network: Network, sight: ImageInput) -> None:
    """A reward looks first at changes: what stays in view is in every step of a clip, and drowns an event."""
    pooling = [math.ceil(side / _LARGEST_CONTRAST_SIDE) for side in sight.sides]
    level = 1 if sight.for_policy or sight.frames == 1 else _REWARD_LEVEL
    contrast = Contrast(network, sight.frames, sight.channels_first, pooling, level, not sight.for_policy)
    statistics = contrast.first_statistics()
    network.add(contrast, statistics, list(statistics))
    network.convolution(16, 4, 2).convolution(*((32, 4, 2) if sight.for_policy else (REWARD_KEYPOINTS, 3, 2)))
    network.add(GridAndKeypoints(network.shape[:2], _GRID_SIDE, 1 if sight.for_policy else _REWARD_GRID_GAIN))


def _keypoints(network: Network, sight: ImageInput) -> None:
    keypoints = Keypoints(network.next_name("keypoints"), _KEYPOINT_SPREAD if sight.for_policy else 1.0)
    network.add(keypoints, keypoints.initial_weights(network.shape[0], network.rng))


def _pyramid(network: Network, sight: ImageInput) -> None:
    network.add(Pyramid(sight.sides))


MLP = Encoder(partial(_on_pixels, []), (HIDDEN, HIDDEN), (HIDDEN, HIDDEN))
CONTRAST_CNN = Encoder(_on_contrast, (128, 128), (32,), channels_first=None, muon=True, action_gain=2.0)
SMALL_CNN = Encoder(partial(_on_pixels, [(16, 8, 4), (32, 4, 2)]), (256,), (256,))
NATURE_CNN = Encoder(partial(_on_pixels, [(32, 8, 4), (64, 4, 2), (64, 3, 1)]), (512,), (512,))
PAPER_CNN = Encoder(partial(_on_pixels, [(16, 7, 3), (16, 5, 2), (16, 3, 1), (16, 3, 1)]), (64,), (64,))
# A second layer would let a reward on keypoints bend around each mistaken label.
KEYPOINTS = Encoder(_keypoints, (HIDDEN, HIDDEN), (HIDDEN,), channels_first=True)
PYRAMID = Encoder(_pyramid, (128, 128), (32,), channels_first=True, muon=True)


def encoder_network(encoder: Encoder, network: Network, spec: EnvSpec, for_policy: bool = False) -> Network:
    """Adds the encoder's layers to an empty network, and returns it. Vectors pass through as they are.

    The network's input may hold fewer frames than an observation does.
    """
    layout = spec.observations
    if not layout.packed:
        return _on_picture(encoder, network, spec, for_policy) if spec.is_image else network
    branches = [_on_picture(encoder, network.branch(picture.shape), spec, for_policy) for picture in layout.pictures]
    branches += [network.branch([layout.n_numbers])] if layout.numbers else []
    network.dtype = np.uint8
    # Each ends in a dense layer of its own, or a picture's many features would drown the numbers.
    parts = Parts(layout, [branch.hidden([HIDDEN]).layers for branch in branches])
    initial_weights = {name: array for branch in branches for name, array in branch.initial_weights.items()}
    return network.add(parts, initial_weights, [name for branch in branches for name in branch.statistics])


def frames_in(spec: EnvSpec, shape: Sequence[int]) -> int:
    """How many moments a picture of this shape holds."""
    return shape[0] if spec.stack else math.gcd(spec.recipe.frames_seen, shape[2])


def _on_picture(encoder: Encoder, network: Network, spec: EnvSpec, for_policy: bool) -> Network:
    network.dtype = np.uint8
    shape, channels_first = network.shape, spec.stack > 0
    frames = frames_in(spec, shape)
    if encoder.channels_first not in (channels_first, None):
        network.apply(partial(_transposed, (0, 2, 3, 1) if channels_first else (0, 3, 1, 2)))
    sides = shape[1:] if channels_first else shape[:2]
    encoder.add_layers(network, ImageInput(sides, frames, channels_first, for_policy))
    return network
