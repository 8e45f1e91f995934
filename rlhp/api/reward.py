"""The learned reward, for other libraries to train on."""

from typing import Any

import gymnasium as gym
import numpy as np

from rlhp.api.run import Run
from rlhp.core.errors import UsageError
from rlhp.core.spaces import Observations, UnsupportedSpaceError


class LearnedReward(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Pays the reward that `run`'s policy trained on. The environment's own is in `info["true_reward"]`.

    A step that really ends an episode also pays for the absorbing state after it, γ r / (1 − γ) with the run's
    γ. Without that, the reward's mere sign would decide whether an agent seeks the end or shuns it.
    """

    def __init__(self, env: gym.Env[Any, Any], run: Run) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, run=run)
        super().__init__(env)
        self._spec = spec = run._stored.spec
        for kind, ours, theirs in (
            ("observations", spec.observations.space, env.observation_space),
            ("actions", spec.actions.space, env.action_space),
        ):
            if type(ours) is not type(theirs) or _size(ours) != _size(theirs):
                raise UsageError(f"The run's {kind} are {ours}, not {theirs}. Wrap run.make_env() itself.")
        self._ensemble = run._stored.ensemble
        gamma = run._stored.settings.learner.gamma
        self._after_end = 0.0 if spec.hides_ends else self._ensemble.absorbing_reward * gamma / (1 - gamma)
        self._seen: Any = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._seen = self._spec.observations.encode([observation])
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        actions = self._spec.actions.encode([action])
        observation, true_reward, terminated, truncated, info = self.env.step(action)
        before, self._seen = self._seen, self._spec.observations.encode([observation])
        reward = self._ensemble.rewards(before[None], actions[None], self._seen[None], np.array([[terminated]])).item()
        reward += self._after_end * bool(terminated)
        return observation, reward, terminated, truncated, {**info, "true_reward": true_reward}


def _size(space: gym.Space[Any]) -> int | None:
    try:
        return gym.spaces.flatdim(Observations(space).space)  # without any text
    except UnsupportedSpaceError:
        return None
