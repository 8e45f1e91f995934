"""Finds the signal that each name of --metric stands for."""

import difflib
import math
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

from rlhp.core.errors import UsageError
from rlhp.core.signals import Signal, signal_name
from rlhp.core.spaces import Path
from rlhp.core.spec import EnvSpec
from rlhp.envs import makers
from rlhp.envs.acting import random_episode
from rlhp.envs.naming import entries_of, names_in

_MOST_STEPS = 1000  # of random play, in which an entry of `info` that comes only now and then may appear
_INFO = "info."


def with_metrics(spec: EnvSpec, names: tuple[str, ...]) -> EnvSpec:
    """A name is an entry of `info`, or else another signal. `info.KEY` needs no proof that there is such an entry."""
    if spec.emulated:
        raise UsageError(f"--metric cannot read {spec.id}, whose emulator gives only pictures and a score.")
    others, entries = _observed_and_acted(spec, names), dict[str, Signal]()
    for info in _infos_of_random_play(spec):
        for path, value in _leaves(info):
            key, signal = ".".join(map(str, path)), Signal("info", path)
            entries[key] = entries[_INFO + key] = signal
            if {key, _INFO + key} & {*names} and math.isnan(signal.read(None, None, info)):
                raise UsageError(f"--metric {key} must be one number at each step, and is {str(value)[:60]!r}.")
        if all(name in entries or name in others or name.startswith(_INFO) for name in names):
            break
    known = others | entries
    for name in names:
        if name.startswith(_INFO):
            known.setdefault(name, Signal("info", tuple(name.split(".")[1:])))
        elif name not in known:
            near = "".join(f" Did you mean {other}?" for other in difflib.get_close_matches(name.lower(), known, 1))
            raise UsageError(
                f"--metric {name} is no signal of {spec.id}, and random play never gave it in info.{near} "
                f"For an entry that is rare, write info.{name}."
            )
    return replace(spec, recipe=replace(spec.recipe, metrics={name: known[name] for name in names}))


def _observed_and_acted(spec: EnvSpec, wanted: tuple[str, ...]) -> dict[str, Signal]:
    """Each by its name, and by its place: `obs[3]`, `action[0]`."""
    names = names_in(spec)
    observed = [Signal("obs", part.path, i) for part in spec.observations.numbers for i in range(entries_of(part))]
    acted = {part: [Signal("action", part.path, i) for i in range(part.count)] for part in spec.actions.parts}
    as_declared = [signal for part in spec.actions.parts_as_declared for signal in acted[part]]
    signals = [*observed, *(signal for own in acted.values() for signal in own)]
    typed = list(map(signal_name, [*names.observations, *names.actions]))
    for name in wanted:
        if typed.count(name) > 1:
            raise UsageError(f"--metric {name} names several signals. Give its place, such as obs[0] or action[0].")
    by_name = dict(zip(typed, signals, strict=True))
    return by_name | {f"{s.source}[{i}]": s for group in (observed, as_declared) for i, s in enumerate(group)}


def _infos_of_random_play(spec: EnvSpec) -> Iterator[dict[str, Any]]:
    """Of one episode."""
    with closing(makers.build(replace(spec.recipe, action_repeat=1), None)) as env:
        yield from random_episode(env, spec.actions, 0, _MOST_STEPS)


def _leaves(info: Mapping[Any, Any], path: Path = ()) -> Iterator[tuple[Path, Any]]:
    for key, value in info.items():
        yield from _leaves(value, (*path, key)) if isinstance(value, Mapping) else [((*path, key), value)]
