"""Finds a game's score in its observations, whatever wrappers have cropped, shrunk, stacked or flattened them.

The emulator is made to give blank screens, and then the same with the score's places painted. What differs is hidden.
"""

import contextlib
from dataclasses import replace
from typing import Any

import numpy as np

from rlhp.core.spec import EnvSpec
from rlhp.envs import atari, makers, scores
from rlhp.envs.acting import random_actions

_STEPS = 16  # enough to fill a stack that begins empty


def without_score(spec: EnvSpec) -> EnvSpec:
    if spec.recipe.name.startswith(scores.CAR_RACING) and spec.recipe.kwargs.get(scores.OPTION):
        is_whole = spec.recipe.observe == "state" and not spec.recipe.wrappers  # else its suite's blanking must do
        return scores.hiding_in_whole_screens(spec, scores.CAR_RACING) if is_whole else spec
    if not spec.shows_score or (spec.game and not spec.recipe.kwargs.get(scores.OPTION, True)):
        return spec
    if spec.stack:
        return scores.hiding_in_whole_screens(spec, str(spec.game))
    recipe = replace(spec.recipe, kwargs=spec.recipe.kwargs | ({scores.OPTION: False} if spec.game else {}))
    with contextlib.closing(makers.build_seen(recipe, None)) as env:
        game, bare = str(atari.game_of(env)), env.unwrapped
        if (score := scores.table().get(game)) is None:
            return spec
        bare.ale = painter = _Painter(bare.ale, score)  # type: ignore[attr-defined]
        blank = _observations(env, spec)
        painter.paints = True
        hidden = (blank != _observations(env, spec)).any(0)
    if numbers := spec.observations.packed and spec.observations.byte_counts[0]:
        size = numbers // spec.observations.n_numbers
        hidden[:numbers] = hidden[:numbers].reshape(-1, size).any(1).repeat(size)
    is_noisy = spec.observations.pictures and hidden.mean() > 0.5
    return scores.hiding_in_whole_screens(spec, game) if is_noisy else scores.hiding(spec, hidden)


def _observations(env: Any, spec: EnvSpec) -> np.ndarray:
    seen = [spec.observations.encode([env.reset(seed=0)[0]])]
    for action in spec.actions.decode(random_actions(spec.actions, np.random.default_rng(0), _STEPS, None)):
        observation, _, terminated, truncated, _ = env.step(action)
        seen.append(spec.observations.encode([observation]))
        if terminated or truncated:
            env.reset(seed=0)
    return np.concatenate(seen)


class _Painter:
    """Stands for the emulator. Its paint changes from call to call, so that differences of frames show it too."""

    def __init__(self, ale: Any, score: scores.Score) -> None:
        self._ale, self._calls, self.paints = ale, 0, False
        screen = score.in_picture(*ale.getScreenDims())
        self._places = {"getRAM": score.in_memory} | dict.fromkeys(
            ("getScreen", "getScreenRGB", "getScreenGrayscale"), screen
        )

    def __getattr__(self, name: str) -> Any:
        def painted(buffer: np.ndarray | None = None) -> np.ndarray:
            array = getattr(self._ale, name)() if buffer is None else buffer
            self._calls += 1
            array[...] = 0
            array[self._places[name]] = self.paints * (255 - 10 * (self._calls % 11))
            return array

        return painted if name in self._places else getattr(self._ale, name)
