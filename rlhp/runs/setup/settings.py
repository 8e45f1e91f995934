"""Layers settings (defaults, preset, file, flags), and names what is wrong with them."""

import difflib
import math
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from rlhp.config.learners import LEARNERS, PPOSettings, SACSettings
from rlhp.config.model import HOLDS_A_SECRET
from rlhp.config.settings import Settings, known_settings
from rlhp.core.errors import UsageError
from rlhp.core.imports import NOTHING, Supplied
from rlhp.runs.setup import plugins
from rlhp.storage import settings_file
from rlhp.storage.settings_file import Given

if TYPE_CHECKING:
    from rlhp.core.spec import EnvSpec

_SECONDS_OF_FIRST_SEGMENTS, _LEAST_SEGMENTS = 1.5, 4
_LEAST_ROLLOUT_STEPS = 16
_ON_POLICY_ONLY = PPOSettings.fields().keys() - SACSettings.fields().keys()


def nearest(name: str, names: Iterable[str], prefix: str = "") -> str:
    """A sentence to append to an error."""
    names = list(names)
    begun = [known for known in names if len(name) > 3 and known.startswith(name.lower())]
    near = difflib.get_close_matches(name.lower(), begun or names, n=1, cutoff=0 if begun else 0.5)
    return f"Did you mean {prefix}{near[0]}?" if near else "--help_all lists what there is."


def layered(values: Mapping[str, Any], config: Path | None, code: Mapping[str, Any] | None = None) -> dict[str, Given]:
    """Flags or arguments over a settings file, with the plug-ins that they name. code: plug-ins given from Python."""
    given = settings_file.read(config.expanduser()) if config else {}
    if values.get("run_name") is not None:
        given.pop("log_dir", None)
    given |= {name: Given(value, f"--{name}") for name, value in values.items() if value is not None}
    return plugins.loaded(given, code)


def validate(given: Mapping[str, Given], under: Mapping[str, Any] | None = None) -> Settings:
    """The settings `given`, over those `under` them. It imports no plug-in, and passes over any that is not loaded."""
    values = {**(under or {}), **{name: setting.value for name, setting in given.items()}}
    loaded = plugins.among(given)
    if plugins.named_in(values) <= loaded.keys():
        known = known_settings(loaded)
        for name in (name for name in given if name not in known):
            raise UsageError(f"{given[name].origin}: there is no setting {name!r}. {nearest(name, known)}")
    try:
        return Settings.from_flat(values, loaded)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0]) if problem["loc"] else error.title
        reason = problem["msg"].replace("Input should", "it should").removeprefix("Value error, ")
        origin = given[name].origin if name in given else "The preset"
        value = "that" if reason == HOLDS_A_SECRET else repr(str(problem["input"])[:60])
        raise UsageError(f"{origin}: {name} cannot be {value}: {reason}.") from None


def with_plugins(settings: Settings, supplied: Supplied, *flags: str) -> Settings:
    """A stored run's settings, with the plug-ins that these flags name."""
    stored = {name: Given(value, "config.toml") for name, value in settings.flat().items()}
    loaded = plugins.loaded({flag: stored[flag] for flag in flags}, supplied.plugins)
    return validate(stored | loaded).for_mode(settings.mode)


