"""Turns footage into the frames that a person sees: one for each step, showing its outcome."""

import itertools
import math
import zlib
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

from rlhp.envs.make import make_env
from rlhp.envs.spec import EnvSpec
from rlhp.errors import RunError
from rlhp.messages import Footage, Frames, Replay, Segment

_MAX_SIDE = 400
_MAX_EPISODE_SECONDS = 60
_DIMMED = 0.4


class Studio:
    """Owns the only rendering environment of its process: MuJoCo draws black with a second one."""

    def __init__(self, spec: EnvSpec) -> None:
        self._spec = spec
        self._env: gym.Env[Any, Any] | None = None

    def frames(self, footage: Footage | None, segment: Segment | None = None) -> Iterator[np.ndarray]:
        """A segment's frames, or without one the first minute of a whole episode.

        Steps in the absorbing state show the last frame, dimmed.
        """
        if isinstance(footage, Replay):
            frames = self._replay(footage, segment)
        elif isinstance(footage, Frames):
            frames = (np.frombuffer(zlib.decompress(f), np.uint8).reshape(footage.shape) for f in footage.deflated)
        else:  # Atari that nobody watched: all that is left is what the networks saw
            assert segment is not None
            frames = (np.dstack([frame] * 3) for frame in segment.observations[self._spec.stack :])
        if segment is None:
            frames = itertools.islice(frames, round(_MAX_EPISODE_SECONDS * self._spec.fps))
        for frame in map(_fit, frames):
            yield frame
        if segment is not None:
            yield from [(frame * _DIMMED).astype(np.uint8)] * (segment.length - segment.steps)

    def _replay(self, replay: Replay, segment: Segment | None) -> Iterator[np.ndarray]:
        env = self._rendering_env()
        env.reset(seed=replay.seed)
        for index, action in enumerate(replay.actions, start=-replay.start):
            observation = env.step(action)[0]
            if index < 0:
                continue
            if segment is not None:
                self._verify(observation, segment, index)
            frame = env.render()
            if not isinstance(frame, np.ndarray) or frame.ndim != 3:
                raise RunError(f"{self._spec.id} draws no picture with render_mode='rgb_array'.")
            yield frame[..., :3].astype(np.uint8, copy=False)

    def _verify(self, observation: np.ndarray, segment: Segment, index: int) -> None:
        stack = self._spec.stack
        seen = observation[-1] if stack else observation
        if not np.allclose(seen, segment.observations[index + max(stack, 1)], atol=1e-5):
            raise RunError(
                f"{self._spec.id} did not repeat an episode from its seed and actions, so its clips would "
                "be false. Draw all its randomness from self.np_random."
            )

    def _rendering_env(self) -> gym.Env[Any, Any]:
        if self._env is None:
            self._env = make_env(self._spec.id, self._spec.kwargs, render=True)
        return self._env


def _fit(frame: np.ndarray) -> np.ndarray:
    """Shrinks a large frame by a whole factor: encoding time follows the area."""
    factor = math.ceil(max(frame.shape[:2]) / _MAX_SIDE)
    return frame if factor == 1 else np.asarray(Image.fromarray(frame).reduce(factor))
