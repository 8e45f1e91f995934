"""An environment that the user made and steps: its spec, and whether rlhp can make another like it for replays."""

import contextlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cloudpickle
import gymnasium as gym
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv

from rlhp.config.run import EnvSettings
from rlhp.core import imports
from rlhp.core.errors import UsageError
from rlhp.core.spec import EnvSpec, OwnEnv
from rlhp.envs import atari, frames, scores, suites, vec_envs
from rlhp.envs.describing import describe
from rlhp.envs.suites.base import USUAL_FPS, Env, layers_of, time_limit

# These change neither what is observed nor what an action does.
_BYSTANDERS = (
    *("OrderEnforcing", "PassiveEnvChecker", "TimeLimit", "RecordEpisodeStatistics", "RecordVideo", "Monitor"),
    *("NormalizeReward", "ClipReward", "TransformReward"),
)


@dataclass(frozen=True)
class _Original:
    """What a single environment tells of itself. ways: to make it again, as `_ways_to_make` gives them."""

    name: str
    fps: float | None
    limit: int | None = None
    game: str | None = None
    ways: tuple[tuple[dict[str, Any], Callable[..., Env] | None], ...] = ()

    @classmethod
    def of(cls, env: Env, name: str | None = None) -> "_Original":
        name, limit = name or _name_of(env), time_limit(env)
        ways = tuple(_ways_to_make(env, name, limit))
        game = scores.CAR_RACING if type(env.unwrapped).__name__ == scores.CAR_RACING else atari.game_of(env)
        return cls(name, env.metadata.get("render_fps"), limit, game, ways)


def check_kind(env: Any, wrapper: str) -> None:
    if not isinstance(env, gym.Env):
        raise UsageError(
            f"{wrapper} wraps an environment or a vector environment of Gymnasium, or a VecEnv of Stable-Baselines3, "
            f"and not a {type(env).__name__}."
        )


def describe_own(env: Any, settings: EnvSettings) -> OwnEnv:
    """By its id if that makes the same again, else by a pickled copy, else by its spaces alone."""
    spaces, original = spaces_of_one(env), _original(env)
    plain = _stand_in(spaces, settings, original)
    draws = env.render_mode == "rgb_array"
    for changes, factory in original.ways:
        with contextlib.suppress(UsageError):
            spec = replace(describe(settings.model_copy(update=changes), factory), has_physics=False)
            if not spec.stack and _spaces_of(spec) == _spaces_of(plain):
                if original.game == scores.CAR_RACING:  # `describe` traces only the emulator's games
                    spec = scores.hiding_in_whole_screens(spec, original.game)
                return _own(spec, spec.renders and can_reseed(env), draws, spec.renders)
    spec = scores.hiding_in_whole_screens(plain, original.game) if original.game else plain
    return _own(spec, False, draws, "rgb_array" in env.metadata.get("render_modes", ()))


def _own(spec: EnvSpec, replays: bool, draws: bool, could_draw: bool) -> OwnEnv:
    """One that has no way to render, such as ale-py's native batch, is filmed from the picture that it observes."""
    observes = not (draws or could_draw) and bool(spec.observations.pictures)
    return OwnEnv(replace(spec, is_filmed=(draws or could_draw) and not spec.renders), replays, draws or observes)


def spaces_of_one(env: Any) -> tuple[gym.Space[Any], gym.Space[Any]]:
    """The observations and the actions of a single environment, or of one in a vector."""
    if isinstance(env, VectorEnv):
        return env.single_observation_space, env.single_action_space
    return env.observation_space, env.action_space


def can_reseed(env: Any) -> bool:
    """Whether single environments can be reset, each with a seed."""
    if vec_envs.is_vec_env(env):
        return vec_envs.is_plain(env)
    bare = env.unwrapped
    return isinstance(bare, gym.Env | SyncVectorEnv) or (isinstance(bare, AsyncVectorEnv) and bare.shared_memory)


def _name_of(env: Any) -> str:
    return imports.FROM_PYTHON + type(env.unwrapped).__name__


def _original(env: Any) -> _Original:
    """Under wrappers of the whole vector that may change anything, it has no ways to be made again."""
    if isinstance(env, gym.Env):
        return _Original.of(env)
    name, bare = _name_of(env), env.unwrapped
    if vec_envs.is_vec_env(env):
        found = vec_envs.of_first(env, _Original.of) if vec_envs.holds_gymnasium_envs(env) else _Original(name, None)
        return found if vec_envs.is_plain(env) else replace(found, ways=())
    if game := atari.game_of(env):  # its id would make a single game with no preprocessing
        return _Original(name, atari.FPS / bare.spec.kwargs.get("frameskip", frames.SKIP), game=game)
    with _one_of(bare) as one:
        found = _Original.of(one, name) if one else _Original(name, None)
    found = replace(found, fps=env.metadata.get("render_fps"))
    return found if _only_bystanders(env) else replace(found, ways=())


def _spaces_of(spec: EnvSpec) -> tuple[Any, Any]:
    return spec.observations.space, spec.actions.space


def _only_bystanders(env: Any) -> bool:
    return all(type(wrapper).__name__ in _BYSTANDERS for wrapper in layers_of(env)[:-1])


@contextlib.contextmanager
def _one_of(bare: VectorEnv[Any, Any, Any]) -> Iterator[Env | None]:
    """A single environment like those of a vector, where there is one."""
    with contextlib.ExitStack() as stack:
        one = None
        if isinstance(bare, SyncVectorEnv):
            one = bare.envs[0]
        elif isinstance(bare, AsyncVectorEnv):
            one = stack.enter_context(contextlib.closing(bare.env_fns[0]()))
        elif bare.spec and bare.spec.id in gym.registry and bare.spec.entry_point:
            one = stack.enter_context(contextlib.closing(gym.make(bare.spec.id)))
        yield one


def _ways_to_make(env: Env, name: str, limit: int | None) -> Iterator[tuple[dict[str, Any], Callable[..., Env] | None]]:
    """The settings that differ, and a factory if there is no id."""
    made = env.unwrapped.spec
    if made and (registered := gym.registry.get(made.id)) and _only_bystanders(env):
        with contextlib.suppress(TypeError, ValueError):  # a setting must be JSON
            given = json.loads(json.dumps({k: v for k, v in made.kwargs.items() if registered.kwargs.get(k) is not v}))
            kwargs = {k: v for k, v in given.items() if k != "render_mode" and v != registered.kwargs.get(k)}
            kwargs |= {} if limit == registered.max_episode_steps else {"max_episode_steps": limit or -1}
            module = type(env.unwrapped).__module__
            is_found = module == "__main__" or suites.of_module(module) is not suites.OTHER
            yield {"id": made.id if is_found else f"{module}:{made.id}", "kwargs": kwargs}, None
    try:
        copy = imports.sendable(env, name)
    except UsageError:
        return
    yield {"id": name}, partial(cloudpickle.loads, copy)


def _stand_in(spaces: tuple[Any, Any], settings: EnvSettings, original: _Original) -> EnvSpec:
    spec = describe(settings.model_copy(update={"id": original.name}), partial(_SpacesOnly, *spaces))
    return replace(spec, fps=original.fps or USUAL_FPS, max_episode_steps=original.limit, stands_in=True)


@dataclass(eq=False)
class _SpacesOnly(gym.Env[Any, Any]):
    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return None, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return None, 0.0, False, False, {}
