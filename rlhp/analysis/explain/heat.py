"""Where in a picture the reward looks: each patch in turn is painted over with what is usually there."""

import itertools
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps

from rlhp.analysis.explain.influence import Input, Steps
from rlhp.analysis.explain.places import Wish, positions, wish_of
from rlhp.analysis.explain.sketch import Sketch
from rlhp.core.spec import EnvSpec
from rlhp.reward.model.base import RewardModel

_PATCHES_A_SIDE = 12  # and as many again, between those
_TRIED, _SHOWN = 12, 6
_AT_ONCE = 64
_BACKGROUND_FRAMES = 400
_LEAST_MOVE = 0.3  # pixels


@dataclass(frozen=True, eq=False)
class HeatMap:
    """frame: [height, width, 3]. heat: [height, width], by how much the reward changes without what is there.

    course: [2, (x, y)], where the thing that moves was before the step and after it.
    """

    frame: np.ndarray
    heat: np.ndarray
    reward: float
    course: np.ndarray

    @property
    def peak(self) -> tuple[int, int]:
        """(x, y): the middle of the hottest place."""
        rows, columns = np.nonzero(self.heat >= 0.999 * self.heat.max())
        return int(np.median(columns)), int(np.median(rows))

    def png(self, wish: Wish | None = None) -> bytes:
        """With a wish, it also shows the place that is wanted and the way that the thing moved."""
        heat = self.heat / (self.heat.max() or 1)
        colours, cover = 255 * colormaps["autumn"](heat)[..., :3], 0.6 * heat[..., None]
        sketch = Sketch((self.frame * (1 - cover) + colours * cover).astype(np.uint8))
        if wish:
            sketch.mark(wish)
            sketch.arrow(self.course[1], self.course[1] - self.course[0])
        return sketch.png()

    def doing(self, wish: Wish | None) -> str:
        """What the thing does at this moment, in a word or two."""
        if wish is None or not np.isfinite(gain := np.diff(wish.nearness(self.course))[0]):
            return ""
        return "stays" if abs(gain) < _LEAST_MOVE else "goes the right way" if gain > 0 else "goes the wrong way"


@dataclass(frozen=True, eq=False)
class Scene:
    """What the reward makes of a picture. background: [height, width, 3], what is usually there."""

    heat_maps: list[HeatMap]
    background: np.ndarray
    wish: Wish | None

    def wish_png(self) -> bytes:
        assert self.wish is not None
        sketch = Sketch(self.background)
        sketch.flow(self.wish)
        sketch.mark(self.wish)
        return sketch.png()


def _pixels(spec: EnvSpec, arrays: np.ndarray, picture: Input) -> np.ndarray:
    """A view of [n, *shape] as [n, height, width, channel]."""
    if spec.stack:
        return arrays.transpose(0, 2, 3, 1)
    shape = spec.observations.pictures[picture.index - spec.observations.n_numbers].shape
    return arrays[..., picture.columns].reshape(len(arrays), *shape)


def scene_of(steps: Steps, model: RewardModel, picture: Input) -> Scene:
    spec, rewards = steps.spec, steps.rewards(model)
    before, after = (_pixels(spec, frames[steps.live], picture) for frames in (steps.before, steps.after))
    # Each look counts once, or a thing that mostly rests at its goal would become background.
    looks = {_newest(spec, frame).tobytes(): frame for frame in after[:: len(after) // _BACKGROUND_FRAMES + 1]}
    background = np.median(list(looks.values()), 0).astype(np.uint8)
    course = [positions(_newest(spec, frames), _newest(spec, background)) for frames in (before, after)]
    wish = wish_of(course[0], course[1], rewards[steps.live], (background.shape[1], background.shape[0]))
    maps = _heat_maps(steps, model, picture, background, rewards)
    return Scene(maps, _in_colour(background, background, bool(spec.stack)), wish)


def _newest(spec: EnvSpec, pixels: np.ndarray) -> np.ndarray:
    """Of stacked frames, which lie along the last axis."""
    return pixels[..., -3:] if not spec.stack and pixels.shape[-1] % 3 == 0 else pixels[..., -1:]


def _heat_maps(
    steps: Steps, model: RewardModel, picture: Input, background: np.ndarray, rewards: np.ndarray
) -> list[HeatMap]:
    """Of the best and the worst moments in different segments, those at which one patch matters most."""
    usual = np.median(rewards[steps.live])
    times = np.where(steps.live, np.abs(rewards - usual), -1).argmax(1)
    order = np.argsort(rewards[np.arange(len(times)), times])
    tried = order if len(order) <= 2 * _TRIED else np.concatenate([order[:_TRIED], order[-_TRIED:]])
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
    course = positions(_newest(spec, seen), _newest(spec, background))
    return HeatMap(_in_colour(seen[1], background, bool(spec.stack)), heat, reward, course)


def _in_colour(pixels: np.ndarray, background: np.ndarray, is_stack: bool) -> np.ndarray:
    """Of a stack, the last two frames in one, since what has just vanished may be what counts."""
    if is_stack:
        unusual = np.abs(pixels[..., -2:].astype(int) - background[..., -2:]).argmax(2)
        pixels = np.take_along_axis(pixels[..., -2:], unusual[..., None], 2)
    return pixels[..., -3:] if pixels.shape[2] % 3 == 0 else np.repeat(pixels[..., -1:], 3, 2)
