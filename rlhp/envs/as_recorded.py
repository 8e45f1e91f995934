"""The wrappers behind --reset_options and --jpeg, which make live episodes like those of a data set."""

import io
import json
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

from rlhp.core.seeding import generator
from rlhp.core.spaces import Path, at, nested

_LEAST_JPEG_SIDE = 32


def options_from(text: str | None) -> dict[str, Any] | None:
    """For `reset`, from JSON. Lists of numbers become arrays, as Minari gives them."""

    def restored(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: restored(inner) for name, inner in value.items()}
        is_array = isinstance(value, list) and all(isinstance(x, int | float) for x in np.array(value, object).flat)
        return np.array(value) if is_array else value

    return None if text is None else restored(json.loads(text))


class ResetOptions(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """choices: in JSON, an object, or a list of them from which each episode's seed picks one.

    A `reset` that is given options keeps its own.
    """

    def __init__(self, env: gym.Env[Any, Any], choices: str) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, choices=choices)
        super().__init__(env)
        parsed = json.loads(choices)
        self._choices = [json.dumps(each) for each in (parsed if isinstance(parsed, list) else [parsed])]
        self._rng = generator(0, "reset options")

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._rng = generator(seed, "reset options")
        if options is None:
            options = options_from(self._choices[self._rng.integers(len(self._choices))])
        return self.env.reset(seed=seed, options=options or None)


def is_jpeg_picture(space: gym.Space[Any]) -> bool:
    """Whether Minari stores it as JPEG, which it does unless it is told not to."""
    if not (isinstance(space, gym.spaces.Box) and space.dtype == np.uint8 and len(space.shape) >= 2):
        return False
    is_full_range = bool((space.low == 0).all() and (space.high == 255).all())
    return is_full_range and space.shape[2:] in ((), (3,)) and min(space.shape[:2]) >= _LEAST_JPEG_SIDE


def jpeg_paths(space: gym.Space[Any]) -> list[Path]:
    paths: list[Path] = []
    nested(space, lambda path, leaf: paths.append(path) if is_jpeg_picture(leaf) else None)
    return paths


def through_jpeg(space: gym.Space[Any], paths: list[Path], observation: Any, is_batch: bool = False) -> Any:
    """With the pictures at `paths` as Minari would store them and read them back."""

    def leaf(path: Path, _: gym.Space[Any]) -> Any:
        value = at(observation, path)
        if path not in paths:
            return value
        return np.stack([_compressed(picture) for picture in value]) if is_batch else _compressed(value)

    return nested(space, leaf)


def _compressed(picture: np.ndarray) -> np.ndarray:
    Image.fromarray(np.asarray(picture, np.uint8)).save(file := io.BytesIO(), format="JPEG")
    return np.array(Image.open(file))


class ThroughJpeg(gym.ObservationWrapper[Any, Any, Any], gym.utils.RecordConstructorArgs):
    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._paths = jpeg_paths(env.observation_space)

    def observation(self, observation: Any) -> Any:
        return through_jpeg(self.observation_space, self._paths, observation)
