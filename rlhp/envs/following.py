"""Following a user's vector environment, in whichever way it starts new episodes."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from rlhp.core.signals import by_key, named_in
from rlhp.core.spec import EnvSpec
from rlhp.envs.infos import info_of, plain_info


class VectorStep(NamedTuple):
    """Each is [env, ...], as rlhp holds them. outcomes: an episode's final observation where it ended.

    is_real: false where the environment only began a new episode, and ignored the action.
    restarted: where a new episode has just begun. info: by key, the entries that terms name.
    """

    before: np.ndarray
    actions: np.ndarray
    outcomes: np.ndarray
    terminated: np.ndarray
    ended: np.ndarray
    is_real: np.ndarray
    restarted: np.ndarray
    info: dict[str, np.ndarray]


class Follower(Protocol):
    """observations, true_rewards: what the environment's latest step gave. seen: the first, as rlhp holds them."""

    observations: Any
    seen: np.ndarray
    true_rewards: np.ndarray

    def step(self, actions: Any) -> VectorStep: ...

    def info(self, i: int) -> dict[Any, Any]:
        """Of one environment's latest step."""

    def frames(self) -> Sequence[Any]: ...

    def reseed(self, which: np.ndarray, seeds: list[int]) -> None:
        """Begins again the episodes that just began with no seed."""


class VectorFollower:
    """Of Gymnasium's."""

    def __init__(self, env: VectorEnv[Any, Any, Any], spec: EnvSpec) -> None:
        self._env, self._spec = env, spec
        # Vector environments of one class can share their metadata, and then it has the mode of the last one made.
        stated = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._mode = AutoresetMode(getattr(env.unwrapped, "autoreset_mode", stated))
        self._is_over = np.zeros(env.num_envs, bool)

    def reset(self, seed: Any, options: dict[str, Any] | None) -> tuple[Any, dict[str, Any]]:
        chosen = (options or {}).get("reset_mask", True)
        observations, info = self._env.reset(seed=seed, options=options)
        self.seen = self._spec.observations.encode_batch(observations)
        self._is_over = self._is_over & ~np.array(chosen)
        return observations, info

    def step(self, actions: Any) -> VectorStep:
        layout, encoded = self._spec.observations, self._spec.actions.encode(actions)
        self.observations, self.true_rewards, self._terminated, self._truncated, self._info = self._env.step(actions)
        before, self.seen = self.seen, layout.encode_batch(self.observations)
        outcomes, ended, is_real = self.seen, np.logical_or(self._terminated, self._truncated), ~self._is_over
        self._restarted = ended if self._mode is AutoresetMode.SAME_STEP else ~is_real
        if self._mode is AutoresetMode.NEXT_STEP:
            self._is_over = ended
        elif self._mode is AutoresetMode.SAME_STEP and ended.any():
            outcomes = outcomes.copy()
            outcomes[ended] = layout.encode([self._info["final_obs"][i] for i in np.flatnonzero(ended)])
        terminated, named = np.array(self._terminated, bool), _named(self, self._spec, len(ended))
        return VectorStep(before, encoded, outcomes, terminated, ended, is_real, self._restarted, named)

    def info(self, i: int) -> dict[Any, Any]:
        return info_of(self._info.get("final_info", self._info) if self._restarted[i] else self._info, i)

    def frames(self) -> Sequence[Any]:
        return self._env.render() or ()

    def reseed(self, which: np.ndarray, seeds: Any) -> None:
        self.observations, fresh = self._env.unwrapped.reset(seed=seeds, options={"reset_mask": which})
        self.seen = self._spec.observations.encode_batch(self.observations)
        for name, values in fresh.items():
            if isinstance(values, np.ndarray) and name in self._info:
                self._info[name][which] = values[which]

    def paid(self, rewards: np.ndarray) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """What the latest step gave, with these in place of its rewards."""
        info = {**self._info, "true_reward": self.true_rewards, "_true_reward": np.ones(len(rewards), bool)}
        return self.observations, rewards, self._terminated, self._truncated, info


class VecFollower:
    """Of Stable-Baselines3's, which starts a new episode in the step that ends one."""

    def __init__(self, env: Any, spec: EnvSpec) -> None:
        self._env, self._spec = env, spec

    def reset(self) -> Any:
        observations = self._env.reset()
        self.seen = self._spec.observations.encode_batch(observations)
        return observations

    def step(self, actions: Any) -> VectorStep:
        layout, encoded = self._spec.observations, self._spec.actions.encode(actions)
        self.observations, self.true_rewards, self._dones, self._infos = self._env.step(actions)
        before, self.seen = self.seen, layout.encode_batch(self.observations)
        outcomes, ended = self.seen, np.array(self._dones, bool)
        terminated = ended & [not info.get("TimeLimit.truncated") for info in self._infos]
        if ended.any():
            outcomes = outcomes.copy()
            outcomes[ended] = layout.encode([self._infos[i]["terminal_observation"] for i in np.flatnonzero(ended)])
        named = _named(self, self._spec, len(ended))
        return VectorStep(before, encoded, outcomes, terminated, ended, np.ones_like(ended), ended, named)

    def info(self, i: int) -> dict[Any, Any]:
        return plain_info(self._infos[i])

    def frames(self) -> Sequence[Any]:
        return list(self._env.get_images())

    def reseed(self, which: np.ndarray, seeds: list[int]) -> None:
        bare = self._env.unwrapped
        bare.reset_infos = list(bare.reset_infos)
        for i in np.flatnonzero(which).tolist():
            first, bare.reset_infos[i] = bare.env_method("reset", seed=seeds[i], indices=i)[0]
            _put(self.observations, i, first)
        self.seen = self._spec.observations.encode_batch(self.observations)

    def paid(self, rewards: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        """What the latest step gave, with these in place of its rewards."""
        infos = [{**info, "true_reward": true} for info, true in zip(self._infos, self.true_rewards, strict=True)]
        return self.observations, rewards.astype(np.float32), self._dones, infos


def _named(follower: Follower, spec: EnvSpec, n: int) -> dict[str, np.ndarray]:
    keys = spec.info_keys
    return by_key((named_in(follower.info(i), keys) for i in range(n)), keys) if keys else {}


def _put(batch: Any, i: int, observation: Any) -> None:
    if isinstance(batch, np.ndarray):
        batch[i] = observation
    else:
        for key in batch if isinstance(batch, dict) else range(len(batch)):
            _put(batch[key], i, observation[key])
