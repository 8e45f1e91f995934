"""Recorded episodes as an off-policy learner's experience. Their stored rewards are left behind."""

from collections.abc import Sequence

import numpy as np

from rlhp.core.episodes import RecordedEpisode
from rlhp.core.spec import EnvSpec
from rlhp.core.transitions import Transitions


def as_transitions(episodes: Sequence[RecordedEpisode], spec: EnvSpec, n_envs: int, most: int) -> Transitions:
    """The first so many steps, repeated to fill whole rows. Each stands by itself, as a replay buffer takes them."""
    steps = np.cumsum([episode.steps for episode in episodes])
    rows = np.resize(np.arange(steps[-1]), (-(-min(steps[-1], most) // n_envs), n_envs))
    observations, outcomes, actions = (
        np.concatenate(arrays)[rows]
        for arrays in zip(*((e.observations[:-1], e.observations[1:], e.actions) for e in episodes), strict=True)
    )
    terminated = np.isin(rows, steps[[episode.terminated for episode in episodes]] - 1)
    samples, blank = spec.actions.features(actions), np.zeros((*rows.shape, 0), bool)
    numbers, repeats = steps.searchsorted(rows, "right"), np.arange(rows.size).reshape(rows.shape) // steps[-1]
    places = np.stack([-1 - numbers - repeats * len(steps), rows - np.r_[0, steps][numbers]], -1)
    taken = observations, actions, samples, blank.sum(2), outcomes
    entries = [np.concatenate([episode.entry(key) for episode in episodes])[rows] for key in spec.info_keys]
    info = np.stack(entries, -1) if entries else None
    return Transitions(*taken, terminated, ~terminated, outcomes[-1], blank, places=places, info=info)
