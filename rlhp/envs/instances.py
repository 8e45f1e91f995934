"""Whether several instances of an environment can run at once without disturbing each other."""

import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from typing import Literal

import numpy as np

from rlhp.core.alike import alike
from rlhp.core.spec import EnvSpec
from rlhp.envs.acting import random_policy
from rlhp.envs.batch import EnvBatch
from rlhp.envs.make import make_batch
from rlhp.runtime.hangs import LEAST_SECONDS_TO_IMPORT, watched

_STEPS, _LEAST_STEPS, _SECONDS = 20, 3, 0.5
_PATIENCE_SECONDS, _PATIENCE_FACTOR = 10, 4  # a second instance may wait for ever for the first
_LEAST_STARTS, _STARTS = 3, 16  # for an environment that does not repeat
_REPEATS = 12  # one that ignores its seed may have few starts, and so repeat by chance
_NEARER = 0.5


def how_many(spec: EnvSpec) -> Literal["many", "isolated", "one"]:
    """Plays an episode's start alone, and then beside another instance: in its process, and in a second one."""
    steps = int(np.clip(_SECONDS / max(spec.traits.seconds, 1e-6), _LEAST_STEPS, _STEPS))
    began, alone = time.monotonic(), _play(spec, 1, 0, steps)
    repeats = cache(lambda: all(alike(alone, _play(spec, 1, 0, steps)) for _ in range(_REPEATS)))

    def undisturbed(workers: int, seconds_alone: float) -> bool:
        patience = _PATIENCE_SECONDS + _PATIENCE_FACTOR * seconds_alone  # so it grows on a busy machine
        try:
            if alike(alone, _play(spec, 2, workers, steps, patience)[:, :1]):
                return True
            return not (repeats() or _follows_the_other(spec, workers, patience))
        except (Exception, SystemExit):
            return False

    if undisturbed(0, time.monotonic() - began):
        return "many"
    began, _ = time.monotonic(), _play(spec, 1, 1, steps)
    return "isolated" if undisturbed(2, time.monotonic() - began) else "one"


@contextmanager
def _batch(spec: EnvSpec, n: int, workers: int, patience: float) -> Iterator[EnvBatch]:
    limit = max(spec.recipe.hang_timeout, LEAST_SECONDS_TO_IMPORT if workers or spec.recipe.draws else 0)
    with watched(spec.id, limit, patience), closing(make_batch(spec, n, 0, workers=workers)) as envs:
        yield envs


def _follows_the_other(spec: EnvSpec, workers: int, patience: float) -> bool:
    """Where nothing repeats: whether an instance goes on from the other's place and not its own.

    The distances are summed over starts, since two that lie close together say nothing. Every number counts alike,
    whatever its unit.
    """
    distances, own_share = np.zeros((2, math.prod(spec.observation_shape))), 0.0
    acts = random_policy(spec, np.random.default_rng(0))
    with _batch(spec, 2, workers, patience) as envs:
        for start in range(1, _STARTS + 1):
            first = envs.reset([2 * start, 2 * start + 1])
            after = envs.step(acts(first, envs.masks)).outcomes[0].astype(float)
            distances += np.abs(np.ma.masked_invalid(after) - np.ma.masked_invalid(first)).filled(0).reshape(2, -1)
            from_own, from_theirs = distances[:, distances.any(0)]
            own_share = float((from_own / (from_own + from_theirs)).mean()) if len(from_own) else 0.0
            if start >= _LEAST_STARTS and own_share <= _NEARER * (1 - own_share):
                return False
    return 1 - own_share < _NEARER * own_share


def _play(spec: EnvSpec, n: int, workers: int, steps: int, patience: float = math.inf) -> np.ndarray:
    """[time, env, number]. Each instance's actions follow its own seed."""
    acts = [random_policy(spec, np.random.default_rng(i)) for i in range(n)]
    with _batch(spec, n, workers, patience) as envs:
        seen = [envs.reset(range(n))]
        for _ in range(steps):
            masks = [None] * n if envs.masks is None else envs.masks[:, None]
            actions = [act(row[None], mask) for act, row, mask in zip(acts, seen[-1], masks, strict=True)]
            seen.append(envs.step(np.concatenate(actions)).observations)
    return np.stack(seen).reshape(steps + 1, n, -1)
