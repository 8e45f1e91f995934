"""Atari games side by side for evaluation, where one may last thirty times as long as the others.

A policy that never serves, or whose ball is caught in a loop, plays until the emulator's limit of 27,000 steps.
"""

from collections.abc import Sequence

import numpy as np

from rlhp.core.spec import EnvSpec
from rlhp.envs.atari import AtariBatch
from rlhp.envs.batch import Step


class SingleGames:
    """An `EnvBatch` whose games are each played once. One that has ended stands still until the next reset."""

    episode_seeds = None
    masks = None

    def __init__(self, spec: EnvSpec, n: int, max_n_noops: int) -> None:
        self._games = [AtariBatch(spec, 1, max_n_noops, 1, False, None) for _ in range(n)]
        self._running = np.zeros(n, bool)
        self._observations = np.zeros(0)

    def reset(self, seeds: Sequence[int]) -> np.ndarray:
        self._observations = np.concatenate([game.reset([seed]) for game, seed in zip(self._games, seeds, strict=True)])
        self._running[:] = True
        return self._observations

    def step(self, actions: np.ndarray) -> Step:
        running, n = np.flatnonzero(self._running).tolist(), len(self._games)
        for i in running:
            self._games[i].send(actions[i : i + 1])
        self._observations = seen = self._observations.copy()
        rewards, terminated, truncated = np.zeros(n, np.float32), np.zeros(n, bool), np.zeros(n, bool)
        for i in running:
            step = self._games[i].receive()
            seen[i], rewards[i] = step.outcomes[0], step.true_rewards[0]
            terminated[i], truncated[i] = step.terminated[0], step.truncated[0]
        self._running &= ~(terminated | truncated)
        return Step(seen, seen, rewards, terminated, truncated)

    def close(self) -> None:
        for game in self._games:
            game.close()
