"""Paying the episodes that pass through a wrapper, and showing its learner what the reward remembers of them."""

from collections.abc import Iterable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space

from rlhp.envs.following import VectorStep
from rlhp.envs.own import spaces_of_one
from rlhp.policy.memory.running import RunningRecall
from rlhp.policy.memory.shown import Shown
from rlhp.runs.stored.reward_function import Payer


class Episodes:
    """One for each of `env`'s environments. `seen` are observations as rlhp holds them, [env, ...]."""

    def __init__(self, payer: Payer, env: Any, show_memory: bool) -> None:
        self.payer, self._recall = payer, RunningRecall(payer.spec)
        self.shown = Shown(spaces_of_one(env)[0], payer.slots.size * bool(show_memory))
        self._has_begun = False

    def declare(self, wrapper: Any) -> None:
        """Gives it the space of what it shows."""
        if self.shown.size and isinstance(wrapper, gym.vector.VectorEnv):
            wrapper.single_observation_space = self.shown.space
            wrapper.observation_space = batch_space(self.shown.space, wrapper.num_envs)
        elif self.shown.size:
            wrapper.observation_space = self.shown.space

    def begin(self, seen: np.ndarray, which: np.ndarray | None = None) -> None:
        """New episodes, by default in all."""
        if which is not None and self._has_begun:
            self._recall.restart(which, seen)
        else:
            self._has_begun = True
            self._recall.begin(seen)
            self._recall.show(self.payer.slots, seen)

    def pay(self, step: VectorStep) -> np.ndarray:
        payer, recall, memory = self.payer, self._recall, None
        taken = step.before, step.actions, step.outcomes, step.terminated, step.info
        if payer.slots.size:
            recall.show(payer.slots, step.before)
            memory = recall.rows_of(payer.model.memory) if payer.model else None
            recall.add(*taken)
        return np.asarray(payer.of_encoded(*taken, memory) * step.is_real)

    def with_memory(self, observations: Any, env: int | slice = slice(None)) -> Any:
        """The environment's own observations: a batch of them, or that of one `env`."""
        return self.shown.joined(observations, self._recall.in_slots()[env]) if self.shown.size else observations

    def go_on(
        self, step: VectorStep, seen: np.ndarray, observations: Any, finals: Iterable[tuple[int, Any, Any]]
    ) -> Any:
        """After a vector environment's step has been paid: the observations to give its learner.

        finals: where the step gave the last observation of an episode that is over: its environment, holder and key.
        """
        if not self.payer.slots.size:
            return observations
        for i, holder, key in finals:
            holder[key] = self.with_memory(holder[key], i)
        self.begin(seen, step.restarted)
        return self.with_memory(observations)
