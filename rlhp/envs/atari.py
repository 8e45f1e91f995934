"""Atari with the standard preprocessing: on ale-py's native batch, or through Gymnasium for what that cannot do."""

import math
from collections.abc import Sequence
from typing import Any

import ale_py
import gymnasium as gym
import numpy as np
from ale_py.vector_env import AtariVectorEnv
from gymnasium.envs.registration import EnvSpec as Registration
from PIL import Image

from rlhp.core.actions import Actions
from rlhp.core.errors import UsageError
from rlhp.core.seeding import draw_seed
from rlhp.core.spaces import Observations
from rlhp.core.spec import EnvSpec, Recipe
from rlhp.envs import scores
from rlhp.envs.batch import Step
from rlhp.envs.frames import SCREEN, SIDE, SKIP, STACK, shrink, stack_space
from rlhp.runtime.machine import muted_stderr

ENTRY_POINT = "ale_py.env:AtariEnv"
FPS = 60
_FROM_THE_ID = ("repeat_action_probability", "full_action_space", "max_num_frames_per_episode")
_NATIVE = {
    *(*_FROM_THE_ID, "max_episode_steps", "frameskip", "noop_max", "maxpool", "use_fire_reset", "episodic_life"),
    *("life_loss_info", "continuous", "continuous_action_threshold", "thread_affinity_offset", "batch_size"),
    scores.OPTION,
}

# Enduro ends before its weather changes, which would make old labels useless.
_EPISODE_FRAMES = {"enduro": 3000}
_USUAL_NOOPS, _USUAL_FRAMES = 30, 108_000

ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)


def game_of(env: Any) -> str | None:
    """The emulator's name for the game in a Gymnasium environment, or in ale-py's native batch."""
    bare = env.unwrapped
    if isinstance(bare, AtariVectorEnv):
        if bare.spec is None:
            raise UsageError(
                "An AtariVectorEnv does not say which game it plays, so its score cannot be hidden from the reward. "
                'Make it by its id, as in gymnasium.make_vec("ALE/Pong-v5", 8, ...), which takes the same options.'
            )
        return str(bare.spec.kwargs["game"])
    return str(bare._game) if isinstance(bare, ale_py.AtariEnv) else None


def frame_skip(kwargs: dict[str, Any]) -> int:
    """An id's own frame skip is not used, so frames are never skipped twice."""
    skip = kwargs.get("frameskip", SKIP)
    if type(skip) is not int or skip < 1:
        raise UsageError(f"frameskip cannot be {skip!r}: give one whole number in --env_kwargs, 1 or more.")
    return skip


def _options(registration: Registration, kwargs: dict[str, Any], skip: int) -> dict[str, Any]:
    """With `max_episode_steps`, which counts steps of `frameskip` frames, taken into the limit on frames."""
    options = {name: registration.kwargs[name] for name in _FROM_THE_ID if name in registration.kwargs}
    limit = _EPISODE_FRAMES.get(registration.kwargs["game"]) or options.get("max_num_frames_per_episode")
    if steps := kwargs.get("max_episode_steps"):
        limit = steps * frame_skip(kwargs)
    options |= {"max_num_frames_per_episode": limit or _USUAL_FRAMES} | kwargs | {"frameskip": skip}
    return {name: value for name, value in options.items() if name not in ("max_episode_steps", scores.OPTION)}


def describe_native(recipe: Recipe, registration: Registration) -> EnvSpec | None:
    """None if the native batch, which is quicker, cannot do what the recipe asks."""
    if recipe.wrappers or recipe.frame_stack > 1 or recipe.camera or recipe.kwargs.keys() - _NATIVE:
        return None
    game, skip = registration.kwargs["game"], frame_skip(recipe.kwargs) * recipe.action_repeat
    options = _options(registration, recipe.kwargs, skip)
    with muted_stderr():
        actions = Actions(AtariVectorEnv(game, 1, num_threads=1, **options).single_action_space)
    spec = EnvSpec(
        *(recipe, "atari", Observations(stack_space(), stacked=True), actions, STACK, FPS / skip),
        max_episode_steps=math.ceil(options["max_num_frames_per_episode"] / skip),
        skip=skip,
        known=True,
        emulator=options,
        game=game,
        shows_score=True,
    )
    return scores.hiding_in_whole_screens(spec, game) if recipe.kwargs.get(scores.OPTION, True) else spec


def make(registration: Registration, kwargs: dict[str, Any]) -> gym.Env[Any, Any]:
    """Through `gymnasium.make`, as for a `mode`, `obs_type="ram"` or a wrapper."""
    skip = frame_skip(kwargs)
    blanked = registration.kwargs["game"] if kwargs.get(scores.OPTION, True) else None
    options = _options(registration, kwargs, 1)
    noops, steps = options.pop("noop_max", _USUAL_NOOPS), math.ceil(options["max_num_frames_per_episode"] / skip)
    with muted_stderr():
        env = gym.make(registration, disable_env_checker=True, **options)
    if options.get("obs_type") == "ram":
        return gym.wrappers.TimeLimit(_Preprocessed(env, None, skip, noops, sees_screen=False), steps)
    stacked: gym.Env[Any, Any] = gym.wrappers.FrameStackObservation(
        _Preprocessed(env, blanked, skip, noops, True), STACK
    )
    return gym.wrappers.TimeLimit(stacked, steps)


