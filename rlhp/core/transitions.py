"""What an actor hands to a learner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Transitions:
    """Consecutive steps of a batch of environments. Arrays: [time, env, ...].

    actions: as the environments took them. samples: the same as the policy drew them, before scaling and clipping.
    log_probs: of the samples, under the behaviour policy: the one that acted, which may be older than the learner's.
    outcomes: what the actions led to, so an episode's final observation where it ended.
    following: [env, ...], the observations that the next steps start from.
    masks: [time, env, logit], the actions that were legal; for continuous ones it has no logits.
    task_rewards: the environment's own, only in a run that was asked to learn from them.
    places: [time, env, 2], a number for the step's episode and its place there, only in a run that has room for memory.
    info: [time, env, key], only in a run whose terms name entries of `info`: those of the spec's `info_keys`.
    is_stale: the learner has been updated since some of them were collected.
    """

    observations: np.ndarray
    actions: np.ndarray
    samples: np.ndarray
    log_probs: np.ndarray
    outcomes: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    following: np.ndarray
    masks: np.ndarray
    task_rewards: np.ndarray | None = None
    is_stale: bool = False
    places: np.ndarray | None = None
    info: np.ndarray | None = None

    @property
    def ended(self) -> np.ndarray:
        return self.terminated | self.truncated

    def by_step(self) -> dict[str, np.ndarray]:
        """The arrays that are [time, env, ...]."""
        return {name: a for name, a in vars(self).items() if isinstance(a, np.ndarray) and name != "following"}

    def columns(self, envs: slice) -> "Transitions":
        arrays: dict[str, Any] = {name: array[:, envs] for name, array in self.by_step().items()}
        return replace(self, **arrays, following=self.following[envs])


def side_by_side(parts: Sequence[Transitions]) -> Transitions:
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts], 1) for name in parts[0].by_step()
    }
    return Transitions(**arrays, following=np.concatenate([part.following for part in parts]))


def flattened(array: np.ndarray) -> np.ndarray:
    """[time, env, ...] to [time × env, ...]."""
    return array.reshape(array.shape[0] * array.shape[1], *array.shape[2:])