def resolve(
    given: Mapping[str, Given],
    supplied: Supplied = NOTHING,
    trial: Callable[["EnvSpec"], "EnvSpec"] | None = None,
    loaded_algo: Callable[[], str | None] = lambda: None,
) -> tuple[Settings, "EnvSpec"]:
    """trial: in place of `tried_out`. loaded_algo: finds the learner of a policy to start from."""
    given = plugins.loaded(given)
    first = validate(given)  # a typing slip is reported before anything slow is imported

    from rlhp.config import presets
    from rlhp.envs import registry
    from rlhp.envs.describing import describe
    from rlhp.envs.trial import tried_out
    from rlhp.runs.setup import devices
    from rlhp.runtime.hangs import watched

    with watched(first.env.id, first.run.hang_timeout):  # this imports its module
        name = first.env.id if supplied.env else registry.full_name(first.env.id, first.env.entry_point)
    for_env = presets.for_making(name)
    given = {**given, "env_kwargs": Given(for_env.get("env_kwargs", {}) | first.env.kwargs, "--env_kwargs")}
    spec = describe(validate(given, for_env).env, supplied.env, first.run.hang_timeout)
    brings_steps = first.acting.clones or first.labels.dataset is not None  # which must keep their length
    is_free = "action_repeat" not in given and not first.run.is_published and not brings_steps
    if is_free and (repeat := presets.action_repeat(spec)) != spec.recipe.action_repeat:
        given["action_repeat"] = Given(repeat, "The preset")
        spec = describe(validate(given, for_env).env, supplied.env, first.run.hang_timeout)
    spec = (trial or tried_out)(spec)
    algo = first.learner.algo if "algo" in given else None
    if not (algo or spec.is_image) and not first.run.is_published:
        algo = _implied_algo(given, loaded_algo())
        algo = algo or ("sac" if brings_steps and presets.learner.can_replay(spec) else None)
    usual = presets.preset(spec, first, algo, asked_network(given, first), given)
    settings = validate(given, usual)
    is_fed = spec.is_image and not (first.run.is_published or given.keys() & {"n_envs", "steps_per_update"})
    if is_fed and devices.choose_gpu(settings):
        usual |= presets.for_accelerator(settings.flat())
        settings = validate(given, usual)
    # The preset's values give way where they would contradict what was given.
    if settings.labels.initial > settings.labels.n_prefs and not settings.loading.prefs_dirs:
        usual["n_prefs"] = settings.labels.initial + round(
            settings.labels.n_prefs * (1 - settings.labels.initial_share)
        )
    if (n_actors := settings.acting.n_actors or 0) > settings.acting.n_envs and "n_envs" not in given:
        steps = settings.acting.steps_per_update  # a rollout keeps its size, as far as it can
        shorter = max(steps * settings.acting.n_envs // n_actors, min(steps, _LEAST_ROLLOUT_STEPS))
        usual |= {"n_envs": n_actors, "steps_per_update": shorter}
    if cut := usual.get("train_episode_steps"):
        usual["train_episode_steps"] = math.ceil(cut / settings.labels.segment_length) * settings.labels.segment_length
    return fitted_to_instances(validate(given, usual), spec), spec


def asked_network(given: Mapping[str, Given], first: Settings) -> str | None:
    return first.reward.network.kind if "reward_network" in given else None


def _implied_algo(given: Mapping[str, Given], loaded_algo: str | None) -> str | None:
    """SAC's policy has another shape than the others', and a flag that only they have keeps it from being picked."""
    if loaded_algo in LEARNERS and LEARNERS[loaded_algo].Settings is SACSettings:
        return loaded_algo
    return "ppo" if loaded_algo or given.keys() & _ON_POLICY_ONLY else None


def fitted_to_a_person(settings: Settings, spec: "EnvSpec") -> Settings:
    """A person waits for the first segments, so in a slow environment there are fewer of those."""
    affordable = int(_SECONDS_OF_FIRST_SEGMENTS / max(spec.traits.seconds * settings.labels.segment_length, 1e-6))
    return settings.with_flat(
        min_segments_to_test=min(settings.labels.min_segments_to_test, max(affordable, _LEAST_SEGMENTS))
    )


def fitted_to_instances(settings: Settings, spec: "EnvSpec") -> Settings:
    """Where there can only be few environments, each takes more steps, so that a rollout keeps its size."""
    from rlhp.envs.make import most_instances

    acting = settings.acting
    if (n_envs := most_instances(spec, acting.n_envs)) == acting.n_envs:
        return settings
    return settings.with_flat(n_envs=n_envs, steps_per_update=acting.steps_per_update * acting.n_envs // n_envs)
