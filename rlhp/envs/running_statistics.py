"""Finds wrappers that keep running statistics of their own.

Each instance of one learns its own scale, and none is saved. So one state looks different in each environment of a
batch, in labelled segments, and in the fresh environments that evaluate the policy.
"""

import copy
from collections.abc import Callable
from contextlib import closing
from typing import Any

import gymnasium as gym
import numpy as np

from rlhp.core.errors import UsageError
from rlhp.core.spaces import Observations, UnsupportedSpaceError
from rlhp.core.spec import EnvSpec
from rlhp.envs import makers
from rlhp.envs.acting import random_actions
from rlhp.envs.masks import MaskReader
from rlhp.envs.suites.base import Env
from rlhp.runtime.hangs import watched

_STEPS, _PLAYS = 8, 8
_SETTLED = 0.25  # of the first change between plays
_LEAST_SETTLING = 0.5  # the share of changed numbers, of which noise settles hardly any
_PLAIN = (gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker, gym.wrappers.TimeLimit)
_GYMNASIUMS = {"observations": gym.wrappers.NormalizeObservation, "rewards": gym.wrappers.NormalizeReward}


def refuse_running_statistics(spec: EnvSpec) -> None:
    if spec.known:
        return
    with watched(spec.id, spec.recipe.hang_timeout), closing(makers.build(spec.recipe, None)) as env:
        layers = _layers(env)
        found = _by_class(layers) or _by_behaviour(layers, spec)
    if found:
        wrapper, what = found
        raise UsageError(
            f"{spec.id} is wrapped in {type(wrapper).__name__}, which rescales its {what} by running statistics. "
            "Each copy of the environment would have its own, and none would be saved, so the run could not be "
            f"trained or evaluated rightly. Leave that wrapper out: rlhp scales {what} itself."
        )


def _layers(env: Env) -> list[Env]:
    """From the inside out."""
    return [*_layers(env.env), env] if isinstance(env, gym.Wrapper) else [env]


def _by_class(layers: list[Env]) -> tuple[Env, str] | None:
    """Gymnasium's are harmless once they are frozen."""
    kinds = _GYMNASIUMS.items()
    found = ((one, what) for one in layers for what, kind in kinds if isinstance(one, kind) and one.update_running_mean)  # type: ignore[attr-defined]
    return next(found, None)


def _by_behaviour(layers: list[Env], spec: EnvSpec) -> tuple[Env, str] | None:
    """Plays one episode's start again and again. Such a wrapper gets the same each time, and what it gives settles."""
    if all(isinstance(layer, _PLAIN) for layer in layers[1:]):
        return None
    env, tapes = layers[-1], [_Tape(layer) for layer in layers]
    masks = MaskReader(env, spec.actions)
    for _ in range(_PLAYS):
        rng, (observation, info) = np.random.default_rng(0), env.reset(seed=0)
        for tape in tapes:
            tape.plays.append([])
        for _ in range(_STEPS):
            mask = masks.read(observation, info)
            action = random_actions(spec.actions, rng, 1, None if mask is None else mask[None])
            observation, _, terminated, truncated, info = env.step(spec.actions.decode(action)[0])
            if terminated or truncated:
                break
    for layer, inner, outer in zip(layers[1:], tapes, tapes[1:], strict=False):
        for what in _GYMNASIUMS:
            given, made = inner.numbers(what), outer.numbers(what)
            if given is not None and made is not None and (given == given[0]).all() and _settles(made):
                return layer, what
    return None


def _settles(plays: np.ndarray) -> bool:
    """plays: [play, number]. A clock or a counter changes as much each time, and noise about as much."""
    changes = np.abs(np.diff(plays, axis=0))
    has_changed = changes[0] > 1e-6 * np.abs(plays[0])
    is_settling = changes[-2:].max(0) < _SETTLED * changes[0]
    return bool(has_changed.sum() > 1 and is_settling[has_changed].mean() > _LEAST_SETTLING)


class _Tape:
    """Keeps what one layer's steps return."""

    def __init__(self, layer: Env) -> None:
        self._space = layer.observation_space
        self.plays: list[list[tuple[Any, Any]]] = []
        step: Callable[[Any], Any] = layer.step

        def kept(action: Any) -> Any:
            outcome = step(action)
            if self.plays:
                self.plays[-1].append(copy.deepcopy(outcome[:2]))
            return outcome

        layer.step = kept  # type: ignore[method-assign]

    def numbers(self, what: str) -> np.ndarray | None:
        """[play, number], or None if the plays cannot be compared."""
        try:
            if what == "rewards":
                plays = [np.array([reward for _, reward in play]) for play in self.plays]
            else:
                layout = Observations(self._space)
                plays = [layout.encode([observation for observation, _ in play]) for play in self.plays]
            return np.stack(plays).reshape(len(plays), -1).astype(float).clip(-1e300, 1e300)
        except (UnsupportedSpaceError, ValueError, TypeError, LookupError, FloatingPointError):
            return None
