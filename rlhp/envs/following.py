"""Following a user's vector environment, in whichever way it starts new episodes."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from rlhp.core.spec import EnvSpec


class VectorStep(NamedTuple):
    """Each is [env, ...], as rlhp holds them. outcomes: an episode's final observation where it ended.

    is_real: false where the environment only began a new episode, and ignored the action.
    """

    before: np.ndarray
    actions: np.ndarray
    outcomes: np.ndarray
    terminated: np.ndarray
    ended: np.ndarray
    is_real: np.ndarray


class VectorFollower:
    """seen: the observations that the next steps start from."""

    def __init__(self, env: VectorEnv[Any, Any, Any], spec: EnvSpec) -> None:
        self._env, self._spec = env, spec
        # Vector environments of one class can share their metadata, and then it has the mode of the last one made.
        stated = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self.mode = AutoresetMode(getattr(env.unwrapped, "autoreset_mode", stated))
        self._is_over = np.zeros(env.num_envs, bool)

    def reset(self, seed: Any, options: dict[str, Any] | None) -> tuple[Any, dict[str, Any]]:
        chosen = (options or {}).get("reset_mask", True)
        observations, info = self._env.reset(seed=seed, options=options)
        self.seen, self._is_over = self._spec.observations.encode_batch(observations), self._is_over & ~np.array(chosen)
        return observations, info

    def step(self, actions: Any) -> tuple[tuple[Any, ...], VectorStep]:
        """What the environment returns, and the same as transitions."""
        layout, encoded = self._spec.observations, self._spec.actions.encode(actions)
        observations, _, terminated, truncated, info = returned = self._env.step(actions)
        before, self.seen = self.seen, layout.encode_batch(observations)
        outcomes, ended, is_real = self.seen, np.logical_or(terminated, truncated), ~self._is_over
        if self.mode is AutoresetMode.NEXT_STEP:
            self._is_over = ended
        elif self.mode is AutoresetMode.SAME_STEP and ended.any():
            outcomes = outcomes.copy()
            outcomes[ended] = layout.encode([info["final_obs"][i] for i in np.flatnonzero(ended)])
        return returned, VectorStep(before, encoded, outcomes, np.array(terminated, bool), ended, is_real)

    def reseed(self, which: np.ndarray, seeds: Any, info: dict[str, Any]) -> Any:
        """Begins again the episodes that just began with no seed. Returns the observations, and mends `info`."""
        observations, fresh = self._env.unwrapped.reset(seed=seeds, options={"reset_mask": which})
        self.seen = self._spec.observations.encode_batch(observations)
        for name, values in fresh.items():
            if isinstance(values, np.ndarray) and name in info:
                info[name][which] = values[which]
        return observations


def with_true_rewards(info: dict[str, Any], rewards: np.ndarray) -> dict[str, Any]:
    return {**info, "true_reward": rewards, "_true_reward": np.ones(len(rewards), bool)}
