"""Atari on ale-py's native vector environment, with the standard preprocessing."""

from collections.abc import Sequence
from typing import Any

import ale_py
import gymnasium as gym
import numpy as np
from ale_py.vector_env import AtariVectorEnv

from rlhp.envs.batch import Step
from rlhp.envs.frames import SCREEN, SIDE, SKIP, STACK, shrink
from rlhp.envs.spec import EnvSpec
from rlhp.machine import muted_stderr

ENTRY_POINT = "ale_py.env:AtariEnv"
OPTIONS = ("repeat_action_probability", "full_action_space", "max_num_frames_per_episode")

# Rows of the 84×84 frame that show the true reward. Enduro's are those from row 160 of the screen.
_SCORE_ROWS = {"pong": slice(0, 9), "enduro": slice(64, None)}
# Enduro ends before its weather changes, which would make old labels useless.
_EPISODE_FRAMES = {"enduro": 3000}

ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)


def _options(env_id: str, kwargs: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    registered = gym.spec(env_id).kwargs
    game = registered["game"]
    options = {name: registered[name] for name in OPTIONS if name in registered}
    if game in _EPISODE_FRAMES:
        options["max_num_frames_per_episode"] = _EPISODE_FRAMES[game]
    return game, options | kwargs


def hides_score(env_id: str) -> bool:
    return gym.spec(env_id).kwargs["game"] in _SCORE_ROWS


def describe(env_id: str, kwargs: dict[str, Any]) -> EnvSpec:
    game, options = _options(env_id, kwargs)
    with muted_stderr():
        space = AtariVectorEnv(game, 1, num_threads=1, **options).single_action_space
    assert isinstance(space, gym.spaces.Discrete)
    steps = options.get("max_num_frames_per_episode", 108_000) // SKIP
    return EnvSpec(env_id, kwargs, "atari", (STACK, SIDE, SIDE), STACK, int(space.n), (), (), 60 / SKIP, steps)


class AtariBatch:
    """Raw scores, whole games, and the score blanked in observations.

    The emulator gives colour only as its observation. So with `screens` it is asked for the full screen,
    and the small frames are made here, which is slower.
    """

    episode_seeds = None

    def __init__(
        self, spec: EnvSpec, n: int, max_n_noops: int, threads: int, screens: bool, time_limit: int | None
    ) -> None:
        game, options = _options(spec.id, spec.kwargs)
        if time_limit:
            options["max_num_frames_per_episode"] = SKIP * min(time_limit, spec.max_episode_steps or time_limit)
        if screens:
            options |= {"grayscale": False, "img_height": SCREEN[0], "img_width": SCREEN[1]}
        with muted_stderr():
            self._env = AtariVectorEnv(
                game,
                n,
                num_threads=threads,
                stack_num=1,
                noop_max=max_n_noops,
                reward_clipping=False,
                autoreset_mode=gym.vector.AutoresetMode.SAME_STEP,
                **options,
            )
        self._screens = screens
        self._score_rows = _SCORE_ROWS.get(game, slice(0, 0))
        self._stacks = np.zeros((n, STACK, SIDE, SIDE), np.uint8)

    def reset(self, seeds: Sequence[int]) -> np.ndarray:
        seen, _ = self._env.reset(seed=np.array(seeds) % 2**31)
        self._stacks = np.repeat(self._newest_frames(seen), STACK, axis=1)
        return self._stacks

    def step(self, actions: np.ndarray) -> Step:
        seen, rewards, terminated, truncated, info = self._env.step(actions)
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
        frames[:, :, self._score_rows] = 0
        return frames

    def close(self) -> None:
        self._env.close()
