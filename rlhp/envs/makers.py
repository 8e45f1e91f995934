"""From a recipe to the user's environment, in any process."""

import copy
import functools
import inspect
import json
import pickletools
import sys
from typing import Any

import cloudpickle
import gymnasium as gym
from gymnasium.envs.registration import load_env_creator

from rlhp.core import imports
from rlhp.core.errors import UsageError, describe
from rlhp.core.model_files import is_model_file
from rlhp.core.spec import Recipe
from rlhp.core.view import angles_in
from rlhp.envs import atari, moving_dot, suites
from rlhp.envs.as_recorded import ResetOptions, ThroughJpeg
from rlhp.envs.foreign import mend_for
from rlhp.envs.mujoco import opengl, view
from rlhp.envs.mujoco.framing import Framed
from rlhp.envs.mujoco.scene import SceneSignals
from rlhp.envs.plain_view import plain_view
from rlhp.envs.registry import Factory
from rlhp.envs.robot import Robot
from rlhp.envs.suites.base import Env, Registration
from rlhp.envs.wrappers import ActionRepeat, Seen, stacked


@functools.lru_cache(maxsize=4)
def _received(env_id: str, maker: bytes) -> Registration | Factory:
    if not (env_id.startswith(imports.FROM_PYTHON) or is_model_file(env_id)) and (module := env_id.rpartition(":")[0]):
        imports.users_module(module)  # it may register what its environment builds on
    elif isinstance(suite := suites.of_id(env_id), suites.DeepMindControl):
        suite.load()  # quietly, where unpickling would import it aloud
    found: Registration | Factory = cloudpickle.loads(maker)
    return found


def robot_of(recipe: Recipe) -> Robot | None:
    return how if is_model_file(recipe.id) and isinstance(how := _received(recipe.id, recipe.maker), Robot) else None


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
    names = (*(wrapper.partition("=")[0] for wrapper in recipe.wrappers), "" if robot_of(recipe) else recipe.id)
    given = {name.rpartition(":")[0] for name in names if not name.startswith(imports.FROM_PYTHON)}
    if isinstance(how, Registration) and isinstance(how.entry_point, str):
        given.add(how.entry_point.partition(":")[0])
    return (named & sys.modules.keys() | given) - {""}


def build(recipe: Recipe, render_mode: str | None) -> Env:
    """From the inside out: its own preprocessing, --wrapper, --action_repeat, --frame_stack and --reset_options."""
    if render_mode == "rgb_array" and recipe.uses_mujoco:
        opengl.choose()
    env = _bare(recipe, "rgb_array" if recipe.wrapper_draws else render_mode)
    try:
        if render_mode == "rgb_array" and not recipe.wrapper_draws:  # or the networks would see another picture
            env = plain_view(env, recipe) if recipe.has_plain_view else _shown(env, recipe)
        if isinstance(env.unwrapped, moving_dot.MovingDot):
            env = moving_dot.StackedDot(env)
        for name in recipe.wrappers:
            env = _wrapped(env, name)
        if recipe.reads_scene:
            env = SceneSignals(env)
        if recipe.action_repeat > 1:
            env = ActionRepeat(env, recipe.action_repeat, recipe.metrics)
        if recipe.frame_stack > 1 and recipe.observe != "render":
            env = stacked(env, recipe.frame_stack)
        if recipe.reset_options:
            env = ResetOptions(env, recipe.reset_options)
    except BaseException:
        env.close()
        raise
    if not recipe.closes:
        env.close = _leave_open  # type: ignore[method-assign]
    return env


def _shown(env: Env, recipe: Recipe) -> Env:
    """A suite knows its own tasks' best views. rlhp frames a robot, and a scene that has no view."""
    suite = suites.of_env(env)
    if robot_of(recipe) or angles_in(recipe.camera) or (not recipe.draws and suite.lacks_a_view(env, recipe)):
        return Framed(env, recipe.camera, recipe.clip_size or view.SIDE)
    return suite.shown(env, recipe)


def _leave_open() -> None:
    """Stands for a `close` that never returns."""


def build_seen(recipe: Recipe, render_mode: str | None) -> Env:
    """With the observations that --observe and --jpeg ask for."""
    env = build(recipe, render_mode) if recipe.observe == "state" else Seen(build(recipe, "rgb_array"), recipe)
    return ThroughJpeg(env) if recipe.jpeg else env


def _bare(recipe: Recipe, render_mode: str | None) -> Env:
    how, kwargs = _received(recipe.id, recipe.maker), copy.deepcopy(recipe.kwargs)
    rendering = {"render_mode": render_mode} if render_mode else {}
    if isinstance(how, Registration):
        make = atari.make if how.entry_point == atari.ENTRY_POINT else suite_of(recipe).make
        try:
            return make(how, kwargs | rendering)
        except TypeError as error:
            if "must inherit from the gymnasium.Env" in str(error):  # which does not say what it is instead
                creator = load_env_creator(how.entry_point) if isinstance(how.entry_point, str) else how.entry_point
                assert creator is not None
                kwargs.pop("max_episode_steps", None)
                _an_env(creator(**how.kwargs | kwargs), recipe.id)
            raise
    env = _an_env(how(**kwargs | (rendering if _takes_render_mode(how) else {})), recipe.id)
    if render_mode in env.metadata.get("render_modes", ()):
        env.unwrapped.render_mode = render_mode
    return env


def _wrapped(env: Env, given: str) -> Env:
    name, _, arguments = given.partition("=")
    wrapper = imports.users_function(name)
    try:
        wrapped = wrapper(env, **json.loads(arguments or "{}"))
    except Exception as error:
        mend = "It is called with the environment alone; for more, write module:name='{\"argument\": 1}'."
        mend = "Check its arguments." if arguments else mend
        raise UsageError(f"--wrapper {name} failed: {describe(error)}. {mend}") from error
    return _an_env(wrapped, f"--wrapper {name}")


def _an_env(thing: Any, giver: str) -> Env:
    if not isinstance(thing, gym.Env):
        mend = mend_for(thing) or "It must return one."
        raise UsageError(f"{giver} gave a {type(thing).__name__}, which is no gymnasium.Env. {mend}")
    return thing


def _takes_render_mode(factory: Factory) -> bool:
    parameters = inspect.signature(factory).parameters.values()
    return any(p.name == "render_mode" or p.kind is p.VAR_KEYWORD for p in parameters)
