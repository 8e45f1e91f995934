"""Clips from playing an episode again. Each observation is checked, so a clip shows the steps that were trained on."""

import itertools
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from rlhp.core.alike import alike, tolerance
from rlhp.core.errors import ReplayError, RunError, describe
from rlhp.core.segments import Replay, Segment
from rlhp.core.spec import EnvSpec
from rlhp.envs.as_recorded import options_from
from rlhp.envs.charts import Readings
from rlhp.envs.make import make_env
from rlhp.envs.pictures import Camera, look_the_same

_FRAMES_TO_PROVE = 3


class Replayer:
    def __init__(self, spec: EnvSpec) -> None:
        self._spec, self._proved = spec, False

    def prepare(self) -> None:
        env, camera = self._scene
        env.reset(seed=0)
        camera.draw()

    def close(self) -> None:
        if "_scene" in vars(self):
            self._scene[0].close()

    def readings(self, replay: Replay, segment: Segment | None, readings: Readings, most: int | None) -> np.ndarray:
        """[step, column], with nothing drawn."""
        steps = itertools.islice(self._steps(replay, segment), most)
        seen, entries = zip(*((seen, readings.in_info(info)) for seen, info in steps), strict=True)
        return readings.rows(np.stack(seen), replay.actions[replay.start :][: len(seen)], entries)

    def frames(self, footage: Replay, segment: Segment | None) -> Iterator[np.ndarray]:
        self._prove_pictures_repeat(footage)
        return self._replay(footage, segment)

    def _prove_pictures_repeat(self, replay: Replay) -> None:
        """Once, against randomness that shows only in the picture. These first frames also fix the clips' size."""
        if not self._proved:
            opening = Replay(replay.seed, replay.actions[:_FRAMES_TO_PROVE], 0, options=replay.options)
            once, again = (list(self._replay(opening, None)) for _ in range(2))
            if not look_the_same(np.stack(once), np.stack(again)):
                raise self._differs()
            self._proved = True

    def _replay(self, replay: Replay, segment: Segment | None) -> Iterator[np.ndarray]:
        return (self._scene[1].draw() for _ in self._steps(replay, segment))

    def _steps(self, replay: Replay, segment: Segment | None) -> Iterator[tuple[np.ndarray, dict[str, Any]]]:
        """Each one's outcome and `info`."""
        env, stack = self._scene[0], self._spec.stack
        recorded = None if segment is None else segment.observations[max(stack, 1) :]
        env.reset(seed=replay.seed, options=options_from(replay.options))
        within = None if recorded is None else tolerance(recorded, self._spec.known)
        for index, action in enumerate(self._spec.actions.decode(replay.actions), start=-replay.start):
            try:
                observation, _, terminated, _, info = env.step(action)
            except Exception as error:  # the action was legal when it was taken
                raise self._differs() from error
            is_last = index == len(replay.actions) - replay.start - 1
            if terminated and not is_last:  # a recorded episode may outlast the run's time limit
                raise self._differs()
            if index < 0:
                continue
            seen = self._spec.observations.encode([observation])[0]
            if recorded is not None:
                self._verify(seen[-1] if stack else seen, recorded[index], within)
            elif is_last and replay.end is not None:
                self._verify(seen, replay.end, tolerance(replay.end[None], self._spec.known))
            yield seen, info

    def _verify(self, seen: np.ndarray, recorded: np.ndarray, within: np.ndarray | None) -> None:
        if not alike(seen, recorded, within):
            raise self._differs()

    def _differs(self) -> ReplayError:
        return ReplayError(f"{self._spec.id} did not repeat an episode from its seed and actions.")

    @cached_property
    def _scene(self) -> tuple[gym.Env[Any, Any], Camera]:
        env = rendering_env(self._spec) if self._spec.renders or self._spec.is_image else make_env(self._spec)
        return env, Camera(env, self._spec.recipe.clip_size)


def rendering_env(spec: EnvSpec) -> gym.Env[Any, Any]:
    if not spec.renders:
        raise RunError(f"{spec.id} has no rgb_array among its render_modes.")
    try:
        return make_env(spec, "rgb_array")
    except TypeError as error:
        raise RunError(f"{spec.id} must take render_mode='rgb_array' ({describe(error)}).") from error