class _Preprocessed(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Idles at the start, skips frames, and shrinks the brighter of the last two. Gymnasium's own needs OpenCV.

    game: the one whose score is blanked, if any is.
    """

    def __init__(self, env: gym.Env[Any, Any], game: str | None, skip: int, noops: int, sees_screen: bool) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, game=game, skip=skip, noops=noops, sees_screen=sees_screen)
        super().__init__(env)
        self._skip, self._noops, self._sees_screen = skip, noops, sees_screen
        self._visible = ~score.in_picture(SIDE, SIDE) if (score := scores.table().get(str(game))) else True
        if sees_screen:
            self.observation_space = gym.spaces.Box(0, 255, (SIDE, SIDE), np.uint8)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        seen, info = self.env.reset(seed=seed, options=options)
        idle = np.zeros(self.action_space.shape or (), self.action_space.dtype)[()]
        for _ in range(self.np_random.integers(self._noops + 1)):
            seen, *_, info = self.env.step(idle)
        return self._observation([seen]), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        screens, total = [], 0.0
        for _ in range(self._skip):
            seen, reward, terminated, truncated, info = self.env.step(action)
            screens.append(seen)
            total += float(reward)
            if terminated or truncated:
                break
        return self._observation(screens[-2:]), total, terminated, truncated, info

    def _observation(self, latest: list[np.ndarray]) -> np.ndarray:
        if not self._sees_screen:
            return latest[-1]
        grey = Image.fromarray(np.maximum(latest[0], latest[-1])).convert("L")
        return np.asarray(grey.resize((SIDE, SIDE), Image.Resampling.BOX)) * self._visible


class AtariBatch:
    """Raw scores, whole games, and the score blanked in observations.

    The emulator gives colour only as its observation. So with `screens` it is asked for the full screen,
    and the small frames are made here, which is slower.
    """

    episode_seeds = None
    masks = None

    def __init__(
        self, spec: EnvSpec, n: int, max_n_noops: int, threads: int, screens: bool, time_limit: int | None
    ) -> None:
        assert spec.game is not None and spec.emulator is not None
        options = {"noop_max": max_n_noops} | spec.emulator
        if time_limit:
            options["max_num_frames_per_episode"] = spec.skip * min(time_limit, spec.max_episode_steps or time_limit)
        if screens:
            options |= {"grayscale": False, "img_height": SCREEN[0], "img_width": SCREEN[1]}
        with muted_stderr():
            self._env = AtariVectorEnv(
                spec.game,
                n,
                num_threads=threads,
                stack_num=1,
                reward_clipping=False,
                autoreset_mode=gym.vector.AutoresetMode.SAME_STEP,
                **options,
            )
        self._screens = screens
        self._spec = spec
        self._stacks = np.zeros((n, STACK, SIDE, SIDE), np.uint8)

    def reset(self, seeds: Sequence[int]) -> np.ndarray:
        seen, _ = self._env.reset(seed=np.array(seeds) % 2**31)
        self._stacks = np.repeat(self._newest_frames(seen), STACK, axis=1)
        return self._stacks

    def step(self, actions: np.ndarray) -> Step:
        self.send(actions)
        return self.receive()

    def send(self, actions: np.ndarray) -> None:
        """Starts a step, in the emulator's own threads."""
        self._env.send(actions)

    def receive(self) -> Step:
        seen, rewards, terminated, truncated, info = self._env.recv()
        ended = terminated | truncated
        reached = np.array(seen)
        if ended.any():
            reached[ended] = info["final_obs"][ended]  # final_obs is dense, and junk where nothing ended
        outcomes = self._stacks = np.concatenate([self._stacks[:, 1:], self._newest_frames(reached)], axis=1)
        if ended.any():
            self._stacks = outcomes.copy()
            self._stacks[ended] = self._newest_frames(seen[ended])
        screens = reached[:, 0] if self._screens else None
        return Step(
            outcomes,
            self._stacks,
            rewards.astype(np.float32),
            terminated.copy(),
            truncated.copy(),
            screens=screens,
        )

    def _newest_frames(self, seen: np.ndarray) -> np.ndarray:
        """[env, 1, 84, 84], blanked."""
        frames = shrink(seen) if self._screens else seen.copy()
        return self._spec.observations.hide_score(frames)

    def close(self) -> None:
        self._env.close()


class AtariGame(gym.Env[np.ndarray, Any]):
    """One game as a Gymnasium environment, with the observations that agents train on."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": FPS // SKIP}  # noqa: RUF012

    def __init__(self, spec: EnvSpec, render_mode: str | None) -> None:
        self.observation_space, self.action_space = spec.observations.space, spec.actions.space
        self.render_mode, self.metadata = render_mode, self.metadata | {"render_fps": spec.fps}
        self._batch = AtariBatch(spec, 1, _USUAL_NOOPS, 1, render_mode is not None, None)
        self._screen = np.zeros((*SCREEN, 3), np.uint8)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        return self._batch.reset([draw_seed(self.np_random) if seed is None else seed])[0], {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        step = self._batch.step(np.array([action]))
        if step.screens is not None:
            self._screen = step.screens[0]
        return step.outcomes[0], float(step.true_rewards[0]), bool(step.terminated[0]), bool(step.truncated[0]), {}

    def render(self) -> Any:
        return self._screen if self.render_mode else None

    def close(self) -> None:
        self._batch.close()
