"""Finds wrappers that keep running statistics of their own.

Each instance of one learns its own scale, and none is saved. So one state looks different in each environment of a
batch, in labelled segments, and in the fresh environments that evaluate the policy.
"""

import copy
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import gymnasium as gym
import numpy as np

from rlhp.core.alike import alike
from rlhp.core.errors import UsageError
from rlhp.core.spaces import Observations, UnsupportedSpaceError
from rlhp.core.spec import EnvSpec
from rlhp.envs import makers
from rlhp.envs.acting import random_episode
from rlhp.envs.suites.base import Env, layers_of
from rlhp.runtime.hangs import watched

_HISTORIES = range(1, 7), range(7, 13)  # the seeds of their episodes
_HISTORY_STEPS, _STEPS = 4, 24
_PLAIN = (gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker, gym.wrappers.TimeLimit)
_GYMNASIUMS: dict[str, Any] = {
    "observations": gym.wrappers.NormalizeObservation,
    "rewards": gym.wrappers.NormalizeReward,
}


def refuse_running_statistics(spec: EnvSpec) -> None:
    if spec.known or set(spec.layers) <= {kind.__name__ for kind in _PLAIN}:
        return
    with watched(spec.id, spec.recipe.hang_timeout):
        found = _by_class(spec) or _by_behaviour(spec)
    if found:
        wrapper, what = found
        raise UsageError(
            f"{spec.id} is wrapped in {wrapper}, which rescales its {what} by running statistics. Each copy of the "
            "environment would have its own, and none would be saved, so the run could not be trained or evaluated "
            f"rightly. Leave that wrapper out: rlhp scales {what} itself."
        )


@contextmanager
def _layers(spec: EnvSpec) -> Iterator[list[Env]]:
    """Of a new instance, from the inside out."""
    with closing(makers.build(spec.recipe, None)) as env:
        yield layers_of(env)[::-1]


def _by_class(spec: EnvSpec) -> tuple[str, str] | None:
    """Gymnasium's are harmless once they are frozen."""
    with _layers(spec) as layers:
        for layer in layers:
            for what, kind in _GYMNASIUMS.items():
                if isinstance(layer, kind) and layer.update_running_mean:
                    return type(layer).__name__, what
    return None


def _by_behaviour(spec: EnvSpec) -> tuple[str, str] | None:
    """Such a wrapper makes something else of one episode after other earlier episodes, and the same after the same.

    A clock or a schedule does not mind which episodes came before, and unseeded noise never repeats.
    """
    one, other = (_taped(spec, history) for history in _HISTORIES)
    for place, tape in enumerate(one[1:], 1):
        for what in _GYMNASIUMS:
            is_source = one[place - 1].matches(other[place - 1], what) and not tape.matches(other[place], what)
            if is_source and tape.matches(_taped(spec, _HISTORIES[0])[place], what):
                return tape.name, what
    return None


def _taped(spec: EnvSpec, history: range) -> list["_Tape"]:
    """What each layer gives in one episode, after the starts of others."""
    with _layers(spec) as layers:
        for seed in history:
            list(random_episode(layers[-1], spec.actions, seed, _HISTORY_STEPS))
        tapes = [_Tape(layer) for layer in layers]
        list(random_episode(layers[-1], spec.actions, 0, _STEPS))
    return tapes


class _Tape:
    """Keeps the observations and rewards that one layer's steps return."""

    def __init__(self, layer: Env) -> None:
        self.name, self._space, step = type(layer).__name__, layer.observation_space, layer.step
        self._steps: list[tuple[Any, Any]] = []

        def kept(action: Any) -> Any:
            outcome = step(action)
            self._steps.append(copy.deepcopy(outcome[:2]))
            return outcome

        layer.step = kept  # type: ignore[method-assign]

    def matches(self, other: "_Tape", what: str) -> bool:
        try:
            ours, theirs = self._numbers(what), other._numbers(what)
        except (UnsupportedSpaceError, ValueError, TypeError, LookupError, FloatingPointError):
            return False
        return ours.shape == theirs.shape and alike(ours, theirs)

    def _numbers(self, what: str) -> np.ndarray:
        """Of the later half, by which a filter has forgotten the episode before."""
        observations, rewards = zip(*self._steps[len(self._steps) // 2 :], strict=True)
        return np.array(rewards, float) if what == "rewards" else Observations(self._space).encode(observations)
