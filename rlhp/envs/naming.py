"""What an environment's observed numbers and actions are called."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from rlhp.core.spaces import Numbers, Path
from rlhp.core.spec import EnvSpec
from rlhp.envs import makers, suites
from rlhp.envs.suites.base import Env


class Names(NamedTuple):
    """observations: one for each entry that is no pixel. A discrete entry is one, however many values it has."""

    observations: list[str]
    actions: list[str]


def name_of(path: Path, whole: str = "observation") -> str:
    return ".".join(map(str, path)) if path and isinstance(path[0], str) else whole + "".join(f"[{i}]" for i in path)


def _entries(part: Numbers) -> Iterator[str]:
    count = len(part.choices[0]) if part.choices else part.size
    return (name_of(part.path) + f"[{i}]" * (count > 1) for i in range(count))


def _stated(env: Env, name: str) -> Sequence[Any]:
    return env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else env.metadata.get(name) or ()


def names_in(spec: EnvSpec) -> Names:
    """The environment's own `observation_names` and `action_names`, or its suite's, or else the spaces' keys."""
    n_actions, recipe = spec.actions.shape[0] if spec.actions.shape else 1, spec.recipe
    plain = Names(
        list(itertools.chain.from_iterable(map(_entries, spec.observations.numbers))),
        [f"action[{i}]" for i in range(n_actions)] if n_actions > 1 else ["action"],
    )
    if spec.emulated or spec.traits.instances == "one":  # a live run may be using that one
        return plain
    with closing(makers.build(recipe, None)) as env:
        suite = suites.OTHER if recipe.wrappers else suites.of_env(env)  # a wrapper may have moved anything
        seen = list(map(str, _stated(env, "observation_names"))) or suite.observation_names(env)
        done = list(map(str, _stated(env, "action_names"))) or suite.action_names(env)
    if len(seen) * recipe.frame_stack == len(plain.observations) and len(spec.observations.numbers) == 1:
        seen = [f"{name} (t−{age})" if age else name for age in reversed(range(recipe.frame_stack)) for name in seen]
    return Names(*(own if len(own) == len(usual) else usual for own, usual in zip((seen, done), plain, strict=True)))
