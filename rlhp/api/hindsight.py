"""`compute_reward` under a learned reward. Hindsight experience replay calls it to pay a step for another goal."""

from collections import OrderedDict
from collections.abc import Mapping
from itertools import islice
from typing import Any

import gymnasium as gym
import numpy as np

from rlhp.api.episodes import Episodes
from rlhp.core.errors import UsageError, refusing
from rlhp.core.signals import by_key
from rlhp.envs.following import VectorStep
from rlhp.runs.stored.reward_function import Payer

METHOD, INFO_KEY = "compute_reward", "rlhp_step"
_ACHIEVED, _DESIRED = "achieved_goal", "desired_goal"
_MOST_BYTES, _BYTES_OF_AN_ENTRY = 256 << 20, 200
_CANDIDATES = 512


class Hindsight:
    """The learned reward is of a whole step, and `compute_reward` is told only the goal that a step achieved.

    So the steps are remembered by that goal. A step's `info` holds it too, which tells apart steps with one goal.
    """

    def __init__(self, payer: Payer) -> None:
        self._payer = payer
        self._steps = OrderedDict[bytes, bytes]()
        space = payer.spec.observations.space
        has_goals = isinstance(space, gym.spaces.Dict) and {_ACHIEVED, _DESIRED} <= space.spaces.keys()
        self._goal_shape = space[_ACHIEVED].shape if isinstance(space, gym.spaces.Dict) and has_goals else None

    def remember(self, step: VectorStep) -> list[dict[str, bytes]]:
        """Returns what each environment's `info` gains."""
        if self._goal_shape is None:
            return [{} for _ in step.before]
        fields = {name: getattr(step, name) for name in ("before", "actions", "outcomes", "terminated")}
        fields |= {f"info.{key}": values for key, values in step.info.items()}
        self._row = np.dtype([(name, array.dtype, array.shape[1:]) for name, array in fields.items()])
        rows = np.empty(len(step.before), self._row)
        for name, array in fields.items():
            rows[name] = array
        goals = self._flat(self._payer.spec.observations.decode(step.outcomes)[_ACHIEVED])
        for goal, row in zip(goals[step.is_real], rows[step.is_real], strict=True):
            self._steps[goal.tobytes()] = row.tobytes()
            self._steps.move_to_end(goal.tobytes())
        while len(self._steps) > _MOST_BYTES // (self._row.itemsize + _BYTES_OF_AN_ENTRY):
            self._steps.popitem(last=False)
        return [{INFO_KEY: row.tobytes()} for row in rows]

    def __call__(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> Any:
        """For one goal or a batch: the learned reward of the step that achieved it, had it desired the other."""
        if self._goal_shape is None:
            raise UsageError(
                f"{METHOD} would pay the environment's own reward. For the learned one, the observations must be a "
                f"Dict with {_ACHIEVED} and {_DESIRED}."
            )
        if self._payer.model and self._payer.model.memory.size:
            raise UsageError(f"{METHOD} cannot pay a reward that remembers. Train with no_memory, and no such term.")
        if not self._steps:
            raise UsageError(f"{METHOD} pays the learned reward of steps that were taken, and none has been yet.")
        layout = self._payer.spec.observations
        with refusing(f"{METHOD} takes goals of the shape {self._goal_shape}, or batches of them"):
            achieved, desired = np.broadcast_arrays(achieved_goal, desired_goal)
            batch = achieved.shape[: achieved.ndim - len(self._goal_shape)]
            achieved = achieved.reshape(np.prod(batch, dtype=int), *self._goal_shape)
        rows, before, after = self._steps_to(achieved, info)
        seen = (layout.encode_batch(one | {_DESIRED: desired.reshape(achieved.shape)}) for one in (before, after))
        named = {key: rows[f"info.{key}"] for key in self._payer.spec.info_keys}
        rewards = self._payer.of_encoded(next(seen), rows["actions"], next(seen), rows["terminated"], named)
        return _rounded(rewards).reshape(batch)[()]

    def _steps_to(self, goals: np.ndarray, info: Any) -> tuple[np.ndarray, dict[str, Any], dict[str, Any]]:
        """Their rows, and the observations before and after. For a goal never met, the nearest step is moved there."""
        layout, flat = self._payer.spec.observations, self._flat(goals)
        infos = [info] if isinstance(info, Mapping) else [] if info is None else list(np.ravel(info))
        told = [one.get(INFO_KEY) for one in infos] if len(infos) == len(goals) else [None] * len(goals)
        found = [
            row if isinstance(row, bytes) else self._steps.get(goal.tobytes())
            for row, goal in zip(told, flat, strict=True)
        ]
        rows = self._rows([row or bytes(self._row.itemsize) for row in found])
        if is_new := [i for i, row in enumerate(found) if row is None]:
            latest = self._rows(list(islice(reversed(self._steps.values()), _CANDIDATES)))
            known = layout.decode(latest["outcomes"])
            reached = self._flat(known[_ACHIEVED])
            rows[is_new] = latest[[np.square(reached - goal).sum(1).argmin() for goal in flat[is_new]]]
        before, after = layout.decode(rows["before"]), layout.decode(rows["outcomes"])
        if is_new:
            shifts = flat - self._flat(after[_ACHIEVED])
            for name in (name for name, part in known.items() if isinstance(part, np.ndarray) and name != _DESIRED):
                # An observation often repeats the achieved goal, and the reward may read either copy.
                copies = (self._flat(known[name])[:, :, None] == reached[:, None]).all(0)
                moves = (shifts[:, copies.argmax(1)] * copies.any(1)).reshape(after[name].shape)
                before[name], after[name] = before[name] + moves, after[name] + moves
        return rows, before, after | {_ACHIEVED: goals}

    def _rows(self, steps: list[bytes]) -> np.ndarray:
        return np.frombuffer(bytearray().join(steps), self._row)

    @staticmethod
    def _flat(goals: np.ndarray) -> np.ndarray:
        return goals.reshape(len(goals), np.prod(goals.shape[1:], dtype=int)).astype(np.float32)


class Shielded:
    """Stands for an environment below the learned reward, in all but `compute_reward`, however that is asked for."""

    def __init__(self, env: Any, hindsight: Hindsight) -> None:
        vars(self).update(_env=env, compute_reward=hindsight)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._env)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shielded, (self._env, self.compute_reward)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._env, name, value)

    def __getattr__(self, name: str) -> Any:
        found, hindsight = getattr(self._env, name), self.compute_reward

        def by_name(asked: str, *arguments: Any, **options: Any) -> Any:
            if asked != METHOD:
                return found(asked, *arguments, **options)
            if name == "get_wrapper_attr":
                return hindsight
            return (hindsight(*arguments, **options) if name == "call" else hindsight,) * self._env.num_envs

        if name in ("env", "unwrapped"):
            return self if found is self._env else Shielded(found, hindsight)
        if name == "envs":
            return [Shielded(one, hindsight) for one in found]
        return by_name if name in ("get_wrapper_attr", "get_attr", "call") else found


