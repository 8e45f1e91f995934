"""Filling the slots of earlier steps, for a learner that replays them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rlhp.core.signals import info_columns
from rlhp.core.transitions import Transitions, flattened
from rlhp.policy.memory.recall import Recall, padded

_LANES, _STEPS_AT_ONCE = 128, 64


def without_memory(transitions: Transitions, slots: int) -> Transitions:
    if not slots:
        return transitions
    names = "observations", "outcomes", "following"
    return replace(transitions, **{name: getattr(transitions, name)[..., :-slots].copy() for name in names})


def latest(parts: Sequence[Transitions], steps: int) -> list[Transitions]:
    """The last rows, which hold at most so many steps."""
    kept: list[Transitions] = []
    for part in reversed(parts):
        if (rows := steps // part.terminated.shape[1]) <= 0:
            break
        arrays: dict[str, Any] = {name: array[-rows:] for name, array in part.by_step().items()}
        kept.append(replace(part, **arrays))
        steps -= part.terminated.size
    return kept[::-1]


def with_memory(parts: Sequence[Transitions], recall: Recall) -> list[Transitions]:
    """An episode's steps may lie anywhere among the parts. Where some are missing, it goes on as if they never were."""
    sizes, filled = np.cumsum([part.terminated.size for part in parts], dtype=int), []
    rows = _remembered(parts, recall) if parts and recall.memory.size else np.zeros((2, sum(sizes[-1:]), 0))
    for part, own in zip(parts, np.split(rows, sizes[:-1], 1), strict=False):
        before, after = own.reshape(2, *part.terminated.shape, recall.memory.size)
        observations, outcomes = recall.inputs(part.observations, before), recall.inputs(part.outcomes, after)
        following = np.where(part.ended[-1, :, None], padded(part.following, recall.slots.size), outcomes[-1])
        filled.append(replace(part, observations=observations, outcomes=outcomes, following=following))
    return filled


def _remembered(parts: Sequence[Transitions], recall: Recall) -> np.ndarray:
    """[2, step, size]: before and after each. Whole episodes are laid end to end in lanes, which run side by side."""
    names = "places", "observations", "actions", "outcomes", "terminated"
    places, *arrays = (np.concatenate([flattened(getattr(part, name)) for part in parts]) for name in names)
    keys = recall.signals.spec.info_keys
    named = [info_columns(part.info, keys) for part in parts]
    columns = {key: np.concatenate([own[key].ravel() for own in named]) for key in keys}
    order = np.lexsort(places.T[::-1])
    first = np.r_[True, np.diff(places[order, 0]) != 0]
    starts = np.flatnonzero(first)
    starts = starts[np.unique(starts * _LANES // len(order), return_index=True)[1]]
    ends = np.r_[starts[1:], len(order)]
    remembered, rows = np.zeros((2, len(order), recall.memory.size)), None
    for time in range(0, (ends - starts).max(), _STEPS_AT_ONCE):
        wanted = starts + np.arange(time, time + _STEPS_AT_ONCE)[:, None]
        is_real, at = wanted < ends, np.minimum(wanted, ends - 1)
        observations, actions, outcomes, terminated = (array[order[at]] for array in arrays)
        info = {key: values[order[at]] for key, values in columns.items()}
        steps = recall.signals.steps(observations, actions, outcomes, terminated, info, first[at])
        both = np.stack(recall.memory.along(steps, rows))
        remembered[:, order[at[is_real]]], rows = both[:, is_real], both[1, -1]
    return remembered
