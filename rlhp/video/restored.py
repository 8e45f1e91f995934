"""Clips from MuJoCo's states, put back into an environment that only draws."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from rlhp.core.errors import ReplayError
from rlhp.core.segments import States
from rlhp.core.spec import EnvSpec
from rlhp.envs.acting import random_episode
from rlhp.envs.make import make_env
from rlhp.envs.mujoco.physics import Physics
from rlhp.envs.pictures import Camera, look_the_same


def state_decides_picture(env: gym.Env[Any, Any], spec: EnvSpec) -> bool:
    """Whether one episode's state looks the same in another. It does not where a goal is drawn from elsewhere."""
    camera, state, pictures = Camera(env), None, []
    for seed in range(2):
        next(random_episode(env, spec.actions, seed, 1))
        physics = Physics.of(env)
        assert physics is not None
        state = physics.state() if state is None else state  # before any drawing, as in training
        if state.shape != physics.state().shape:
            return False
        physics.restore(state)
        pictures.append(camera.draw())
    return look_the_same(pictures[0], pictures[1])


class RestoredStates:
    def __init__(self, spec: EnvSpec) -> None:
        self._spec = spec

    def prepare(self) -> None:
        self._scene[1].draw()

    def close(self) -> None:
        if "_scene" in vars(self):
            self._env.close()

    @cached_property
    def _scene(self) -> tuple[Physics, Camera]:
        env = self._env = make_env(self._spec, "rgb_array")
        if not (state_decides_picture(env, self._spec) and (physics := Physics.of(env))):
            env.close()
            raise ReplayError(f"{self._spec.id}'s picture depends on more than MuJoCo's state.")
        return physics, Camera(env, self._spec.recipe.clip_size)

    def frames(self, footage: States) -> Iterator[np.ndarray]:
        physics, camera = self._scene
        if footage.first.shape != physics.state().shape:
            raise ReplayError(f"{self._spec.id}'s MuJoCo model changes between episodes.")
        for step in range(len(footage.values)):
            physics.restore(footage.row(step))
            yield camera.draw()