class Shielding:
    """For a Gymnasium wrapper, single or vector. Around an environment with no `compute_reward`, it does nothing."""

    env: Any
    _hindsight: Hindsight | None = None

    def _shield(self, payer: Payer) -> None:
        bare = self.env.unwrapped
        if isinstance(self.env, gym.Env):
            has_method = self.env.has_wrapper_attr(METHOD)
        elif isinstance(bare, gym.vector.SyncVectorEnv | gym.vector.AsyncVectorEnv):
            has_method = any(bare.call("has_wrapper_attr", METHOD))
        else:
            has_method = hasattr(bare, METHOD)
        if has_method:
            self._hindsight = self.compute_reward = Hindsight(payer)
            self._shielded = Shielded(bare, self._hindsight)

    @property
    def unwrapped(self) -> Any:
        return self._shielded if self._hindsight else self.env.unwrapped

    def _paid(
        self,
        episodes: Episodes,
        before: np.ndarray,
        action: np.ndarray,
        after: np.ndarray,
        terminated: Any,
        named: dict[str, float],
    ) -> tuple[float, dict[str, bytes]]:
        """A single environment's reward, and what its `info` gains."""
        ends, info = np.array([terminated], bool), by_key([named], named)
        rewards = episodes.pay(step := VectorStep(before, action, after, ends, ends, np.ones(1, bool), ends, info))
        if not self._hindsight:
            return rewards.item(), {}
        return _rounded(rewards).item(), self._hindsight.remember(step)[0]


def _rounded(rewards: np.ndarray) -> np.ndarray:
    """Checkers demand that `compute_reward` repeats `step` exactly, and a batch's sums round in another way."""
    return rewards.astype(np.float32).astype(float)
