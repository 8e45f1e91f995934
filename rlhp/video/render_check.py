"""Tries an environment's pictures before a person is shown any, in a helper process."""

import contextlib
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np

from rlhp.core.alike import alike
from rlhp.core.errors import RunError, UsageError
from rlhp.core.spec import EnvSpec
from rlhp.envs.acting import RandomPlayer
from rlhp.envs.pictures import Camera, look_the_same
from rlhp.runtime import heartbeat
from rlhp.runtime.hangs import watched
from rlhp.runtime.helper import call_once
from rlhp.runtime.stopwatch import Stopwatch, has_spent, typical
from rlhp.video import mp4
from rlhp.video.defects import Defect, DefectDetector
from rlhp.video.replay import rendering_env
from rlhp.video.restored import state_decides_picture

_STEPS, _SECONDS = 60, 0.2
_EPISODES, _PATIENT_STEPS, _PATIENT_SECONDS = 5, 100, 2  # before pictures are called blank or frozen


@dataclass(frozen=True)
class RenderCheck:
    """shape: of a frame. oddities: `Camera`'s. seconds: to draw one.

    repeats: an episode does, from its seed and actions, in its picture too. restores: MuJoCo's state gives the picture.
    """

    shape: tuple[int, ...]
    oddities: tuple[str, ...]
    seconds: float
    defect: Defect | None
    repeats: bool
    restores: bool


def check_rendering(spec: EnvSpec, tries_states: bool) -> RenderCheck:
    """tries_states: even if it repeats. Raises `RunError` if it draws nothing."""
    return call_once("render check", spec.recipe.hang_timeout, _watched_check, spec, tries_states)


def _watched_check(spec: EnvSpec, tries_states: bool) -> RenderCheck:
    try:
        with watched(spec.id, spec.recipe.hang_timeout), contextlib.closing(rendering_env(spec)) as env:
            return _check(env, spec, tries_states)
    except UsageError as error:  # it could be made for training
        raise RunError(str(error)) from error


@dataclass
class _Opening:
    """The start of an episode."""

    outcomes: list[np.ndarray] = field(default_factory=list)
    frames: list[np.ndarray] = field(default_factory=list)

    @property
    def defect(self) -> Defect | None:
        detector = DefectDetector()
        for frame in self.frames:
            detector.see(frame)
        return "blank" if detector.blank else "frozen" if detector.frozen(np.stack(self.outcomes)) else None


def _check(env: gym.Env[Any, Any], spec: EnvSpec, tries_states: bool) -> RenderCheck:
    camera, drawing = Camera(env, spec.recipe.clip_size), Stopwatch(all_threads=True)

    def play(seed: int, steps: int, seconds: float, draws_all: bool = True) -> _Opening:
        player, opening = RandomPlayer(env, spec.actions, seed), _Opening()
        observation, info = env.reset(seed=seed)
        stepping = Stopwatch(all_threads=True)
        for step in range(1, steps + 1):
            action = player.act(observation, info)
            # The first frame sets OpenGL up.
            with stepping.lap() if step > 1 else contextlib.nullcontext():
                observation, _, terminated, truncated, info = env.step(action)
                opening.outcomes.append(spec.observations.encode([observation]))
                if draws_all or step == 1:
                    with drawing.lap():
                        opening.frames.append(camera.draw())
            heartbeat.beat()
            if terminated or truncated or has_spent(seconds, stepping.laps):
                break
        return opening

    first = play(0, _STEPS, _SECONDS)
    mp4.encode(first.frames[:1], spec.fps)
    defect = first.defect
    for seed in range(1, _EPISODES):
        if defect and (other := play(seed, _PATIENT_STEPS, _PATIENT_SECONDS)).defect != defect:
            defect = None if other.defect is None else "frozen"
    play(_EPISODES, _STEPS, _SECONDS / 3, draws_all=False)  # an episode may depend on those before it
    # Hardly drawn this time, as in training: drawing may use up the environment's random numbers.
    again = play(0, len(first.outcomes), np.inf, draws_all=False)
    repeats = len(again.outcomes) == len(first.outcomes) and alike(np.stack(first.outcomes), np.stack(again.outcomes))
    repeats = repeats and look_the_same(again.frames[0], first.frames[0])
    restores = spec.has_physics and (tries_states or not repeats) and state_decides_picture(env, spec)
    seconds = typical(drawing.laps).seconds
    return RenderCheck(first.frames[0].shape, tuple(camera.oddities), seconds, defect, bool(repeats), restores)
