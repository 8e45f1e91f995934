"""Action masks, wherever environments are known to put them."""

from typing import Any

import gymnasium as gym
import numpy as np

from rlhp.core.actions import Actions

MASK_KEY = "action_mask"


class MaskReader:
    """Looks in `info`, then in the observation, and then asks `action_masks()`.

    misfit: why one was passed over, as where a wrapper has changed the actions.
    """

    def __init__(self, env: gym.Env[Any, Any], actions: Actions) -> None:
        self._actions = actions
        self.misfit: str | None = None
        self._method = env.get_wrapper_attr("action_masks") if env.has_wrapper_attr("action_masks") else None

    def read(self, observation: Any, info: dict[str, Any]) -> np.ndarray | None:
        """[logit], for the action that follows this observation; None where nothing is said."""
        if not self._actions.groups:
            return None
        given = info.get(MASK_KEY)
        if given is None:
            given = in_observation(observation, self._actions)
        if given is None and callable(self._method):
            given = self._method()
        try:
            return None if given is None else self._actions.mask(given)
        except (ValueError, TypeError) as error:
            self.misfit = str(error)
            return None


def in_observation(observation: Any, actions: Actions) -> np.ndarray | None:
    """Of a stack of observations, the newest's. An entry of that name and another size is no mask of these actions."""
    if not (actions.groups and isinstance(observation, dict) and MASK_KEY in observation):
        return None
    flags = np.ravel(observation[MASK_KEY])
    return None if len(flags) % actions.size else flags[-actions.size :]


def in_observations(batch: Any, actions: Actions) -> list[np.ndarray] | None:
    """Of a list of observations, or of what a vector environment gives."""
    if isinstance(batch, dict):
        batch = [{MASK_KEY: flags} for flags in batch.get(MASK_KEY, ())]
    found = (in_observation(observation, actions) for observation in batch) if isinstance(batch, list) else ()
    return [mask for mask in found if mask is not None] or None


def stacked(masks: list[np.ndarray | None], shape: tuple[int, ...]) -> np.ndarray:
    """Where one is missing, everything is legal. shape: of each."""
    return np.stack([np.ones(shape, bool) if mask is None else mask for mask in masks])
