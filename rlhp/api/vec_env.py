"""Both wrappers, for Stable-Baselines3's `VecEnv`. This is imported only once the user has given one."""

from collections.abc import Callable
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack, VecNormalize, VecTransposeImage

from rlhp.api.batches import BatchLoop
from rlhp.api.episodes import Episodes
from rlhp.api.hindsight import METHOD, Hindsight, Shielded
from rlhp.api.loop import InTheLoop, Loop
from rlhp.core.errors import UsageError, refusing
from rlhp.envs import vec_envs
from rlhp.envs.following import VecFollower, VectorStep
from rlhp.runs.stored.reward_function import Payer


def places(env: Any) -> list[Any]:
    """The layers that a learned reward may wrap, the best first.

    It goes below `VecNormalize`, whose observations drift, and from which off-policy learners take their rewards.
    It goes below the wrappers that only rearrange observations, so that it sees those of a single environment.
    """
    found = [env]
    for layer in vec_envs.layers(env):
        if isinstance(layer, VecNormalize):
            found = [layer.venv]
        elif isinstance(layer, VecFrameStack | VecTransposeImage):
            found.insert(0, layer.venv)
    return found


def inserted(env: Any, place: Any, wrap: Callable[[Any], Any]) -> Any:
    """The outermost layer, once `place` is wrapped."""
    if place is env:
        return wrap(env)
    above, wrapped = next(layer for layer in vec_envs.layers(env) if layer.venv is place), wrap(place)
    if wrapped.observation_space != place.observation_space:
        wrapped.withdraw()
        raise UsageError(
            f"The reward adds its memory to each observation, and {type(above).__name__} was made for those without. "
            "Wrap the reward in that, and not the other way round, or give show_memory=False."
        )
    above.venv = wrapped
    return env


class VecLearnedReward(VecEnv):
    """It is no `VecEnvWrapper`, so that `unwrapped` stops here, and the wrappers above match an evaluation's."""

    def __init__(self, env: Any, payer: Payer, show_memory: bool) -> None:
        self.venv, self._follower, self._episodes = env, VecFollower(env, payer.spec), Episodes(payer, env, show_memory)
        self.num_envs, self.action_space = env.num_envs, env.action_space
        self.observation_space = self._episodes.shown.space
        self._hindsight = Hindsight(payer) if env.has_attr(METHOD) else None

    def withdraw(self) -> None:
        """It will not be used. The environment stays open."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("venv", "getattr_recursive"):
            raise AttributeError(name)
        return getattr(Shielded(self.venv, self._hindsight) if self._hindsight else self.venv, name)

    def reset(self) -> Any:
        observations = self._follower.reset()
        self._episodes.begin(self._follower.seen)
        return self._episodes.with_memory(observations)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        step, rewards = self._step(self._actions)
        observations, rewards, dones, infos = self._follower.paid(rewards)
        for info, more in zip(infos, self._hindsight.remember(step), strict=True) if self._hindsight else ():
            info.update(more)
        finals = ((i, infos[i], "terminal_observation") for i in np.flatnonzero(step.ended).tolist())
        return self._episodes.go_on(step, self._follower.seen, observations, finals), rewards, dones, infos

    def _step(self, actions: np.ndarray) -> tuple[VectorStep, np.ndarray]:
        step = self._follower.step(actions)
        return step, self._episodes.pay(step)

    def env_method(self, method_name: str, *arguments: Any, indices: Any = None, **options: Any) -> Any:
        if method_name == METHOD and self._hindsight:
            return [self._hindsight(*arguments, **options) for _ in self._get_indices(indices)]
        return self.venv.env_method(method_name, *arguments, indices=indices, **options)

    def get_attr(self, attr_name: str, indices: Any = None) -> Any:
        if attr_name == METHOD and self._hindsight:
            return [self._hindsight for _ in self._get_indices(indices)]
        return self.venv.get_attr(attr_name, indices)

    def has_attr(self, attr_name: str) -> Any:
        return self.venv.has_attr(attr_name)

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        self.venv.set_attr(attr_name, value, indices)

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> Any:
        return self.venv.env_is_wrapped(wrapper_class, indices)

    def seed(self, seed: int | None = None) -> Any:
        return self.venv.seed(seed)

    def set_options(self, options: Any = None) -> None:
        self.venv.set_options(options)

    def get_images(self) -> Any:
        return self.venv.get_images()

    def render(self, mode: str | None = None) -> Any:
        return self.venv.render(mode)

    def close(self) -> None:
        self.venv.close()


class VecPreferenceReward(InTheLoop, VecLearnedReward):
    def __init__(self, env: Any, total_steps: int, *, show_memory: bool = True, **settings: Any) -> None:
        self._loop = Loop(env, env.num_envs, total_steps, settings)
        super().__init__(env, self._loop.payer, show_memory)
        self._batch = BatchLoop(self._loop, self._follower, self._episodes)

    def withdraw(self) -> None:
        self._loop.close(lambda: None)

    def reset(self) -> Any:
        seeds = None
        if self._batch.replays:  # `seed` can only give them consecutive ones, and forgets that it was called
            bare = self.venv.unwrapped
            seeds = bare._seeds = self._batch.seeds(bare._seeds)
        with refusing("The environment's observations do not fit its space"):
            observations = super().reset()
        self._batch.begin([True] * self.num_envs, seeds)
        return observations

    def _step(self, actions: np.ndarray) -> tuple[VectorStep, np.ndarray]:
        return self._batch.step(actions)

    def close(self) -> None:
        self._loop.close(self.venv.close)
