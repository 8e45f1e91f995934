"""Several environments stepped together. One that ends is reset in the same step."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np


@dataclass(frozen=True)
class Step:
    """Arrays are [env, ...], and never written to again.

    outcomes: what the actions led to, so an episode's final observation where it ended.
    observations: what to act on next, so a new episode's first where it ended.
    successes: by environment, of the episodes that ended and have such a measure.
    screens: colour pictures of the first environments' outcomes, where a batch was asked to keep them.
    states: likewise MuJoCo's states, of all environments.
    left_out_repeats: those of --action_repeat that were not made. infos: where the spec asks for them.
    metrics: of each environment's episode so far, where the recipe has any. named: each one's entries of `info`,
        where the spec has `info_keys`. readings: beside each screen, all that a chart can show.
    """

    outcomes: np.ndarray
    observations: np.ndarray
    true_rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    successes: dict[int, bool] = field(default_factory=dict)
    screens: np.ndarray | Sequence[np.ndarray] | None = None
    states: Sequence[np.ndarray] | None = None
    left_out_repeats: int = 0
    infos: Sequence[dict[str, Any]] = ()
    metrics: Sequence[dict[str, float]] = ()
    named: Sequence[dict[str, float]] = ()
    readings: Sequence[np.ndarray] = ()

    @property
    def ended(self) -> np.ndarray:
        return self.terminated | self.truncated


class EnvBatch(Protocol):
    @property
    def episode_seeds(self) -> Sequence[int] | None:
        """The seed of each running episode, or None if episodes cannot be replayed."""

    @property
    def masks(self) -> np.ndarray | None:
        """[env, logit]: the actions that are legal next, or None if no environment says."""

    def reset(self, seeds: Sequence[int]) -> np.ndarray: ...

    def step(self, actions: np.ndarray) -> Step: ...

    def close(self) -> None: ...


class Past(NamedTuple):
    """An environment's since it was reset with `seed`: the episodes that ended, and the running one's actions."""

    seed: int
    episodes: int
    actions: np.ndarray


@runtime_checkable
class Resumable(Protocol):
    def resume(self, pasts: Sequence[Past]) -> np.ndarray:
        """Plays each running episode again, and returns the observations. Unless it repeats, they are other ones."""
