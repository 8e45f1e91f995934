"""Where in a picture the reward looks: each patch in turn is painted over with what is usually there."""

import io
import itertools
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from PIL import Image

from rlhp.analysis.explain.influence import Input, Steps
from rlhp.core.spec import EnvSpec
from rlhp.reward.in_numpy import RewardModel

_PATCHES_A_SIDE = 12  # and as many again, between those
_TRIED, _SHOWN = 12, 6
_AT_ONCE = 64
_BACKGROUND_FRAMES = 400
_SIDE = 336


@dataclass(frozen=True, eq=False)
class HeatMap:
    """frame: [height, width, 3]. heat: [height, width], by how much the reward changes without what is there."""

    frame: np.ndarray
    heat: np.ndarray
    reward: float

    @property
    def peak(self) -> tuple[int, int]:
        """(x, y): the middle of the hottest place."""
        rows, columns = np.nonzero(self.heat >= 0.999 * self.heat.max())
        return int(np.median(columns)), int(np.median(rows))

    def png(self) -> bytes:
        heat = self.heat / max(self.heat.max(), 1e-12)
        colours, cover = 255 * colormaps["autumn"](heat)[..., :3], 0.6 * heat[..., None]
        picture = Image.fromarray((self.frame * (1 - cover) + colours * cover).astype(np.uint8))
        zoom, file = max(1, _SIDE // max(picture.size)), io.BytesIO()
        picture.resize((zoom * picture.width, zoom * picture.height), Image.Resampling.NEAREST).save(file, "png")
        return file.getvalue()


def _pixels(spec: EnvSpec, arrays: np.ndarray, picture: Input) -> np.ndarray:
    """A view of [n, *shape] as [n, height, width, channel]."""
    if spec.stack:
        return arrays.transpose(0, 2, 3, 1)
    shape = spec.observations.pictures[picture.index - spec.observations.n_numbers].shape
    return arrays[..., picture.columns].reshape(len(arrays), *shape)


def heat_maps(steps: Steps, model: RewardModel, picture: Input) -> list[HeatMap]:
    """Of the best and the worst moments in different segments, those at which one patch matters most."""
    spec, rewards = steps.spec, steps.rewards(model)
    usual = np.median(rewards[steps.live])
    times = np.where(steps.live, np.abs(rewards - usual), -1).argmax(1)
    order = np.argsort(rewards[np.arange(len(times)), times])
    tried = order if len(order) <= 2 * _TRIED else np.concatenate([order[:_TRIED], order[-_TRIED:]])
    frames = steps.after[steps.live]
    background = np.median(_pixels(spec, frames[:: len(frames) // _BACKGROUND_FRAMES + 1], picture), 0).astype(np.uint8)
    maps = [_heat_map(steps, model, picture, background, (i, times[i]), float(rewards[i, times[i]])) for i in tried]
    halves = maps[len(maps) // 2 :], maps[: len(maps) // 2]
    chosen = [one for half in halves for one in sorted(half, key=lambda one: -one.heat.max())[: _SHOWN // 2]]
    return sorted(chosen, key=lambda one: -one.reward)


def _heat_map(
    steps: Steps, model: RewardModel, picture: Input, background: np.ndarray, at: tuple[int, int], reward: float
) -> HeatMap:
    spec, ends = steps.spec, np.stack([steps.before[at], steps.after[at]])
    seen = _pixels(spec, ends, picture)
    differs = (seen != background).any((0, 3))
    sides = [2 * max(1, round(length / _PATCHES_A_SIDE / 2)) for length in differs.shape]
    spans = [
        [slice(max(0, start), start + side) for start in range(-side // 2, length, side // 2)]
        for length, side in zip(differs.shape, sides, strict=True)
    ]
    patches = [patch for patch in itertools.product(*spans) if differs[patch].any()]
    heat = np.zeros(differs.shape)
    for first in range(0, len(patches), _AT_ONCE):
        some = patches[first : first + _AT_ONCE]
        painted = np.repeat(ends[:, None], len(some), 1)
        for end, (i, patch) in itertools.product(painted, enumerate(some)):
            _pixels(spec, end, picture)[i][patch] = background[patch]
        actions = np.repeat(steps.actions[at].reshape(1, 1, *spec.actions.shape), len(some), 1)
        for patch, paid in zip(some, model.rewards(painted[:1], actions, painted[1:])[0], strict=True):
            heat[patch] += abs(paid - reward) / 4  # four patches lie over each pixel
    return HeatMap(_in_colour(seen[1], background, bool(spec.stack)), heat, reward)


def _in_colour(pixels: np.ndarray, background: np.ndarray, is_stack: bool) -> np.ndarray:
    """Of a stack, the last two frames in one, since what has just vanished may be what counts."""
    if is_stack:
        unusual = np.abs(pixels[..., -2:].astype(int) - background[..., -2:]).argmax(2)
        pixels = np.take_along_axis(pixels[..., -2:], unusual[..., None], 2)
    return pixels[..., -3:] if pixels.shape[2] % 3 == 0 else np.repeat(pixels[..., -1:], 3, 2)
