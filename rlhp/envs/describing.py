"""From what a user gave to an environment's spec, or to an error that names the mend."""

import math
import sys
from contextlib import closing
from dataclasses import replace
from typing import Any, Literal

import gymnasium as gym
import numpy as np

from rlhp.config.run import EnvSettings
from rlhp.core import imports
from rlhp.core.actions import Actions
from rlhp.core.errors import UsageError
from rlhp.core.errors import describe as describe_error
from rlhp.core.spaces import Observations, UnsupportedSpaceError
from rlhp.core.spec import EnvSpec, Recipe
from rlhp.envs import atari, frames, makers, moving_dot, registry, suites
from rlhp.envs.acting import random_actions
from rlhp.envs.masks import MaskReader
from rlhp.envs.mujoco.physics import Physics
from rlhp.envs.suites.base import Env, Registration
from rlhp.envs.wrappers import seen_space

_SIGNS_OF_GYM = ("must inherit from the gymnasium.Env", "keyword argument 'seed'", "keyword argument 'options'")


def describe(settings: EnvSettings, factory: registry.Factory | None = None) -> EnvSpec:
    """Makes the environment once, and takes a step, to learn its spaces and to prove that it works."""
    env_id, how = settings.id, factory or registry.find(settings.id)
    if "render_mode" in settings.kwargs:
        raise UsageError("Leave render_mode out of --env_kwargs: rlhp sets it where it needs pictures.")
    registration = how if isinstance(how, Registration) else None
    values: dict[str, Any] = dict(settings) | {"wrappers": settings.wrappers or ()}
    recipe = Recipe(name=registration.id if registration else env_id, maker=imports.sendable(how, env_id), **values)
    game = registration.kwargs["game"] if registration and registration.entry_point == atari.ENTRY_POINT else None
    try:
        spec = atari.describe_native(recipe, registration) if registration and game else None
        if spec is None:
            with closing(makers.build(recipe, None)) as env:
                spec = _describe_made(recipe, env, game)
    except UsageError:
        raise
    except Exception as error:
        cause = describe_error(error).split(" was raised from the environment creator")[0].splitlines()[0]
        if any(sign in str(error) for sign in _SIGNS_OF_GYM):
            raise UsageError(f"{env_id} has the old gym API. {makers.OLD_API}") from error
        mend = "Check --env_kwargs." if recipe.kwargs else "Check the environment, and that its package is installed."
        raise UsageError(f"Cannot make {env_id}: {cause}. {mend}") from error
    if spec.stack and recipe.observe != "state":
        raise UsageError(f"{env_id} is seen as pictures already. Leave out --observe.")
    return spec


def _describe_made(recipe: Recipe, env: Env, game: str | None) -> EnvSpec:
    env_id, suite = recipe.id, suites.of_env(env)
    is_dot = isinstance(env.unwrapped, moving_dot.MovingDot)
    # A stack's frames are kept once each, which needs each step to add just one.
    is_stack = bool(is_dot or game) and env.observation_space == frames.stack_space() and recipe.action_repeat == 1
    observations, actions = _spaces(recipe, env, is_stack)
    renders = env.render_mode == "rgb_array" or "rgb_array" in env.metadata.get("render_modes", ())
    if recipe.observe != "state" and not renders:
        raise UsageError(
            f"--observe {recipe.observe} needs pictures, and {env_id} has no rgb_array among its render_modes."
        )
    if recipe.camera is not None:
        suite.camera_index(env, recipe.camera)
    masks = MaskReader(env, actions)
    _take_a_step(env_id, env, actions, masks)

    family: Literal["moving_dot", "atari", "image", "vector"] = "image" if observations.pictures else "vector"
    if is_stack:
        family = "moving_dot" if is_dot else "atari"
    declared = env.get_wrapper_attr("_max_episode_steps") if env.has_wrapper_attr("_max_episode_steps") else None
    limits, fps, skip = [declared, suite.episode_steps(env)], suite.fps(env), 1
    if is_dot:
        skip, limits = frames.SKIP, [moving_dot.EPISODE_FRAMES // frames.SKIP]
    elif game:
        skip, fps = atari.frame_skip(recipe.kwargs), atari.FPS
    limit, skip = min(filter(None, limits), default=None), skip * recipe.action_repeat
    return EnvSpec(
        replace(recipe, uses_mujoco="mujoco" in sys.modules and not (is_dot or game)),
        family,
        observations,
        actions,
        stack=frames.STACK * is_stack,
        fps=fps / skip,
        max_episode_steps=limit and math.ceil(limit / recipe.action_repeat),
        skip=skip,
        known=bool(is_dot or game or makers.suite_of(recipe) is not suites.OTHER) and not recipe.wrappers,
        renders=renders,
        has_physics=Physics.of(env) is not None,
        game=game,
        unfit_mask=masks.misfit,
        shows_score=bool(game) and not (observations.pictures and atari.hides_score(str(game))),
    )


def _spaces(recipe: Recipe, env: Env, is_stack: bool) -> tuple[Observations, Actions]:
    if type(env.action_space).__module__.startswith("gym."):
        raise UsageError(f"{recipe.id} takes its spaces from gym. Take them from gymnasium.spaces.")
    space: gym.Space[object] = env.observation_space
    try:
        observations = Observations(space if is_stack else seen_space(space, recipe), is_stack)
    except UnsupportedSpaceError as error:
        raise UsageError(
            f"{recipe.id} observes {str(error)[:80]}, which rlhp cannot read. Wrap it to give Box or Discrete spaces, "
            "or a Dict or Tuple of those, or use --observe render."
        ) from None
    try:
        return observations, Actions(env.action_space)
    except UnsupportedSpaceError as error:
        raise UsageError(
            f"{recipe.id} has the actions {str(error)[:80]}. Wrap it to take a Discrete, Box, MultiDiscrete or "
            "MultiBinary, as with gymnasium.wrappers.TransformAction."
        ) from None


def _take_a_step(env_id: str, env: Env, actions: Actions, masks: MaskReader) -> None:
    old = UsageError(f"{env_id} has the old gym API. {makers.OLD_API}")
    first = env.reset(seed=0)
    if not (isinstance(first, tuple) and len(first) == 2 and isinstance(first[1], dict)):
        raise old
    mask = masks.read(*first)
    action = random_actions(actions, np.random.default_rng(0), 1, None if mask is None else mask[None])
    try:
        if len(outcome := env.step(actions.decode(action)[0])) != 5:
            raise old
        masks.read(outcome[0], outcome[4])
    except ValueError as error:  # a wrapper met the four values first
        if "expected 5, got 4" in str(error):
            raise old from None
        raise
