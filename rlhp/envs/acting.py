"""What picks actions for a batch, and the simplest of those."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from rlhp.core.actions import Actions
from rlhp.core.spec import EnvSpec
from rlhp.envs.batch import EnvBatch, Step
from rlhp.envs.masks import MaskReader
from rlhp.runtime import heartbeat

# From observations [env, ...] and masks [env, logit], or None for no masks, to actions [env, ...].
Act = Callable[[np.ndarray, np.ndarray | None], np.ndarray]


class Following(ABC):
    """An `Act` that has to be told how its episodes go. `begin` and `advance` see to that."""

    @abstractmethod
    def __call__(self, observations: np.ndarray, masks: np.ndarray | None) -> np.ndarray: ...

    @abstractmethod
    def begin(self, observations: np.ndarray) -> None: ...

    @abstractmethod
    def follow(self, observations: np.ndarray, actions: np.ndarray, step: Step) -> None: ...


def begin(act: Act, envs: EnvBatch, seeds: Sequence[int]) -> np.ndarray:
    """New episodes, and their first observations."""
    observations = envs.reset(seeds)
    if isinstance(act, Following):
        act.begin(observations)
    return observations


def advance(act: Act, envs: EnvBatch, observations: np.ndarray) -> tuple[np.ndarray, Step]:
    """The actions, and the step that they make."""
    step = envs.step(actions := act(observations, envs.masks))
    if isinstance(act, Following):
        act.follow(observations, actions, step)
    return actions, step


def random_actions(actions: Actions, rng: np.random.Generator, n: int, masks: np.ndarray | None) -> np.ndarray:
    """Uniform among the legal ones."""
    if masks is None and not actions.amounts:
        return np.asarray(rng.integers(actions.groups, size=(n, *actions.shape)))
    return actions.chosen(rng.uniform(-1, 1, (n, actions.size)), masks)


def random_policy(spec: EnvSpec, rng: np.random.Generator) -> Act:
    return lambda observations, masks: random_actions(spec.actions, rng, len(observations), masks)


class RandomPlayer:
    """Picks legal actions for a single environment, in the form that it takes them."""

    def __init__(self, env: gym.Env[Any, Any], actions: Actions, seed: int) -> None:
        self._actions, self._rng = actions, np.random.default_rng(seed)
        self.masks = MaskReader(env, actions)

    def act(self, observation: Any, info: dict[str, Any]) -> Any:
        mask = self.masks.read(observation, info)
        chosen = random_actions(self._actions, self._rng, 1, None if mask is None else mask[None])
        return self._actions.decode(chosen)[0]


def random_episode(env: gym.Env[Any, Any], actions: Actions, seed: int, steps: int) -> Iterator[dict[str, Any]]:
    """Plays one for at most so many steps, and yields the `info` of each."""
    player = RandomPlayer(env, actions, seed)
    observation, info = env.reset(seed=seed)
    for _ in range(steps):
        observation, _, terminated, truncated, info = env.step(player.act(observation, info))
        heartbeat.beat()
        yield info
        if terminated or truncated:
            return
