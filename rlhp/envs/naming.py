"""What an environment's observed numbers and actions are called."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rlhp.core.actions import Part
from rlhp.core.spaces import Numbers, Observations, name_of
from rlhp.core.spec import EnvSpec, Names
from rlhp.envs import suites
from rlhp.envs.mujoco.physics import Physics
from rlhp.envs.suites.base import Env


def entries_of(part: Numbers) -> int:
    return len(part.choices[0]) if part.choices else part.size


def _entries(part: Numbers) -> Iterator[str]:
    count = entries_of(part)
    return (name_of(part.path) + f"[{i}]" * (count > 1) for i in range(count))


def _action_entries(part: Part) -> list[str]:
    return [name_of(part.path, "action") + f"[{i}]" * (part.count > 1) for i in range(part.count)]


def _stated(env: Env, name: str) -> Sequence[Any]:
    return env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else env.metadata.get(name) or ()


def _plain(spec: EnvSpec) -> Names:
    return Names(
        list(itertools.chain.from_iterable(map(_entries, spec.observations.numbers))),
        list(itertools.chain.from_iterable(map(_action_entries, spec.actions.parts))),
    )


def names_in(spec: EnvSpec) -> Names:
    return spec.names or _plain(spec)


def names_within(spec: EnvSpec, layout: Observations) -> Names:
    """For another encoding of its observations, which may leave out their text."""
    names, kept = names_in(spec), {part.path for part in layout.numbers}
    are_kept = (part.path in kept for part in spec.observations.numbers for _ in range(entries_of(part)))
    return names._replace(observations=list(itertools.compress(names.observations, are_kept)))


def _of_joints(env: Env, observation: Any, plain: Sequence[str]) -> list[str]:
    """Where an observed number is just what one joint's place or speed is now."""
    physics = Physics.of(env)
    if not (physics and isinstance(observation, np.ndarray) and observation.shape == (len(plain),)):
        return []
    state = np.concatenate([physics.data.qpos, physics.data.qvel]).astype(observation.dtype)
    names, is_same = [*itertools.chain(*physics.joint_names())], (observation[:, None] == state) & (state != 0)
    is_same &= (is_same.sum(0) == 1) & (is_same.sum(1)[:, None] == 1) & (observation.dtype.kind == "f")
    return [names[row.argmax()] if row.any() else usual for row, usual in zip(is_same, plain, strict=True)]


def read_names(env: Env, spec: EnvSpec, observation: Any) -> Names:
    """The environment's own `observation_names` and `action_names`, or its suite's, its joints', or the spaces' keys.

    observation: of the step that it has just taken.
    """
    actions, recipe, plain = spec.actions, spec.recipe, _plain(spec)
    suite = suites.OTHER if recipe.wrappers else suites.of_env(env)  # a wrapper may have moved anything
    seen = list(map(str, _stated(env, "observation_names"))) or suite.observation_names(env)
    seen = seen or _of_joints(env, observation, plain.observations)
    done = list(map(str, _stated(env, "action_names"))) or suite.action_names(env)
    if len(seen) * recipe.frame_stack == len(plain.observations) and len(spec.observations.numbers) == 1:
        seen = [f"{name} (t−{age})" if age else name for age in reversed(range(recipe.frame_stack)) for name in seen]
    columns = [i for part in actions.parts_as_declared for i in range(part.columns.start, part.columns.stop)]
    if len(done) == len(columns):  # rlhp holds the switches first
        done = [name for _, name in sorted(zip(columns, done, strict=True))]
    return Names(*(own if len(own) == len(usual) else usual for own, usual in zip((seen, done), plain, strict=True)))
