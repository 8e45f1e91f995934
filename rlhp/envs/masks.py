"""Action masks, wherever environments are known to put them."""

from collections.abc import Mapping
from itertools import accumulate
from operator import mul
from typing import Any

import gymnasium as gym
import numpy as np

from rlhp.core.actions import Actions

MASK_KEY = "action_mask"


class MaskReader:
    """Looks in `info`, then in the observation, and then asks `action_masks()`.

    misfit: where it met one that does not fit the actions, and why, as after a wrapper that has changed them.
    """

    def __init__(self, env: gym.Env[Any, Any], actions: Actions) -> None:
        self._actions = actions
        self.misfit: str | None = None
        self._method = env.get_wrapper_attr("action_masks") if env.has_wrapper_attr("action_masks") else None

    def read(self, observation: Any, info: dict[str, Any]) -> np.ndarray | None:
        """[logit], for the action that follows this observation; None where nothing is said."""
        if not self._actions.groups:
            return None
        given, place = info.get(MASK_KEY), f'info["{MASK_KEY}"]'
        if given is None:
            given, place = in_observation(observation, self._actions), f'observation["{MASK_KEY}"]'
        if given is None and callable(self._method):
            given, place = self._method(), "action_masks()"
        try:
            return None if given is None else self._actions.mask(given)
        except (ValueError, TypeError) as error:
            self.misfit = f"in {place}, {error}"
            return None


def misfit_text(env_id: str, misfit: str) -> str:
    return (
        f"{env_id}'s action mask does not fit its actions: {misfit}. "
        "Give it a flag for each value, or take it away. A wrapper that changes the actions must change the mask too."
    )


def in_observation(observation: Any, actions: Actions) -> Any:
    """As `Actions.mask` takes it, or None. Of a stack of observations, the newest's."""
    if not (actions.groups and isinstance(observation, dict) and MASK_KEY in observation):
        return None
    given = observation[MASK_KEY]
    ends_in_a_mask = isinstance(given, np.ndarray) and actions.logits in accumulate(reversed(given.shape), mul)
    return given.reshape(-1)[-actions.logits :] if ends_in_a_mask else given


def in_observations(batch: Any, actions: Actions) -> list[Any] | None:
    """Of a list of observations, or of what a vector environment gives."""
    if isinstance(batch, dict):
        batch = [{MASK_KEY: flags} for flags in _rows(batch.get(MASK_KEY, []))]
    found = (in_observation(observation, actions) for observation in batch) if isinstance(batch, list) else ()
    return [mask for mask in found if mask is not None] or None


def _rows(batch: Any) -> list[Any]:
    """Each environment's own, of what a vector environment gives."""
    if isinstance(batch, Mapping):
        return [dict(zip(batch, row, strict=True)) for row in _rows(tuple(batch.values()))]
    return list(zip(*map(_rows, batch), strict=True) if isinstance(batch, tuple) else batch)


def stacked(masks: list[np.ndarray | None], shape: tuple[int, ...]) -> np.ndarray:
    """Where one is missing, everything is legal. shape: of each."""
    return np.stack([np.ones(shape, bool) if mask is None else mask for mask in masks])
