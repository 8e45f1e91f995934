"""A wrapper that puts any learner in the loop."""

import math
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from rlhp.api.loop import Loop, deflated
from rlhp.core.errors import RunError, UsageError, refusing
from rlhp.core.seeding import draw_seed, generator
from rlhp.envs.following import VectorFollower, with_true_rewards
from rlhp.envs.infos import info_of, plain_info
from rlhp.envs.pictures import Camera
from rlhp.envs.track import Taken


class _InTheLoop:
    _loop: Loop

    def _open(self, env: Any, n_envs: int, total_steps: int, settings: dict[str, Any]) -> None:
        self._loop = Loop(env, n_envs, total_steps, settings)
        self._seeds = generator(self._loop.job.settings.run.seed, f"episodes after {self._loop.version}")

    @property
    def path(self) -> Path:
        """The run folder."""
        return self._loop.job.folder.path

    @property
    def url(self) -> str | None:
        """The page's link; None if no page is served."""
        site = self._loop.job.site
        return site.link if site else None

    @property
    def version(self) -> int:
        """Rises with each ensemble, and only within `step`. At 0 there is none yet, and every step pays 0."""
        return self._loop.version

    def reward(self, observations: Any, actions: Any, next_observations: Any, terminated: Any = None) -> np.ndarray:
        """As `Run.reward`, for the present `version`. Give `terminated` to get just what `step` pays."""
        return self._loop.payer(observations, actions, next_observations, terminated)


def _finite(reward: Any) -> float:
    if not math.isfinite(number := reward if isinstance(reward, float) else np.asarray(reward, float).item()):
        raise RunError("The environment gave a reward that is NaN or infinite.")
    return float(number)


class PreferenceReward(_InTheLoop, gym.Wrapper[Any, Any, Any, Any]):
    """Pays a reward that is learned meanwhile, from labels on the episodes that pass through it.

    total_steps: how many the learner will take, which the labels are spread over. `step` waits while some are due.
    settings: those of `train` for labels and the reward. A `log_dir` that holds such a run carries it on.

    The environment's own reward is in `info["true_reward"]`. Given a vector environment, it makes a vector wrapper.
    """

    def __new__(cls, env: Any = None, *arguments: Any, **settings: Any) -> Any:
        if isinstance(env, VectorEnv):
            return _VectorPreferenceReward(env, *arguments, **settings)
        return super().__new__(cls)

    def __init__(self, env: Any, total_steps: int, **settings: Any) -> None:
        if not isinstance(env, gym.Env):
            raise UsageError(f"PreferenceReward wraps a Gymnasium environment or vector, not a {type(env).__name__}.")
        super().__init__(env)
        self._open(env, 1, total_steps, settings)
        self._camera = Camera(env, self._loop.spec.recipe.clip_size)
        self._seen: Any = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Every episode gets a seed, so that it can be replayed. They follow from the last one that was given."""
        loop = self._loop
        if seed is not None:
            self._seeds = generator(seed, "episodes")
        elif loop.own.replays:
            seed = draw_seed(self._seeds)
        if options and loop.job.watched and not loop.own.draws:
            raise UsageError("An episode that was reset with options cannot be replayed. Use render_mode='rgb_array'.")
        observation, info = self.env.reset(seed=seed, options=options)
        self._seen = self._encoded(observation)
        loop.tracks[0].begin(seed if loop.own.replays and (loop.job.watched or not options) else None)
        return observation, info

    def _encoded(self, observation: Any) -> np.ndarray:
        try:
            return self._loop.spec.observations.encode([observation])
        except (ValueError, TypeError, LookupError, FloatingPointError) as error:
            raise RunError(f"The environment gave an observation that does not fit its space: {error}.") from error

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        loop = self._loop
        draws, actions = loop.before_step(), loop.spec.actions.encode([action])
        observation, true_reward, terminated, truncated, info = self.env.step(action)
        before, self._seen = self._seen, self._encoded(observation)
        reward = loop.payer.of_encoded(before, actions, self._seen, np.array([terminated], bool)).item()
        frame, kept = (
            deflated(self._camera.draw()) if draws else None,
            plain_info(info) if loop.spec.keeps_infos else None,
        )
        taken = Taken(before[0], actions[0], self._seen[0], _finite(true_reward), frame, kept)
        loop.record(0, taken, reward, bool(terminated), bool(terminated or truncated))
        return observation, reward, terminated, truncated, {**info, "true_reward": true_reward}

    def close(self) -> None:
        """Saves, and ends the run."""
        self._loop.close(self.env.close)


class _VectorPreferenceReward(_InTheLoop, VectorWrapper):
    def __init__(self, env: VectorEnv[Any, Any, Any], total_steps: int, **settings: Any) -> None:
        super().__init__(env)
        self._open(env, env.num_envs, total_steps, settings)
        loop = self._loop
        self._follower = VectorFollower(env, loop.spec)
        self._replays = loop.own.replays and (loop.job.watched or loop.job.teacher is not None)
        self._frames: list[Any] = []
        drawn = (SimpleNamespace(render=lambda i=i: self._frames[i]) for i in range(env.num_envs))
        self._cameras = [Camera(one, loop.spec.recipe.clip_size) for one in drawn]  # type: ignore[arg-type]

    def _new_seeds(self) -> list[int]:
        return [draw_seed(self._seeds) for _ in range(self.num_envs)]

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        chosen = np.flatnonzero((options or {}).get("reset_mask", [True] * self.num_envs))
        seeds = list(range(seed, seed + self.num_envs)) if isinstance(seed, int) else seed
        if seeds is not None and seeds[0] is not None:
            self._seeds = generator(seeds[0], "episodes")
        if self._replays:
            seed = seeds = [
                new if old is None else old
                for old, new in zip(seeds or [None] * self.num_envs, self._new_seeds(), strict=True)
            ]
        with refusing("The environment's observations do not fit its space"):
            returned = self._follower.reset(seed, options)
        for i in chosen:
            self._loop.tracks[i].begin(seeds[i] if self._replays else None)
        return returned

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        loop, follower = self._loop, self._follower
        draws = loop.before_step()
        (observations, true_rewards, terminated, truncated, info), step = follower.step(actions)
        rewards = loop.payer.of_encoded(step.before, step.actions, step.outcomes, step.terminated) * step.is_real
        self._frames = list(self.env.render() or ()) if draws else []
        has_restarted = step.ended if follower.mode is AutoresetMode.SAME_STEP else ~step.is_real
        for i in np.flatnonzero(step.is_real).tolist():
            frame = deflated(self._cameras[i].draw()) if draws and not has_restarted[i] else None
            if draws and has_restarted[i]:  # its last picture is gone
                frame = loop.tracks[i].latest_frame
            kept = (
                info_of(info.get("final_info", info) if has_restarted[i] else info, i)
                if loop.spec.keeps_infos
                else None
            )
            taken = Taken(step.before[i], step.actions[i], step.outcomes[i], _finite(true_rewards[i]), frame, kept)
            loop.record(i, taken, rewards[i], step.terminated[i], step.ended[i])
        if self._replays and has_restarted.any():
            seeds = self._new_seeds()
            observations = follower.reseed(has_restarted, seeds, info)
            for i in np.flatnonzero(has_restarted).tolist():
                loop.tracks[i].begin(seeds[i])
        return observations, rewards, terminated, truncated, with_true_rewards(info, true_rewards)

    def close(self, **options: Any) -> None:
        self._loop.close(lambda: self.env.close(**options))
