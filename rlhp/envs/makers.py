"""From a recipe to the user's environment, in any process."""

import copy
import functools
import inspect
import pickletools
import sys
from typing import Any

import cloudpickle
import gymnasium as gym

from rlhp.core import imports
from rlhp.core.errors import UsageError, describe
from rlhp.core.spec import Recipe
from rlhp.envs import atari, moving_dot, suites
from rlhp.envs.mujoco import opengl
from rlhp.envs.plain_view import plain_view
from rlhp.envs.registry import Factory
from rlhp.envs.suites.base import Env, Registration
from rlhp.envs.wrappers import ActionRepeat, Seen, stacked

OLD_API = (
    "Port it to Gymnasium, where reset(seed=, options=) returns (observation, info) and step returns five values, "
    "or wrap it in shimmy.GymV21CompatibilityV0."
)


@functools.lru_cache(maxsize=4)
def _received(env_id: str, maker: bytes) -> Registration | Factory:
    if not env_id.startswith(imports.FROM_PYTHON) and (module := env_id.rpartition(":")[0]):
        imports.users_module(module)  # it may register what its environment builds on
    found: Registration | Factory = cloudpickle.loads(maker)
    return found


def suite_of(recipe: Recipe) -> suites.Suite:
    """The one that registered it."""
    how = _received(recipe.id, recipe.maker)
    if not isinstance(how, Registration):
        return suites.OTHER
    module = how.entry_point.partition(":")[0] if isinstance(how.entry_point, str) else None
    if module is None or module.startswith(f"{suites.__name__}."):
        return suites.of_id(how.id)
    return suites.of_module(module)


def modules_of(recipe: Recipe) -> set[str]:
    """Those that another machine needs in order to build it, apart from what they import."""
    how = _received(recipe.id, recipe.maker)  # which loads the modules that it names
    texts = [text for _, text, _ in pickletools.genops(recipe.maker) if isinstance(text, str)]
    named = {text.partition(":")[0] for text in texts}
    given = {
        name.rpartition(":")[0] for name in (*recipe.wrappers, recipe.id) if not name.startswith(imports.FROM_PYTHON)
    }
    if isinstance(how, Registration) and isinstance(how.entry_point, str):
        given.add(how.entry_point.partition(":")[0])
    return (named & sys.modules.keys() | given) - {""}


def build(recipe: Recipe, render_mode: str | None) -> Env:
    """From the inside out: its own preprocessing, --wrapper, --action_repeat and --frame_stack."""
    if render_mode == "rgb_array" and recipe.uses_mujoco:
        opengl.choose()
    env = _bare(recipe, render_mode)
    try:
        if render_mode == "rgb_array":
            env = plain_view(env, recipe) if recipe.has_plain_view else suites.of_env(env).shown(env, recipe)
        if isinstance(env.unwrapped, moving_dot.MovingDot):
            env = moving_dot.StackedDot(env)
        for name in recipe.wrappers:
            env = _wrapped(env, name)
        if recipe.action_repeat > 1:
            env = ActionRepeat(env, recipe.action_repeat)
        if recipe.frame_stack > 1 and recipe.observe != "render":
            env = stacked(env, recipe.frame_stack)
    except BaseException:
        env.close()
        raise
    return env


def build_seen(recipe: Recipe, render_mode: str | None) -> Env:
    """With the observations that --observe asks for."""
    if recipe.observe == "state":
        return build(recipe, render_mode)
    return Seen(build(recipe, "rgb_array"), recipe)


def _bare(recipe: Recipe, render_mode: str | None) -> Env:
    how, kwargs = _received(recipe.id, recipe.maker), copy.deepcopy(recipe.kwargs)
    rendering = {"render_mode": render_mode} if render_mode else {}
    if isinstance(how, Registration):
        make = atari.make if how.entry_point == atari.ENTRY_POINT else suite_of(recipe).make
        return make(how, kwargs | rendering)
    env = _an_env(how(**kwargs | (rendering if _takes_render_mode(how) else {})), recipe.id)
    if render_mode in env.metadata.get("render_modes", ()):
        env.unwrapped.render_mode = render_mode
    return env


def _wrapped(env: Env, name: str) -> Env:
    wrapper = imports.users_function(name)
    try:
        wrapped = wrapper(env)
    except Exception as error:
        mend = (
            "It is called with the environment alone; for more arguments, name a function of your own that adds them."
        )
        raise UsageError(f"--wrapper {name} failed: {describe(error)}. {mend}") from error
    return _an_env(wrapped, f"--wrapper {name}")


def _an_env(thing: Any, giver: str) -> Env:
    if not isinstance(thing, gym.Env):
        mend = OLD_API if hasattr(thing, "step") else "It must return one."
        raise UsageError(f"{giver} gave a {type(thing).__name__}, which is no gymnasium.Env. {mend}")
    return thing


def _takes_render_mode(factory: Factory) -> bool:
    parameters = inspect.signature(factory).parameters.values()
    return any(p.name == "render_mode" or p.kind is p.VAR_KEYWORD for p in parameters)
