"""From what a user gave to an environment's spec, or to an error that names the mend."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal

import gymnasium as gym
import numpy as np

from rlhp.config.run import EnvSettings
from rlhp.core import imports
from rlhp.core.actions import Actions
from rlhp.core.errors import UsageError
from rlhp.core.errors import describe as describe_error
from rlhp.core.model_files import is_model_file
from rlhp.core.signals import signal_name
from rlhp.core.spaces import Observations, UnsupportedSpaceError
from rlhp.core.spec import HANG_TIMEOUT, EnvSpec, Recipe
from rlhp.core.view import angles_in
from rlhp.envs import atari, frames, makers, moving_dot, registry, suites
from rlhp.envs.acting import RandomPlayer
from rlhp.envs.foreign import OLD_API
from rlhp.envs.metrics import with_charted, with_metrics
from rlhp.envs.mujoco.physics import Physics
from rlhp.envs.mujoco.scene import Scene
from rlhp.envs.naming import read_names
from rlhp.envs.robot import Robot
from rlhp.envs.score_tracing import without_score
from rlhp.envs.suites.base import Env, Registration, layers_of, time_limit
from rlhp.envs.wrappers import ActionRepeat, seen_space
from rlhp.runtime.hangs import HungError, watched
from rlhp.terms.signals import Signals

_CLOSE_SECONDS, _CLOSE_SHARE = 20, 0.1  # of --hang_timeout
_SIGNS_OF_GYM = ("Gym is incompatible with Gymnasium", "keyword argument 'seed'", "keyword argument 'options'")


def describe(
    settings: EnvSettings, factory: registry.Factory | None = None, hang_timeout: float = HANG_TIMEOUT
) -> EnvSpec:
    """Makes the environment once, and takes a step, to learn its spaces and to prove that it works."""
    with _making(settings, factory, hang_timeout) as (recipe, registration):
        game = registration.kwargs["game"] if registration and registration.entry_point == atari.ENTRY_POINT else None
        spec = atari.describe_native(recipe, registration) if registration and game else None
        if spec is None:
            env = makers.build(recipe, None)
            try:
                spec = _describe_made(recipe, env, game)
            finally:
                closes = _closes(env, recipe)
            spec = without_score(replace(spec, recipe=replace(spec.recipe, closes=closes)))
        if settings.metrics:
            spec = with_metrics(spec, settings.metrics)
        spec = with_charted(spec)
    if spec.stack and recipe.observe != "state":
        raise UsageError(f"{settings.id} is seen as pictures already. Leave out --observe.")
    return spec


def layers_in(settings: EnvSettings, hang_timeout: float) -> tuple[str, ...]:
    """As `EnvSpec.layers`, of one whose spaces need not be usable yet."""
    with _making(settings, None, hang_timeout) as (recipe, _):
        _closes(env := makers.build(recipe, None), recipe)
    return _layers(env)


def _layers(env: Env) -> tuple[str, ...]:
    return tuple(type(wrapper).__name__ for wrapper in reversed(layers_of(env)[:-1]))


@contextmanager
def _making(
    settings: EnvSettings, factory: registry.Factory | None, hang_timeout: float
) -> Iterator[tuple[Recipe, Registration | None]]:
    """What goes wrong inside is bad input."""
    env_id = settings.id
    if "render_mode" in settings.kwargs:
        raise UsageError("Leave render_mode out of --env_kwargs: rlhp sets it where it needs pictures.")
    try:
        with watched(env_id, hang_timeout):
            if is_model_file(env_id) and not factory:
                factory = Robot.from_file(env_id, settings.kwargs)
            how = factory or registry.find(env_id, settings.entry_point)
            registration = how if isinstance(how, Registration) else None
            values: dict[str, Any] = dict(settings) | {"wrappers": settings.wrappers or (), "metrics": {}}
            name, maker = registration.id if registration else env_id, imports.sendable(how, env_id)
            yield Recipe(name=name, maker=maker, hang_timeout=hang_timeout, **values), registration
    except UsageError:
        raise
    except HungError as error:
        raise UsageError(str(error)) from error
    except Exception as error:
        cause = describe_error(error).split(" was raised from the environment creator")[0].splitlines()[0]
        if any(sign in str(error) for sign in _SIGNS_OF_GYM):
            raise UsageError(f"{env_id} has the old gym API. {OLD_API}") from error
        mend = "Check the environment, and that its package is installed."
        raise UsageError(
            f"Cannot make {env_id}: {cause}. {'Check --env_kwargs.' if settings.kwargs else mend}"
        ) from error


def _closes(env: Env, recipe: Recipe) -> bool:
    """Closes it, unless that hangs: a run can do without."""
    try:
        with watched(recipe.id, recipe.hang_timeout, max(_CLOSE_SECONDS, _CLOSE_SHARE * recipe.hang_timeout)):
            env.close()
    except HungError:
        return False
    return True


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
    physics, robot = Physics.of(env), env.get_wrapper_attr("facts") if makers.robot_of(recipe) else None
    if recipe.camera is not None and not (physics and angles_in(recipe.camera)):
        suite.camera_index(env, recipe.camera)
    observation = _take_a_step(env_id, env, player := RandomPlayer(env, actions, 0))

    family: Literal["moving_dot", "atari", "image", "vector"] = "image" if observations.pictures else "vector"
    if is_stack:
        family = "moving_dot" if is_dot else "atari"
    limits, fps, skip = [time_limit(env), suite.episode_steps(env)], suite.fps(env), 1
    if is_dot:
        skip, limits = frames.SKIP, [moving_dot.EPISODE_FRAMES // frames.SKIP]
    elif game:
        skip, fps = atari.frame_skip(recipe.kwargs), atari.FPS
    limit, skip = min(filter(None, limits), default=None), skip * recipe.action_repeat
    known = bool(is_dot or game or robot or makers.suite_of(recipe) is not suites.OTHER) and not recipe.wrappers
    if known:  # float32 holds a suite's numbers well, in half of the memory
        observations = observations.encoded_as(observations.encoding._replace(wide=False))
    spec = EnvSpec(
        replace(recipe, uses_mujoco="mujoco" in sys.modules and not (is_dot or game)),
        family,
        observations,
        actions,
        stack=frames.STACK * is_stack,
        fps=fps / skip,
        max_episode_steps=limit and math.ceil(limit / recipe.action_repeat),
        skip=skip,
        known=known,
        renders=renders,
        has_physics=physics is not None,
        game=game,
        layers=_layers(env),
        unfit_mask=player.masks.misfit,
        shows_score=atari.game_of(env) is not None,
        robot=robot,
    )
    names, physics = read_names(env, spec, observation), Physics.of(env)
    if physics is None or spec.is_image:
        return replace(spec, names=names)
    scene = Scene(physics.model)
    numbers = Signals(spec).of_observations(spec.observations.encode([observation]))[0]
    seen = dict.fromkeys(map(signal_name, names.actions), math.nan)
    seen |= zip(map(signal_name, names.observations), numbers, strict=True)
    places = {name: physics.data.qpos[physics.model.jnt_qposadr[joint]] for name, joint in scene.joints.items()}
    # A pose needs a joint's own position, which a signal of that name may not be: it may be in degrees.
    taken = {name for name, value in seen.items() if name not in places or np.isclose(value, places[name], 1e-4, 1e-6)}
    return replace(spec, names=names, scene=tuple(n for n in scene.names if n not in taken), tips=scene.tips_at_start())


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
            "MultiBinary, or a Dict or Tuple of those, as with gymnasium.wrappers.TransformAction."
        ) from None


def _take_a_step(env_id: str, env: Env, player: RandomPlayer) -> Any:
    """Returns the observation that it leads to."""
    old = UsageError(f"{env_id} has the old gym API. {OLD_API}")
    first = env.reset(seed=0)
    if not (isinstance(first, tuple) and len(first) == 2 and isinstance(first[1], dict)):
        raise old
    action = player.act(*first)
    try:
        if len(outcome := _below_repeats(env).step(action)) != 5:
            raise old
        _check_outcome(env_id, *outcome[1:4])
        player.masks.read(outcome[0], outcome[4])
    except ValueError as error:  # a wrapper met the four values first
        if "expected 5, got 4" in str(error):
            raise old from None
        raise
    return outcome[0]


def _below_repeats(env: Env) -> Env:
    """`ActionRepeat` sums rewards, and so would meet a bad one first."""
    return next((layer.env for layer in layers_of(env) if isinstance(layer, ActionRepeat)), env)


def _check_outcome(env_id: str, reward: Any, terminated: Any, truncated: Any) -> None:
    if isinstance(terminated, dict) or np.size(terminated) != 1 or np.size(truncated) != 1:
        raise UsageError(
            f"{env_id} ends episodes for several agents (terminated is {str(terminated)[:60]}), and rlhp teaches one. "
            "Wrap it so that step returns one reward, one terminated and one truncated."
        )
    if np.size(reward) != 1 or np.asarray(reward).dtype.kind not in "buif":
        what = f"a vector of {np.size(reward)} numbers" if np.size(reward) > 1 else str(reward)[:60]
        raise UsageError(
            f"{env_id}'s reward is {what}, and it must be one number. Wrap it in a --wrapper that gives one, such as "
            "a weighted sum. If a person does the teaching, 0 will do."
        )
