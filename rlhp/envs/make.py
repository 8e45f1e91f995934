"""From what a user typed to an environment, or to an error that names the mend."""

import difflib
import importlib.util
from contextlib import closing
from typing import Any

import gymnasium as gym
import numpy as np

from rlhp.envs import atari, frames, moving_dot, mujoco
from rlhp.envs.batch import EnvBatch, GymBatch
from rlhp.envs.spec import EnvSpec
from rlhp.errors import UsageError
from rlhp.errors import describe as describe_error

# Gymnasium's package, the module that it needs, and the extra of ours that brings that.
_EXTRAS = {mujoco.PACKAGE: ("mujoco", "mujoco"), "gymnasium.envs.box2d": ("Box2D", "box2d")}
_MIN_IMAGE_SIDE = 16


def _entry_point(env_id: str) -> str:
    registered = gym.registry.get(env_id)
    return str(registered.entry_point) if registered else ""


def make_env(env_id: str, kwargs: dict[str, Any], render: bool = False) -> gym.Env[Any, Any]:
    """One environment as the agent sees it. Not for Atari, which only comes in batches."""
    kwargs = {"disable_env_checker": True, **kwargs} | ({"render_mode": "rgb_array"} if render else {})
    if _entry_point(env_id).startswith(mujoco.PACKAGE):
        return mujoco.make(gym.spec(env_id), kwargs)
    env = gym.make(env_id, **kwargs)
    if isinstance(env.unwrapped, moving_dot.MovingDot):
        return moving_dot.StackedDot(env)
    space = env.action_space
    if isinstance(space, gym.spaces.Discrete) and space.start != 0:
        start = space.start
        return gym.wrappers.TransformAction(env, lambda action: action + start, gym.spaces.Discrete(space.n))
    return env


def make_batch(
    spec: EnvSpec,
    n: int,
    max_n_noops: int,
    threads: int = 1,
    watched: bool = False,
    time_limit: int | None = None,
) -> EnvBatch:
    """`watched` says that someone will see clips, which costs Atari some speed."""
    if spec.family == "atari":
        return atari.AtariBatch(spec, n, max_n_noops, threads, watched, time_limit)
    envs = [make_env(spec.id, spec.kwargs) for _ in range(n)]
    return GymBatch(spec, [gym.wrappers.TimeLimit(env, time_limit) if time_limit else env for env in envs])


def describe(env_id: str, kwargs: dict[str, Any]) -> EnvSpec:
    """Makes the environment once, to learn its spaces and to prove that it can be made."""
    entry_point = _entry_point(env_id)
    for package, (module, extra) in _EXTRAS.items():
        if entry_point.startswith(package) and importlib.util.find_spec(module) is None:
            raise UsageError(
                f"{env_id} needs the {extra} extra. In rlhp's folder, run: pip install '.[{extra}]' "
                f"(with uv: uv sync --inexact --extra {extra})"
            )
    try:
        if entry_point == atari.ENTRY_POINT:
            return atari.describe(env_id, kwargs)
        with closing(make_env(env_id, kwargs)) as env:
            return _describe_made(env_id, kwargs, env)
    except UsageError:
        raise
    except (gym.error.UnregisteredEnv, gym.error.DeprecatedEnv):
        near = difflib.get_close_matches(env_id.rpartition(":")[2], gym.registry, n=1)
        mend = f"Did you mean {near[0]}?" if near else "Give a registered id, or module:EnvId for your own."
        raise UsageError(f"There is no environment {env_id!r}. {mend}") from None
    except Exception as error:
        cause = describe_error(error).split(" was raised from the environment creator")[0]
        mend = "Check --env_kwargs." if kwargs else "Check the id, and that its package is installed."
        raise UsageError(f"Cannot make {env_id}: {cause}. {mend}") from error


def _describe_made(env_id: str, kwargs: dict[str, Any], env: gym.Env[Any, Any]) -> EnvSpec:
    seen, acted = env.observation_space, env.action_space
    if not isinstance(seen, gym.spaces.Box):
        raise UsageError(
            f"{env_id} has {type(seen).__name__} observations, and rlhp needs a Box. "
            "Register it with the wrapper gymnasium.wrappers.FlattenObservation."
        )
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    if isinstance(acted, gym.spaces.Discrete):
        n_actions = int(acted.n)
    elif isinstance(acted, gym.spaces.Box) and len(acted.shape) == 1:
        n_actions, low, high = 0, tuple(acted.low.tolist()), tuple(acted.high.tolist())
    else:
        raise UsageError(f"{env_id} has the actions {acted}. Wrap it to take a Discrete or a flat Box.")

    if isinstance(env, moving_dot.StackedDot):
        steps = moving_dot.EPISODE_FRAMES // frames.SKIP
        return EnvSpec(env_id, kwargs, "moving_dot", seen.shape, frames.STACK, n_actions, (), (), 15, steps)
    is_image = seen.dtype == np.uint8 and len(seen.shape) == 3 and sorted(seen.shape)[1] >= _MIN_IMAGE_SIDE
    fps = float(env.metadata.get("render_fps") or 30)
    limit = env.spec.max_episode_steps if env.spec else None
    return EnvSpec(env_id, kwargs, "image" if is_image else "vector", seen.shape, 0, n_actions, low, high, fps, limit)
