"""A batch of environments, shared out among worker processes."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from rlhp.core.errors import RunError, UsageError
from rlhp.core.spec import EnvSpec
from rlhp.envs.batch import Past, Step
from rlhp.envs.gym_batch import GymBatch
from rlhp.runtime.helper import Helper, call_each, close_each

_TITLE = "An environment's worker"
_CLOSE_SECONDS = 2


class WorkerBatch:
    """Gives the same steps as one `GymBatch` would."""

    def __init__(
        self, spec: EnvSpec, n: int, time_limit: int | None, cameras: int, keeps_states: bool, workers: int
    ) -> None:
        self._logits = spec.n_actions
        self._shares = np.array_split(np.arange(n), min(workers, n))
        self._workers = [
            Helper("envs", _TITLE, _opened, spec, len(share), time_limit, int((share < cameras).sum()), keeps_states)
            for share in self._shares
        ]
        self.episode_seeds: list[int] = []
        self.masks: np.ndarray | None = None

    def _ask(self, method: str, arguments: Sequence[Any]) -> list[Any]:
        try:
            answers = call_each(self._workers, _apply, [(method, argument) for argument in arguments])
        except UsageError as error:  # the input was good enough to start the run, whose folder must stay
            raise RunError(str(error)) from error
        results, seeds, masks = zip(*answers, strict=True)
        self.episode_seeds = [seed for some in seeds for seed in some]
        self.masks = None
        if any(some is not None for some in masks):
            all_legal = (np.ones((len(share), self._logits), bool) for share in self._shares)
            self.masks = np.concatenate([b if a is None else a for a, b in zip(masks, all_legal, strict=True)])
        return list(results)

    def reset(self, seeds: Sequence[int]) -> np.ndarray:
        return np.concatenate(self._ask("reset", [[seeds[i] for i in share] for share in self._shares]))

    def resume(self, pasts: Sequence[Past]) -> np.ndarray:
        return np.concatenate(self._ask("resume", [[pasts[i] for i in share] for share in self._shares]))

    def step(self, actions: np.ndarray) -> Step:
        steps: list[Step] = self._ask("step", [actions[share] for share in self._shares])
        fields = zip(
            *((s.outcomes, s.observations, s.true_rewards, s.terminated, s.truncated) for s in steps), strict=True
        )
        outcomes, observations, rewards, terminated, truncated = map(np.concatenate, fields)
        successes = {
            int(share[i]): won for share, s in zip(self._shares, steps, strict=True) for i, won in s.successes.items()
        }
        screens = [screen for s in steps if s.screens is not None for screen in s.screens]
        states = [state for s in steps for state in s.states or ()]
        infos = [info for s in steps for info in s.infos]
        metrics = [totals for s in steps for totals in s.metrics]
        named = [entries for s in steps for entries in s.named]
        readings = [row for s in steps for row in s.readings]
        extras = successes, screens or None, states or None, sum(s.left_out_repeats for s in steps)
        return Step(outcomes, observations, rewards, terminated, truncated, *extras, infos, metrics, named, readings)

    def close(self) -> None:
        close_each(self._workers, _CLOSE_SECONDS)


def _opened(*options: Any) -> contextlib.AbstractContextManager[GymBatch]:
    return contextlib.closing(GymBatch(*options))


def _apply(envs: GymBatch, order: tuple[str, Any]) -> tuple[Any, list[int], np.ndarray | None]:
    method, argument = order
    return getattr(envs, method)(argument), envs.episode_seeds, envs.masks
