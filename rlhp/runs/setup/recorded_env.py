"""The settings that make the environment which a data set was recorded on."""

import contextlib
import inspect
import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import WrapperSpec

from rlhp.config.run import EnvSettings
from rlhp.core import imports
from rlhp.core.errors import UsageError
from rlhp.envs import atari, registry, suites
from rlhp.envs.describing import layers_in
from rlhp.envs.suites.base import Registration
from rlhp.exchange.datasets import MinariSource
from rlhp.runs.setup.settings import validate
from rlhp.storage.recorded import Kind
from rlhp.storage.settings_file import Given

KINDS: tuple[Kind, ...] = ("dataset", "demonstrations")
_MOST_OPTIONS, _MOST_OPTION_BYTES = 200, 100_000  # they stand in config.toml
# These change nothing that an agent meets. A time limit is recorded apart from the wrappers.
_BYSTANDERS = (
    *("OrderEnforcing", "PassiveEnvChecker", "TimeLimit", "RecordEpisodeStatistics", "Monitor", "DataCollector"),
    *("RecordVideo", "RenderCollection", "HumanRendering"),
)
_ATARI_OWN = ("AtariPreprocessing", "FrameStackObservation")  # every game gets the like of these
_WITH_STATISTICS = ("NormalizeObservation",)


def with_recorded_env(given: Mapping[str, Given]) -> Mapping[str, Given]:
    """Under the user's own settings. Another ENV than the recorded one takes only the options of its resets."""
    settings = validate(given)
    values, env = settings.flat(), settings.env
    if not (kind := next((kind for kind in KINDS if values[kind]), None)):
        return given
    source, brought = MinariSource(values[kind], f"--{kind}"), dict[str, Any]()
    made = source.environment
    if made is None and "env" not in given:
        raise UsageError(f"{source.name} does not say which environment it was recorded on. Give ENV.")

    def merged() -> dict[str, Given]:
        return {**given, **{name: Given(value, source.name) for name, value in brought.items()}}

    if made and ("env" not in given or env.id == made.entry_point):
        brought = {"env": made.id, "entry_point": _entry_point(source, made)}
    if made and (found := _registration(validate(merged()).env)) and found.id == made.id:
        kwargs = {name: value for name, value in made.kwargs.items() if name != "render_mode"}
        if made.max_episode_steps != found.max_episode_steps:
            kwargs["max_episode_steps"] = made.max_episode_steps or -1
        brought["env_kwargs"] = kwargs | env.kwargs
        if env.wrappers is None and wrappers_of(source):
            there = Counter(layers_in(validate(merged()).env, settings.run.hang_timeout))
            brought["wrapper"] = [_as_flag(source, wrapper) for wrapper in missing_wrappers(source, there)]
    if env.reset_options is None:
        brought["reset_options"] = _reset_options(source)
    return merged()


def _registration(env: EnvSettings) -> Registration | None:
    found = None if env.id.startswith(imports.FROM_PYTHON) else registry.find(env.id, env.entry_point)
    return found if isinstance(found, Registration) else None


def _entry_point(source: MinariSource, made: Registration) -> str | None:
    """None where the id is enough. Of what a data set names, only an environment's class or maker is ever called."""
    name = str(made.entry_point)
    module = name.partition(":")[0]
    is_built_in = module.startswith(("rlhp.", "ale_py", "shimmy")) or suites.of_module(module) is not suites.OTHER
    is_registered_here = (is_built_in or module == "__main__") and made.id in gym.registry
    if ":" not in made.id and (is_registered_here or suites.of_id(made.id) is not suites.OTHER):
        return None
    cause = f"{source.name} was recorded on {made.id}, which {name} makes"
    mend = "Give ENV, as module:EnvId or module:function."
    if module == "__main__":
        raise UsageError(f"{cause}, in a script that cannot be imported. Move it to a module. {mend}")
    try:
        maker = imports.users_function(name)
    except UsageError as error:
        raise UsageError(f"{cause}. {error}") from error
    is_registered = any(found.entry_point == name for found in gym.registry.values())
    if not (is_registered or (isinstance(maker, type) and issubclass(maker, gym.Env))):
        raise UsageError(f"{cause}, but that is neither a gymnasium.Env nor registered as making one. {mend}")
    return name


def wrappers_of(source: MinariSource) -> list[WrapperSpec]:
    """Those that matter, the first innermost."""
    if (made := source.environment) is None:
        return []
    idle = _BYSTANDERS + _ATARI_OWN * (made.entry_point == atari.ENTRY_POINT)
    return [wrapper for wrapper in made.additional_wrappers if wrapper.name not in idle]


def missing_wrappers(source: MinariSource, there: Counter[str]) -> list[WrapperSpec]:
    """there: how often each class is around the environment already, as its maker may have put it."""
    left, missing = there.copy(), []
    for wrapper in wrappers_of(source):
        left[wrapper.name] -= 1
        missing += [wrapper] * (left[wrapper.name] < 0)
    return missing


def _as_flag(source: MinariSource, wrapper: WrapperSpec) -> str:
    """As --wrapper takes it."""

    def refusal(cause: str, mend: str = "Give --wrapper for each that it was recorded under, in order.") -> UsageError:
        return UsageError(f"{source.name} was recorded under the wrapper {wrapper.name}, {cause}. {mend}")

    if wrapper.name in _WITH_STATISTICS:
        raise refusal("whose running statistics are not stored", "Record it without: rlhp normalises by itself.")
    kind = None
    if not wrapper.entry_point.startswith("__main__:"):
        with contextlib.suppress(UsageError):
            kind = imports.users_function(wrapper.entry_point)
    if not (isinstance(kind, type) and issubclass(kind, gym.Wrapper)):
        raise refusal(f"and {wrapper.entry_point} is no gymnasium.Wrapper that can be imported here")
    signature = inspect.signature(kind)
    if len(signature.parameters) == 1:
        return wrapper.entry_point
    with contextlib.suppress(TypeError):
        if wrapper.kwargs is not None and signature.bind(None, **wrapper.kwargs):
            return f"{wrapper.entry_point}={json.dumps(wrapper.kwargs)}" if wrapper.kwargs else wrapper.entry_point
    raise refusal("whose arguments are not stored")


def _reset_options(source: MinariSource) -> str | None:
    """Those that all its episodes had; or else a list of some episodes', from all over the data set."""
    each = source.reset_options()
    if len(set(each)) <= 1:
        return each[0] if each and each[0] != "{}" else None
    count = min(len(each), _MOST_OPTIONS, max(1, _MOST_OPTION_BYTES // max(map(len, each))))
    return f"[{', '.join(each[i * len(each) // count] for i in range(count))}]"
