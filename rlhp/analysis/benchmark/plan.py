"""From combinations to runs, controls included. A run is named by all that decides its result."""

import contextlib
import hashlib
import json
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from rlhp.analysis.benchmark.definition import Combination
from rlhp.analysis.benchmark.provenance import Fingerprints, Provenance
from rlhp.config.modes import Mode
from rlhp.config.run import EnvSettings
from rlhp.config.settings import FLAT
from rlhp.core.errors import UsageError
from rlhp.core.spec import EnvSpec, Traits
from rlhp.envs.makers import modules_of, suite_of
from rlhp.envs.trial import tried_out
from rlhp.runs.setup import checks
from rlhp.runs.setup.ignored import ignored
from rlhp.runs.setup.recorded_env import with_recorded_env
from rlhp.runs.setup.settings import resolve, validate
from rlhp.runs.wiring.plan import check_plan
from rlhp.storage.settings_file import Given

Kind = Literal["preferences", "true_reward", "random"]
_Traced = Callable[[dict[str, Any]], Fingerprints]

MODES = {"preferences": Mode.PREFERENCES, "true_reward": Mode.ORIGINAL_REWARDS}
_CONTROLS: tuple[Kind, ...] = ("random", "true_reward")
_USUAL = {"teacher": "oracle", "lockstep": True, "video": False}
_MAKING = [name for name in EnvSettings.fields() if name not in ("camera", "clip_size")]
_RANDOM_SETTINGS = (*_MAKING, "seed", "eval_episodes", "max_n_noops")
_NO_ACTORS = {"n_actors": None, "ray": None, "max_staleness": FLAT["max_staleness"].field.default}
_ALWAYS_SHOWN = ("teacher", "n_prefs")


@dataclass(frozen=True)
class Run:
    """settings: as resolved, and as JSON holds them. shown: those that tell it from the other runs.

    controls: the names of the runs that its score is measured between, by kind.
    made_from: the code, files and libraries that it is to be run with.
    """

    name: str
    kind: Kind
    settings: dict[str, Any]
    shown: dict[str, Any] = field(default_factory=dict)
    controls: dict[str, str] = field(default_factory=dict)
    published: str = ""
    made_from: Fingerprints = field(default_factory=dict)

    @property
    def env(self) -> str:
        return str(self.settings["env"])

    @property
    def seed(self) -> int:
        return int(self.settings["seed"])

    @property
    def steps(self) -> float:
        return float(self.settings.get("million_timesteps", 0) * 1e6)

    def cores(self, available: int) -> int:
        """Three processes keep about two cores busy."""
        return 1 if self.settings.get("lockstep", True) else min(2, available)

    def __str__(self) -> str:
        what = {"true_reward": ["true reward"], "random": ["random policy"]}.get(self.kind, [])
        return ", ".join([self.env, *what, *(f"{k}={text_of(v)}" for k, v in self.shown.items()), f"seed {self.seed}"])


