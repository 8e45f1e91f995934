"""Stable-Baselines3's `VecEnv`, known without importing that library."""

import gc
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import cloudpickle
import gymnasium as gym

T = TypeVar("T")
_ATTRIBUTE = "_rlhp_visitor"


def is_a(env: Any, *names: str) -> bool:
    """Whether it is of one of that library's classes."""
    return any(kind.__name__ in names and kind.__module__.startswith("stable_baselines3") for kind in type(env).__mro__)


def is_vec_env(env: Any) -> bool:
    return is_a(env, "VecEnv")


def layers(env: Any) -> Iterator[Any]:
    """From the outermost wrapper to the `VecEnv` itself."""
    yield env
    if is_a(env, "VecEnvWrapper"):
        yield from layers(env.venv)


def holds_gymnasium_envs(env: Any) -> bool:
    return is_a(env.unwrapped, "DummyVecEnv", "SubprocVecEnv")


def is_plain(env: Any) -> bool:
    """Whether it gives just what its Gymnasium environments give."""
    return holds_gymnasium_envs(env) and all(is_a(one, "VecMonitor", "VecCheckNan") for one in list(layers(env))[:-1])


def of_first(env: Any, function: Callable[[gym.Env[Any, Any]], T]) -> T:
    """Calls `function` on the first environment, in whichever process that is."""
    if is_a(bare := env.unwrapped, "DummyVecEnv"):
        return function(bare.envs[0])
    bare.set_attr(_ATTRIBUTE, _Visitor(function), 0)
    found: T = cloudpickle.loads(bare.env_method(_ATTRIBUTE, indices=0)[0])
    return found


@dataclass
class _Visitor:
    """A worker dies of any answer that plain pickle cannot send, so it cannot be asked for its environment.

    It can be given an attribute, and asked to call that. This one then finds the environment that holds it.
    """

    function: Callable[[gym.Env[Any, Any]], Any]

    def __call__(self) -> bytes:
        envs = (thing for thing in gc.get_objects() if issubclass(type(thing), gym.Env))
        env = next(env for env in envs if vars(env).get(_ATTRIBUTE) is self)
        delattr(env, _ATTRIBUTE)
        return bytes(cloudpickle.dumps(self.function(env)))
