"""A wrapper that puts any learner in the loop."""

from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper

from rlhp.api.batches import BatchLoop, vector_reset, vector_result
from rlhp.api.episodes import Episodes
from rlhp.api.hindsight import Shielding
from rlhp.api.loop import InTheLoop, Loop, finite
from rlhp.core.errors import RunError, UsageError, refusing
from rlhp.core.segments import Frames
from rlhp.core.signals import named_in
from rlhp.envs.following import VectorFollower
from rlhp.envs.infos import plain_info
from rlhp.envs.own import check_kind
from rlhp.envs.pictures import Camera
from rlhp.envs.track import Taken
from rlhp.envs.vec_envs import is_vec_env


class PreferenceReward(InTheLoop, Shielding, gym.Wrapper[Any, Any, Any, Any]):
    """Pays a reward that is learned meanwhile, from labels on the episodes that pass through it.

    total_steps: how many the learner will take, which the labels are spread over. `step` waits while some are due.
    show_memory: what your terms remember, if anything, is added to each observation.
    settings: those of `train` for labels and the reward. A `log_dir` that holds such a run carries it on.

    The environment's own reward is in `info["true_reward"]`. Given a vector environment, of Gymnasium or of
    Stable-Baselines3, it gives one of the same library.
    """

    def __new__(cls, env: Any = None, *arguments: Any, **settings: Any) -> Any:
        if isinstance(env, VectorEnv):
            return _VectorPreferenceReward(env, *arguments, **settings)
        if is_vec_env(env):
            from rlhp.api.vec_env import VecPreferenceReward, inserted, places

            return inserted(env, places(env)[0], lambda inner: VecPreferenceReward(inner, *arguments, **settings))
        return super().__new__(cls)

    def __init__(self, env: Any, total_steps: int, *, show_memory: bool = True, **settings: Any) -> None:
        check_kind(env, "PreferenceReward")
        super().__init__(env)
        self._loop = loop = Loop(env, 1, total_steps, settings)
        self._shield(loop.payer)
        self._episodes = Episodes(loop.payer, env, show_memory)
        self._episodes.declare(self)
        observed = SimpleNamespace(render=lambda: loop.observed_frames([self._observation])[0])
        self._camera = Camera(observed if loop.films_observations else env, loop.spec.recipe.clip_size)  # type: ignore[arg-type]
        self._seen: Any = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Every episode gets a seed, so that it can be replayed. They follow from the last one that was given."""
        loop = self._loop
        if seed is not None:
            loop.seed_episodes(seed)
        elif loop.own.replays:
            seed = loop.next_seed()
        if options and loop.job.watched and not loop.own.draws:
            raise UsageError("An episode that was reset with options cannot be replayed. Use render_mode='rgb_array'.")
        observation, info = self.env.reset(seed=seed, options=options)
        self._seen = self._encoded(observation)
        loop.tracks[0].begin(seed if loop.own.replays and (loop.job.watched or not options) else None)
        self._episodes.begin(self._seen)
        return self._episodes.with_memory(observation, 0), info

    def _encoded(self, observation: Any) -> np.ndarray:
        self._observation = observation
        try:
            return self._loop.spec.observations.encode([observation])
        except (ValueError, TypeError, LookupError, FloatingPointError) as error:
            raise RunError(f"The environment gave an observation that does not fit its space: {error}.") from error

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        loop = self._loop
        draws, actions = loop.before_step(), loop.spec.actions.encode([action])
        observation, true_reward, terminated, truncated, info = self.env.step(action)
        before, self._seen = self._seen, self._encoded(observation)
        named = named_in(info, loop.spec.info_keys)
        reward, more = self._paid(self._episodes, before, actions, self._seen, terminated, named)
        frame, kept = (
            Frames.of(self._camera.draw()) if draws else None,
            plain_info(info) if loop.spec.keeps_infos else None,
        )
        taken = Taken(before[0], actions[0], self._seen[0], finite(true_reward), frame, kept, named)
        loop.record(0, taken, reward, bool(terminated), bool(terminated or truncated))
        observation = self._episodes.with_memory(observation, 0)
        return observation, reward, terminated, truncated, {**info, "true_reward": true_reward, **more}

    def close(self) -> None:
        """Saves, and ends the run."""
        self._loop.close(self.env.close)


class _VectorPreferenceReward(InTheLoop, Shielding, VectorWrapper):
    def __init__(
        self, env: VectorEnv[Any, Any, Any], total_steps: int, *, show_memory: bool = True, **settings: Any
    ) -> None:
        super().__init__(env)
        self._loop = loop = Loop(env, env.num_envs, total_steps, settings)
        self._shield(loop.payer)
        self._episodes = Episodes(loop.payer, env, show_memory)
        self._episodes.declare(self)
        self._follower = VectorFollower(env, loop.spec)
        self._batch = BatchLoop(loop, self._follower, self._episodes)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        chosen = np.array((options or {}).get("reset_mask", [True] * self.num_envs))
        seeds = self._batch.seeds(list(range(seed, seed + self.num_envs)) if isinstance(seed, int) else seed)
        with refusing("The environment's observations do not fit its space"):
            returned = vector_reset(self._episodes, self._follower, seeds if self._batch.replays else seed, options)
        self._batch.begin(chosen, seeds)
        return returned

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        step, rewards = self._batch.step(actions)
        if self._hindsight:
            self._hindsight.remember(step)
        return vector_result(self._episodes, self._follower, step, rewards)

    def close(self, **options: Any) -> None:
        self._loop.close(lambda: self.env.close(**options))
