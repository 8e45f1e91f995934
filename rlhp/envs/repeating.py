"""Plays recorded episodes again, to learn whether the environment is the one that they were recorded on."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from rlhp.core.alike import alike, tolerance
from rlhp.core.episodes import RecordedEpisode
from rlhp.core.spec import EnvSpec
from rlhp.envs.as_recorded import jpeg_paths, options_from, through_jpeg
from rlhp.envs.make import make_env
from rlhp.envs.suites.base import Env
from rlhp.runtime import heartbeat
from rlhp.runtime.hangs import HungError, watched
from rlhp.runtime.helper import call_once

_MOST_JPEG_PASSES = 3  # Minari compresses pictures again when it joins data sets


def repeated(spec: EnvSpec, episodes: Sequence[RecordedEpisode]) -> list[RecordedEpisode] | None:
    """The episodes with the environment's own observations, free of JPEG's losses. None unless every one repeats."""
    if any(episode.seed is None for episode in episodes):
        return None
    if spec.recipe.draws:  # OpenGL is kept out of this process
        return call_once("replay", spec.recipe.hang_timeout, _repeated, spec, episodes) or None
    return _repeated(spec, episodes) or None


def _repeated(spec: EnvSpec, episodes: Sequence[RecordedEpisode]) -> list[RecordedEpisode]:
    found = []
    with watched(spec.id, spec.recipe.hang_timeout), closing(make_env(spec)) as env:
        for episode in episodes:
            try:
                observations = _observations(env, spec, episode)
            except HungError:
                raise
            except Exception:  # the options and the actions were legal where they were recorded
                return []
            if observations is None:
                return []
            found.append(replace(episode, observations=observations))
    return found


def _observations(env: Env, spec: EnvSpec, episode: RecordedEpisode) -> np.ndarray | None:
    space, encode, rows = env.observation_space, spec.observations.encode, list[np.ndarray]()
    paths, actions = jpeg_paths(space), spec.actions.decode(episode.actions)
    within = tolerance(episode.observations, spec.known)
    for t, recorded in enumerate(spec.unstacked(episode.observations)):
        outcome = env.step(actions[t - 1]) if t else env.reset(seed=episode.seed, options=options_from(episode.options))
        heartbeat.beat()
        rows.append(row := encode([seen := outcome[0]])[0].copy())
        for _ in range(_MOST_JPEG_PASSES if paths else 0):
            if np.array_equal(row, recorded):
                break
            row = encode([seen := through_jpeg(space, paths, seen)])[0]
        if not alike(row, recorded, within):
            return None
    return np.stack(rows) if paths else episode.observations
