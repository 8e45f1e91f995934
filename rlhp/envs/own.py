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
from rlhp.envs import suites
from rlhp.envs.describing import describe
from rlhp.envs.suites.base import Env

# These change neither what is observed nor what an action does.
_BYSTANDERS = (
    *("OrderEnforcing", "PassiveEnvChecker", "TimeLimit", "RecordEpisodeStatistics", "RecordVideo", "Monitor"),
    *("NormalizeReward", "ClipReward", "TransformReward"),
)
_USUAL_FPS = 30


def describe_own(env: Env | VectorEnv[Any, Any, Any], settings: EnvSettings) -> OwnEnv:
    """By its id if that makes the same again, else by a pickled copy, else by its spaces alone."""
    is_vector = isinstance(env, VectorEnv)
    spaces = (
        (env.single_observation_space, env.single_action_space)
        if isinstance(env, VectorEnv)
        else (env.observation_space, env.action_space)
    )
    draws, name = env.render_mode == "rgb_array", imports.FROM_PYTHON + type(env.unwrapped).__name__
    with _one_of(env) as one:
        limit = _time_limit(one)
        for changes, factory in _ways_to_make(one, name, limit) if one else ():
            with contextlib.suppress(UsageError):
                made = settings.model_copy(update=changes)
                spec = replace(describe(made, factory), has_physics=False)
                if not spec.stack and _spaces_of(spec) == _spaces_of(_stand_in(spaces, settings, name, 1, None)):
                    return OwnEnv(spec, spec.renders and (not is_vector or can_reseed(env)), draws)
    spec = _stand_in(spaces, settings, name, env.metadata.get("render_fps") or _USUAL_FPS, limit)
    return OwnEnv(spec, False, draws)


def can_reseed(env: Any) -> bool:
    """Whether single environments of a vector can be reset, each with a seed."""
    bare = env.unwrapped
    return isinstance(bare, SyncVectorEnv) or (isinstance(bare, AsyncVectorEnv) and bare.shared_memory)


def _spaces_of(spec: EnvSpec) -> tuple[Any, Any]:
    return spec.observations.space, spec.actions.space


def _only_bystanders(env: Any) -> bool:
    while env is not env.unwrapped:
        if type(env).__name__ not in _BYSTANDERS:
            return False
        env = env.env
    return True


@contextlib.contextmanager
def _one_of(env: Any) -> Iterator[Env | None]:
    """A single environment like those of a vector, where there is one."""
    with contextlib.ExitStack() as stack:
        bare, one = env.unwrapped, None
        if not isinstance(env, VectorEnv):
            one = env
        elif _only_bystanders(env) and isinstance(bare, SyncVectorEnv):
            one = bare.envs[0]
        elif _only_bystanders(env) and isinstance(bare, AsyncVectorEnv):
            one = stack.enter_context(contextlib.closing(bare.env_fns[0]()))
        elif _only_bystanders(env) and bare.spec and bare.spec.id in gym.registry and bare.spec.entry_point:
            one = stack.enter_context(contextlib.closing(gym.make(bare.spec.id)))
        yield one


def _time_limit(env: Env | None) -> int | None:
    has_one = env is not None and env.has_wrapper_attr("_max_episode_steps")
    return env.get_wrapper_attr("_max_episode_steps") if env and has_one else None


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


def _stand_in(spaces: tuple[Any, Any], settings: EnvSettings, name: str, fps: float, limit: int | None) -> EnvSpec:
    spec = describe(settings.model_copy(update={"id": name}), partial(_SpacesOnly, *spaces))
    return replace(spec, fps=fps, max_episode_steps=limit)


@dataclass(eq=False)
class _SpacesOnly(gym.Env[Any, Any]):
    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return None, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return None, 0.0, False, False, {}
