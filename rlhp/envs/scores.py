"""Hiding a game's score from the networks, which could read the true reward off it."""

import base64
import functools
import math
import tomllib
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from rlhp.core.spec import EnvSpec

OPTION = "hide_score"
MEMORY = 128
CAR_RACING = "CarRacing"
_WIDTH = 160
_WITH_LIVES = "with lives"  # a record of what is visible: the score is hidden only in these games, whose lives are too
_ALWAYS_BLANKED = ("beam_rider", "breakout", "enduro", "pong", "qbert", "seaquest", "space_invaders")


@dataclass(frozen=True)
class Score:
    """Where one game has it. screen: boxes, as top, bottom, left and right. memory: addresses."""

    screen: list[list[int]]
    memory: list[int]
    height: int = 210

    def in_picture(self, height: int, width: int) -> np.ndarray:
        """[height, width]: true where a picture of the whole screen shows it."""
        shown = np.zeros((height, width), bool)
        for top, bottom, left, right in self.screen:
            rows = slice(top * height // self.height, math.ceil(bottom * height / self.height))
            shown[rows, left * width // _WIDTH : math.ceil(right * width / _WIDTH)] = True
        return shown

    @property
    def in_memory(self) -> np.ndarray:
        return np.isin(np.arange(MEMORY), self.memory)


_ON_THE_DASHBOARD = Score([[84, 96, 0, 20]], [], height=96)


@functools.cache
def table() -> dict[str, Score]:
    games = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {game: Score(**places) for game, places in games.items()}


def hiding(spec: EnvSpec, hidden: np.ndarray) -> EnvSpec:
    """hidden: true where an encoded observation holds the score."""
    layout = spec.observations.showing(~hidden) if hidden.any() else spec.observations
    return replace(spec, observations=layout, shows_score=False)


def hiding_in_whole_screens(spec: EnvSpec, game: str) -> EnvSpec:
    """For observations that are the screen or the memory, of any size, colours and number of frames."""
    layout, score = spec.observations, _ON_THE_DASHBOARD if game == CAR_RACING else table().get(game)
    if score is None or layout.packed or layout.n_numbers % MEMORY:
        return replace(spec, shows_score=True)
    if spec.stack:
        return hiding(spec, score.in_picture(*layout.shape[1:]))
    if layout.pictures:
        return hiding(spec, np.broadcast_to(score.in_picture(*layout.shape[:2])[..., None], layout.shape))
    return hiding(spec, np.tile(score.in_memory, layout.n_numbers // MEMORY))


def record(spec: EnvSpec) -> dict[str, str | None]:
    """For `run.json` and an ensemble's checkpoints, so that a run's networks get the same frames for good."""
    if (visible := spec.observations.visible) is None:
        return {"visible": None}
    return {"visible": base64.b64encode(zlib.compress(np.packbits(visible).tobytes())).decode()}


def as_recorded(spec: EnvSpec, stored: Mapping[str, Any]) -> EnvSpec:
    """With just that hidden which was hidden in the run whose `run.json` or checkpoint holds `stored`."""
    layout, was_blanked = spec.observations, spec.game in _ALWAYS_BLANKED
    if (text := stored["visible"]) not in (None, _WITH_LIVES):
        shape = layout.shape[bool(spec.stack) :]
        bits = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8)
        return hiding(spec, np.unpackbits(bits, count=math.prod(shape)).reshape(shape) == 0)
    is_as_ever = spec.recipe.kwargs.get(OPTION) or (was_blanked and spec.stack and text == _WITH_LIVES)
    if layout.visible is None or is_as_ever:
        return spec
    recipe = spec.recipe
    if spec.game and not was_blanked:
        recipe = replace(recipe, kwargs=recipe.kwargs | {OPTION: False})
    shows_score = not (was_blanked and layout.pictures)
    return replace(spec, recipe=recipe, observations=layout.showing(None), shows_score=shows_score)
