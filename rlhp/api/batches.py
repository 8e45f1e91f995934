"""Paying a vector environment's steps, whichever library it is from."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from rlhp.api.episodes import Episodes
from rlhp.api.loop import Loop, finite
from rlhp.core.segments import Frames
from rlhp.envs.following import Follower, VectorFollower, VectorStep
from rlhp.envs.pictures import Camera
from rlhp.envs.track import Taken


def vector_reset(
    episodes: Episodes, follower: VectorFollower, seed: Any, options: dict[str, Any] | None
) -> tuple[Any, dict[str, Any]]:
    chosen = (options or {}).get("reset_mask")  # which the environment takes out of the options
    observations, info = follower.reset(seed, options)
    episodes.begin(follower.seen, chosen)
    return episodes.with_memory(observations), info


def vector_result(
    episodes: Episodes, follower: VectorFollower, step: VectorStep, rewards: np.ndarray
) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
    """What a wrapper's `step` returns, around one of Gymnasium's."""
    observations, rewards, terminated, truncated, info = follower.paid(rewards)
    finals = ((i, info["final_obs"], i) for i in np.flatnonzero(step.restarted & step.is_real).tolist())
    return episodes.go_on(step, follower.seen, observations, finals), rewards, terminated, truncated, info


class BatchLoop:
    """replays: whether episodes get seeds, so that clips can be made of them."""

    def __init__(self, loop: Loop, follower: Follower, episodes: Episodes) -> None:
        self._loop, self._follower, self._episodes = loop, follower, episodes
        self.replays = loop.own.replays and (loop.job.watched or loop.job.teacher is not None)
        self._frames: Any = ()
        drawn = (SimpleNamespace(render=lambda i=i: self._frames[i]) for i in range(len(loop.tracks)))
        self._cameras = [Camera(one, loop.spec.recipe.clip_size) for one in drawn]  # type: ignore[arg-type]

    def seeds(self, given: Any) -> Any:
        """For a reset. given: None, or a seed or None for each environment."""
        if given is not None and given[0] is not None:
            self._loop.seed_episodes(given[0])
        if not self.replays:
            return given
        fresh = self._new_seeds()
        return fresh if given is None else [new if old is None else old for old, new in zip(given, fresh, strict=True)]

    def _new_seeds(self) -> list[int]:
        return [self._loop.next_seed() for _ in self._cameras]

    def begin(self, which: Any, seeds: Any) -> None:
        for i in np.flatnonzero(which).tolist():
            self._loop.tracks[i].begin(seeds[i] if self.replays else None)

    def step(self, actions: Any) -> tuple[VectorStep, np.ndarray]:
        loop, follower = self._loop, self._follower
        draws = loop.before_step()
        rewards = self._episodes.pay(step := follower.step(actions))
        if draws:
            self._frames = loop.observed_frames(follower.observations) if loop.films_observations else follower.frames()
        for i in np.flatnonzero(step.is_real).tolist():
            frame = None
            if draws:  # where a new episode has begun, the old one's last picture is gone
                frame = loop.tracks[i].latest_shot if step.restarted[i] else Frames.of(self._cameras[i].draw())
            kept = follower.info(i) if loop.spec.keeps_infos else None
            true_reward = finite(follower.true_rewards[i])
            named = {key: values[i] for key, values in step.info.items()}
            taken = Taken(step.before[i], step.actions[i], step.outcomes[i], true_reward, frame, kept, named)
            loop.record(i, taken, rewards[i], step.terminated[i], step.ended[i])
        if self.replays and step.restarted.any():
            follower.reseed(step.restarted, seeds := self._new_seeds())
            self.begin(step.restarted, seeds)
        return step, rewards
