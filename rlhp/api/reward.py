"""The learned reward, for other libraries to train on."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper

from rlhp.api.run import Run
from rlhp.core.errors import UsageError
from rlhp.core.spaces import Observations, UnsupportedSpaceError
from rlhp.core.spec import EnvSpec
from rlhp.envs.following import VectorFollower, with_true_rewards


class LearnedReward(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Pays the reward that `run`'s policy trained on. The environment's own is in `info["true_reward"]`.

    A step that really ends an episode also pays for the absorbing state after it, with the run's γ.
    Given a vector environment, it makes a vector wrapper.
    """

    def __new__(cls, env: Any = None, run: Any = None, *others: Any, **options: Any) -> Any:
        return _VectorLearnedReward(env, run) if isinstance(env, VectorEnv) else super().__new__(cls)

    def __init__(self, env: Any, run: Run) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, run=run)
        super().__init__(env)
        _check_spaces(run._stored.spec, env.observation_space, env.action_space)
        self._payer = run._payer
        self._seen: Any = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._seen = self._payer.spec.observations.encode([observation])
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        spec = self._payer.spec
        actions = spec.actions.encode([action])
        observation, true_reward, terminated, truncated, info = self.env.step(action)
        before, self._seen = self._seen, spec.observations.encode([observation])
        reward = self._payer.of_encoded(before, actions, self._seen, np.array([terminated], bool)).item()
        return observation, reward, terminated, truncated, {**info, "true_reward": true_reward}


class _VectorLearnedReward(VectorWrapper):
    def __init__(self, env: VectorEnv[Any, Any, Any], run: Run) -> None:
        super().__init__(env)
        _check_spaces(run._stored.spec, env.single_observation_space, env.single_action_space)
        self._payer = run._payer
        self._follower = VectorFollower(env, run._stored.spec)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return self._follower.reset(seed, options)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        (observations, true_rewards, terminated, truncated, info), step = self._follower.step(actions)
        rewards = self._payer.of_encoded(step.before, step.actions, step.outcomes, step.terminated) * step.is_real
        return observations, rewards, terminated, truncated, with_true_rewards(info, true_rewards)


def _check_spaces(spec: EnvSpec, observations: gym.Space[Any], actions: gym.Space[Any]) -> None:
    for kind, ours, theirs in (
        ("observations", spec.observations.space, observations),
        ("actions", spec.actions.space, actions),
    ):
        if type(ours) is not type(theirs) or _size(ours) != _size(theirs):
            raise UsageError(f"The run's {kind} are {ours}, not {theirs}. Wrap run.make_env() itself.")


def _size(space: gym.Space[Any]) -> int | None:
    try:
        return gym.spaces.flatdim(Observations(space).space)  # without any text
    except UnsupportedSpaceError:
        return None
