"""A batch of environments, shared out among worker processes."""

import contextlib
from collections.abc import Sequence
from multiprocessing.connection import Connection, wait
from typing import Any

import numpy as np

from rlhp.core.errors import RunError, located
from rlhp.core.spec import EnvSpec
from rlhp.envs.batch import Past, Step
from rlhp.envs.gym_batch import GymBatch
from rlhp.envs.masks import stacked
from rlhp.runtime import heartbeat, spawning

_CLOSE_SECONDS = 2


class WorkerBatch:
    """Gives the same steps as one `GymBatch` would."""

    def __init__(
        self, spec: EnvSpec, n: int, time_limit: int | None, cameras: int, keeps_states: bool, workers: int
    ) -> None:
        self._logits = spec.n_actions
        self._shares = np.array_split(np.arange(n), min(workers, n))
        self._pipes: list[Connection] = []
        self._processes = []
        self.episode_seeds: list[int] = []
        self.masks: np.ndarray | None = None
        for share in self._shares:
            own_cameras = int((share < cameras).sum())
            process, pipe = spawning.start("envs", _serve, spec, len(share), time_limit, own_cameras, keeps_states)
            self._processes.append(process)
            self._pipes.append(pipe)

    def _ask(self, method: str, arguments: Sequence[Any]) -> list[Any]:
        for pipe, argument in zip(self._pipes, arguments, strict=True):
            with contextlib.suppress(OSError):  # its last words are read below
                pipe.send((method, argument))
        answers: dict[Any, Any] = {}
        while waiting := [pipe for pipe in self._pipes if pipe not in answers]:
            for ready in wait(waiting):
                if (answer := self._receive(ready)) is not None:  # None is a sign of life
                    answers[ready] = answer
                heartbeat.beat()
        results, seeds, masks = zip(*(answers[pipe] for pipe in self._pipes), strict=True)
        self.episode_seeds = [seed for some in seeds for seed in some]
        self.masks = None
        if any(some is not None for some in masks):
            rows = (
                row
                for some, share in zip(masks, self._shares, strict=True)
                for row in ([None] * len(share) if some is None else some)
            )
            self.masks = stacked(list(rows), (self._logits,))
        return list(results)

    def _receive(self, pipe: Any) -> Any:
        try:
            answer = pipe.recv()
        except (EOFError, OSError):
            process = self._processes[self._pipes.index(pipe)]
            process.join(_CLOSE_SECONDS)
            raise RunError(f"An environment's worker {process.fate}.") from None
        if isinstance(answer, str):
            raise RunError(answer)
        return answer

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
        extras = successes, screens or None, states or None, sum(s.left_out_repeats for s in steps)
        return Step(outcomes, observations, rewards, terminated, truncated, *extras, infos)

    def close(self) -> None:
        for pipe in self._pipes:
            pipe.close()
        for process in self._processes:
            process.join(_CLOSE_SECONDS)
            process.kill()
            process.join(_CLOSE_SECONDS)


def _serve(pipe: Connection, spec: EnvSpec, n: int, time_limit: int | None, cameras: int, keeps_states: bool) -> None:
    heartbeat.send_to(lambda: pipe.send(None))
    try:
        with contextlib.closing(GymBatch(spec, n, time_limit, cameras, keeps_states)) as envs:
            while order := _next_order(pipe):
                pipe.send((getattr(envs, order[0])(order[1]), envs.episode_seeds, envs.masks))
    except Exception as error:
        with contextlib.suppress(OSError):
            pipe.send(located(error))


def _next_order(pipe: Connection) -> tuple[str, Any] | None:
    try:
        return pipe.recv()
    except (EOFError, OSError):
        return None
