"""Several environments stepped together. One that ends is reset in the same step."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import gymnasium as gym
import numpy as np

from rlhp.envs.spec import EnvSpec
from rlhp.errors import RunError
from rlhp.seeding import draw_seed


@dataclass(frozen=True)
class Step:
    """Arrays are [env, ...], and never written to again.

    outcomes: what the actions led to, so an episode's final observation where it ended.
    observations: what to act on next, so a new episode's first where it ended.
    screens: colour pictures of the outcomes, where a batch was asked to keep them.
    """

    outcomes: np.ndarray
    observations: np.ndarray
    true_rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    successes: list[bool] = field(default_factory=list)
    screens: np.ndarray | None = None

    @property
    def ended(self) -> np.ndarray:
        return self.terminated | self.truncated


class EnvBatch(Protocol):
    @property
    def episode_seeds(self) -> Sequence[int] | None:
        """The seed of each running episode, or None if episodes cannot be replayed."""

    def reset(self, seeds: Sequence[int]) -> np.ndarray: ...

    def step(self, actions: np.ndarray) -> Step: ...

    def close(self) -> None: ...


class GymBatch:
    """Gymnasium's own vector classes seed only the first episode, and a replay needs each one's seed."""

    def __init__(self, spec: EnvSpec, envs: list[gym.Env[Any, Any]]) -> None:
        self._spec = spec
        self._envs = envs
        self._rng = np.random.default_rng(0)
        self.episode_seeds: list[int] = []

    def reset(self, seeds: Sequence[int]) -> np.ndarray:
        self._rng = np.random.default_rng(seeds)
        self.episode_seeds = list(seeds)
        return self._gather([env.reset(seed=seed)[0] for env, seed in zip(self._envs, seeds, strict=True)])

    def step(self, actions: np.ndarray) -> Step:
        results = [env.step(action) for env, action in zip(self._envs, actions, strict=True)]
        seen, rewards, terminated, truncated, infos = zip(*results, strict=True)
        outcomes = observations = self._gather(seen)
        true_rewards = np.array(rewards, np.float32).reshape(-1)
        if not np.isfinite(true_rewards).all():
            raise RunError(f"{self._spec.id} gave a reward that is NaN or infinite.")
        ended = [i for i in range(len(results)) if terminated[i] or truncated[i]]
        if ended:
            observations = outcomes.copy()
            for i in ended:
                self.episode_seeds[i] = draw_seed(self._rng)
            observations[ended] = self._gather([self._envs[i].reset(seed=self.episode_seeds[i])[0] for i in ended])
        successes = [bool(infos[i]["is_success"]) for i in ended if "is_success" in infos[i]]
        return Step(
            outcomes,
            observations,
            true_rewards,
            np.array(terminated, bool),
            np.array(truncated, bool),
            successes,
        )

    def _gather(self, observations: Sequence[Any]) -> np.ndarray:
        batch = np.array(observations, self._spec.observation_dtype)
        if not self._spec.is_image and not np.isfinite(batch).all():
            raise RunError(f"{self._spec.id} gave an observation that is NaN or infinite.")
        return batch

    def close(self) -> None:
        for env in self._envs:
            env.close()
