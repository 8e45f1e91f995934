"""The learned reward, for other libraries to train on."""

import copy
from dataclasses import replace
from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv, VectorWrapper

from rlhp.api.batches import vector_reset, vector_result
from rlhp.api.episodes import Episodes
from rlhp.api.hindsight import Shielding
from rlhp.api.run import Run
from rlhp.core.errors import UsageError
from rlhp.core.signals import named_in
from rlhp.core.spaces import Encoding, Observations, Picture, UnsupportedSpaceError
from rlhp.core.spec import EnvSpec
from rlhp.envs.following import VectorFollower
from rlhp.envs.own import check_kind, spaces_of_one
from rlhp.envs.vec_envs import is_vec_env
from rlhp.runs.stored.reward_function import Payer


class LearnedReward(Shielding, gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Pays the reward that `run`'s policy trained on. The environment's own is in `info["true_reward"]`.

    A step that really ends an episode also pays for the absorbing state after it, with the run's γ.
    Given a vector environment, of Gymnasium or of Stable-Baselines3, it gives one of the same library.
    show_memory: what the reward remembers, if anything, is added to each observation.
    """

    def __new__(cls, env: Any = None, run: Any = None, show_memory: bool = True) -> Any:
        if isinstance(env, VectorEnv):
            return _VectorLearnedReward(env, run, show_memory)
        if is_vec_env(env):
            from rlhp.api.vec_env import VecLearnedReward, inserted, places

            place = next((one for one in places(env) if _layout(run._stored.spec, one)), places(env)[-1])
            return inserted(env, place, lambda inner: VecLearnedReward(inner, _payer(run, inner), show_memory))
        return super().__new__(cls)

    def __init__(self, env: Any, run: Run, show_memory: bool = True) -> None:
        check_kind(env, "LearnedReward")
        gym.utils.RecordConstructorArgs.__init__(self, run=run, show_memory=show_memory)
        super().__init__(env)
        self._payer = _payer(run, env)
        self._shield(self._payer)
        self._episodes = Episodes(self._payer, env, show_memory)
        self._episodes.declare(self)
        self._seen: Any = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._seen = self._payer.spec.observations.encode([observation])
        self._episodes.begin(self._seen)
        return self._episodes.with_memory(observation, 0), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        spec = self._payer.spec
        actions = spec.actions.encode([action])
        observation, true_reward, terminated, truncated, info = self.env.step(action)
        before, self._seen = self._seen, spec.observations.encode([observation])
        named = named_in(info, spec.info_keys)
        reward, more = self._paid(self._episodes, before, actions, self._seen, terminated, named)
        observation = self._episodes.with_memory(observation, 0)
        return observation, reward, terminated, truncated, {**info, "true_reward": true_reward, **more}


class _VectorLearnedReward(Shielding, VectorWrapper):
    def __init__(self, env: VectorEnv[Any, Any, Any], run: Run, show_memory: bool) -> None:
        super().__init__(env)
        self._payer = _payer(run, env)
        self._shield(self._payer)
        self._episodes = Episodes(self._payer, env, show_memory)
        self._episodes.declare(self)
        self._follower = VectorFollower(env, self._payer.spec)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return vector_reset(self._episodes, self._follower, seed, options)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        rewards = self._episodes.pay(step := self._follower.step(actions))
        if self._hindsight:
            self._hindsight.remember(step)
        return vector_result(self._episodes, self._follower, step, rewards)


def _payer(run: Run, env: Any) -> Payer:
    spec, (observations, actions) = run._stored.spec, spaces_of_one(env)
    layout = _layout(spec, env)
    for kind, ours, theirs, fits in (
        ("observations", spec.observations.space, observations, layout is not None),
        ("actions", spec.actions.space, actions, _are_alike(spec.actions.space, actions)),
    ):
        if not fits:
            raise UsageError(f"The run's {kind} are {ours}, not {theirs}. Wrap run.make_env() itself.")
    payer = copy.copy(run._payer)
    payer.spec = replace(payer.spec, observations=layout or spec.observations)
    return payer


def _layout(spec: EnvSpec, env: Any) -> Observations | None:
    """How to read its observations as the run's, if they are like those. Pictures may be in another order or range."""
    space, layout = spaces_of_one(env)[0], copy.copy(spec.observations)
    if not _are_alike(layout.space, space):
        return None
    pictures = Observations(space).pictures
    if spec.stack:  # the run holds its frames first
        pictures = [replace(one, axes=(0, one.axes[3], *one.axes[1:3])) for one in pictures if len(one.axes) == 4]
    if _forms(pictures) != _forms(layout.pictures):
        return None
    layout.pictures = pictures
    return layout


def _forms(pictures: list[Picture]) -> list[Any]:
    return [(picture.path, picture.shape) for picture in pictures]


def _are_alike(ours: gym.Space[Any], theirs: gym.Space[Any]) -> bool:
    return type(ours) is type(theirs) and _size(ours) == _size(theirs)


def _size(space: gym.Space[Any]) -> int | None:
    try:
        return gym.spaces.flatdim(Observations(space, encoding=Encoding()).space)  # without any text
    except UnsupportedSpaceError:
        return None
