"""Finds the signals that --metric and --chart name, and checks the entries of `info` that terms name."""

import difflib
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

from rlhp.core.errors import UsageError
from rlhp.core.signals import IN_SCENE, SCENE, Signal, signal_name
from rlhp.core.spaces import Path
from rlhp.core.spec import EnvSpec
from rlhp.envs import makers
from rlhp.envs.acting import random_episode
from rlhp.envs.naming import entries_of, names_in
from rlhp.runtime.hangs import watched

_MOST_STEPS = 1000  # of random play, in which an entry of `info` that comes only now and then may appear
_INFO = "info."
_MOST_OF_A_SCENE = 160


def with_metrics(spec: EnvSpec, names: tuple[str, ...]) -> EnvSpec:
    if spec.emulated:
        raise UsageError(f"--metric cannot read {spec.id}, whose emulator gives only pictures and a score.")
    return _reading(spec, metrics=_found(spec, names, "--metric"))


def with_charted(spec: EnvSpec) -> EnvSpec:
    """Charts can show any observed number or action, and the entries of `info` that --chart or --metric names."""
    names = spec.recipe.chart or ()
    if names and spec.is_image:
        raise UsageError(f"--chart needs observed numbers, and {spec.id}'s observations are pictures. Leave it out.")
    found = spec.recipe.metrics | (_found(spec, names, "--chart") if names else {})
    return _reading(spec, charted={name: signal for name, signal in found.items() if signal.source == "info"})


def _reading(spec: EnvSpec, **signals: Any) -> EnvSpec:
    """signals: fields of the recipe, each by name."""
    reads_scene = any(one.path[:1] == (SCENE,) for own in signals.values() for one in own.values())
    return replace(spec, recipe=replace(spec.recipe, reads_scene=reads_scene or spec.recipe.reads_scene, **signals))


def _found(spec: EnvSpec, names: tuple[str, ...], flag: str) -> dict[str, Signal]:
    """A name is an entry of `info`, or else another signal. `info.KEY` needs no proof that there is such an entry."""
    others = {name: Signal("info", (SCENE, name)) for name in spec.scene} | _observed_and_acted(spec, names, flag)
    entries = _entries(spec, names, f"{flag} ", [n for n in names if not (n in others or n.startswith(_INFO))])
    known = others | entries
    for name in names:
        if name.startswith(_INFO):
            known.setdefault(name, Signal.of_info(name.removeprefix(_INFO)))
        elif name not in known:
            near = "".join(f" Did you mean {other}?" for other in difflib.get_close_matches(name.lower(), known, 1))
            raise UsageError(
                f"{flag} {name} is no signal of {spec.id}, and random play never gave it in info.{near} "
                f"For an entry that is rare, write info.{name}."
            )
    return {name: known[name] for name in names}


def with_scene(spec: EnvSpec) -> EnvSpec:
    """It then records the most telling signals of its MuJoCo scene, if it has one."""
    return recording(spec, [IN_SCENE + name for name in spec.scene[:_MOST_OF_A_SCENE]])


def recording(spec: EnvSpec, keys: Collection[str]) -> EnvSpec:
    """With these entries of `info` too."""
    keys = tuple(sorted({*spec.info_keys, *keys}))
    reads_scene = spec.recipe.reads_scene or bool(spec.scene and any(key.startswith(IN_SCENE) for key in keys))
    return replace(spec, info_keys=keys, recipe=replace(spec.recipe, reads_scene=reads_scene))


def with_info_keys(spec: EnvSpec, keys: Collection[str], warn: Callable[[str], None]) -> EnvSpec:
    """It then records these entries too. One that random play never gives may be rare, so that only warns."""
    names = [_INFO + key for key in sorted({*keys} - {*spec.info_keys}) if not key.startswith(IN_SCENE)]
    if names and not spec.stands_in:
        with watched(spec.id, spec.recipe.hang_timeout):
            entries = [name for name in _entries(spec, names, "A term's info.", names) if name.startswith(_INFO)]
        for name in (name for name in names if name not in entries):
            near = "".join(f" Did you mean {other}?" for other in difflib.get_close_matches(name, entries, 1, 0.8))
            warn(f"A term names {name}, which random play never gave. It counts as 0 where it is missing.{near}")
    return recording(with_scene(spec) if any(key.startswith(IN_SCENE) for key in keys) else spec, keys)


def _entries(spec: EnvSpec, names: Collection[str], prefix: str, awaited: Collection[str]) -> dict[str, Signal]:
    """Those that random play gives until it has given the `awaited`, each as KEY and as info.KEY.

    Each of `names` must be one number. prefix: of its key, in the error.
    """
    entries: dict[str, Signal] = {}
    for info in _infos_of_random_play(spec):
        for path, value in _nodes(info):
            key, signal = ".".join(map(str, path)), Signal("info", path)
            if {key, _INFO + key} & {*names} and math.isnan(signal.read(None, None, info)):
                raise UsageError(f"{prefix}{key} must be one number at each step, and is {str(value)[:60]!r}.")
            if not isinstance(value, Mapping) and path[0] != SCENE:
                entries[key] = entries[_INFO + key] = signal
        if all(name in entries for name in awaited):
            break
    return entries


def _observed_and_acted(spec: EnvSpec, wanted: tuple[str, ...], flag: str) -> dict[str, Signal]:
    """Each by its name, and by its place: `obs[3]`, `action[0]`."""
    names = names_in(spec)
    observed = [Signal("obs", part.path, i) for part in spec.observations.numbers for i in range(entries_of(part))]
    acted = {part: [Signal("action", part.path, i) for i in range(part.count)] for part in spec.actions.parts}
    as_declared = [signal for part in spec.actions.parts_as_declared for signal in acted[part]]
    signals = [*observed, *(signal for own in acted.values() for signal in own)]
    typed = list(map(signal_name, [*names.observations, *names.actions]))
    for name in wanted:
        if typed.count(name) > 1:
            raise UsageError(f"{flag} {name} names several signals. Give its place, such as obs[0] or action[0].")
    by_name = dict(zip(typed, signals, strict=True))
    return by_name | {f"{s.source}[{i}]": s for group in (observed, as_declared) for i, s in enumerate(group)}


def _infos_of_random_play(spec: EnvSpec) -> Iterator[dict[str, Any]]:
    """Of one episode."""
    with closing(makers.build(replace(spec.recipe, action_repeat=1), None)) as env:
        yield from random_episode(env, spec.actions, 0, _MOST_STEPS)


def _nodes(info: Mapping[Any, Any], path: Path = ()) -> Iterator[tuple[Path, Any]]:
    for key, value in info.items():
        yield (*path, key), value
        yield from _nodes(value, (*path, key)) if isinstance(value, Mapping) else ()