def text_of(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def plan(combinations: Sequence[Combination], warn: Callable[[str], None]) -> list[Run]:
    """Seed by seed, so that a benchmark that is cut short has something of everything."""
    varied = _varied(combinations)
    runs: dict[str, Run] = {}
    idle: list[set[str]] = []
    traits: dict[str, Traits] = {}
    provenance = Provenance()

    def tried_once(spec: EnvSpec) -> EnvSpec:
        """An environment that fails as it steps fails its own runs, and stops no others."""
        if (key := repr(replace(spec.recipe, maker=b""))) not in traits:
            traits[key] = Traits()
            with contextlib.suppress(UsageError):
                traits[key] = tried_out(spec).traits
        return replace(spec, traits=traits[key])

    for combination in combinations:
        given = {name: Given(value, "The benchmark") for name, value in _USUAL.items()} | combination.given
        if "lockstep" not in combination.given and validate(given).acting.has_actors:
            del given["lockstep"]
        settings, spec = resolve(with_recorded_env(given), trial=tried_once)
        checks.check_actors(settings, spec)
        checks.check_settings(settings, spec)
        check_plan(settings)
        checks.check_memory(settings, spec)
        idle.append(set(ignored(combination.given, settings, spec, None)))
        values = {name: value for name, value in settings.flat().items() if name not in settings.unused}
        told = (*_ALWAYS_SHOWN, *(name for name in varied if name in combination.given))
        shown = {name: values[name] for name in told if name in values}
        baseline = settings.for_mode(MODES["true_reward"]).in_use()
        names = {"random": _RANDOM_SETTINGS, "true_reward": baseline.keys() & values}
        traced = partial(provenance.of, env_modules=modules_of(spec.recipe) | set(suite_of(spec.recipe).modules))
        for seed in combination.seeds:
            seeded = values | {"seed": seed}
            controls = [
                _control(kind, names[kind], seeded, shown, traced) for kind in _CONTROLS if combination.controls
            ]
            run = _named("preferences", seeded, shown, {c.kind: c.name for c in controls}, traced)
            for new in (*controls, replace(run, published=combination.published)):
                runs.setdefault(new.name, new)
    for text in sorted(set.intersection(*idle)):  # a setting may well concern only some of the runs
        warn(text)
    return sorted(runs.values(), key=lambda run: run.seed)


def _varied(combinations: Sequence[Combination]) -> list[str]:
    names = dict.fromkeys(name for combination in combinations for name in combination.given if name != "env")
    first = combinations[0].given

    def value(given: dict[str, Given], name: str) -> Any:
        return given[name].value if name in given else None

    return [name for name in names if any(value(c.given, name) != value(first, name) for c in combinations)]


def _control(kind: Kind, names: Collection[str], values: dict[str, Any], shown: dict[str, Any], traced: _Traced) -> Run:
    """names: the settings that reach it. Only those count, so that runs share their controls where they can."""
    if kind == "true_reward":
        values = values | _NO_ACTORS | {"lockstep": True, "scale_rewards": False}  # one process, which always scales
    shown = {name: value for name, value in shown.items() if name in names and values[name] == value}
    return _named(kind, {name: value for name, value in values.items() if name in names}, shown, {}, traced)


def _named(kind: Kind, values: dict[str, Any], shown: dict[str, Any], controls: dict[str, str], traced: _Traced) -> Run:
    values = {name: value for name, value in values.items() if value is not None}
    made_from = traced(values)
    digest = hashlib.sha256(json.dumps([kind, values, made_from], sort_keys=True).encode()).hexdigest()[:10]
    words = [
        values["env"].rpartition(":")[2],
        *([values["teacher"], values["n_prefs"]] if kind == "preferences" else [kind]),
    ]
    slug = re.sub(r"[^\w.-]+", "-", "_".join(map(str, words)), flags=re.ASCII)[:80]
    return Run(f"{slug}_seed{values['seed']}_{digest}", kind, values, shown, controls, made_from=made_from)


def _identity(run: Run) -> str:
    """The same whatever code it is run with."""
    return json.dumps([run.kind, run.settings], sort_keys=True)


def changed_since(earlier: Sequence[Run], runs: Sequence[Run]) -> list[str]:
    """Why runs with the same settings as earlier ones have other names: what has changed, or else what is new."""
    made_from = {_identity(run): run.made_from for run in earlier}
    pairs = [(made_from[_identity(run)], run.made_from) for run in runs if _identity(run) in made_from]
    changed = {name for then, now in pairs for name in then if then[name] != now.get(name)}
    return sorted(changed or {name for then, now in pairs for name in now.keys() - then.keys()})


def shard(runs: Sequence[Run], which: str) -> list[Run]:
    """`which` is I/N. Schedulers count from 0 or from 1, so shard N is shard 0."""
    found = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", which)
    if not found or int(found[1]) > int(found[2]) or int(found[2]) == 0:
        raise UsageError(f"--shard cannot be {which!r}: write I/N, such as 2/8, with I from 1 to N or from 0 to N - 1.")
    index, count = int(found[1]), int(found[2])
    mine = {run.name for run in sorted(runs, key=lambda run: (-run.steps, _identity(run)))[index % count :: count]}
    return [run for run in runs if run.name in mine]
