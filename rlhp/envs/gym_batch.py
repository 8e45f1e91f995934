"""A batch of Gymnasium environments, in this process."""

import contextlib
import copy
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from rlhp.core.errors import RunError
from rlhp.core.seeding import draw_seed, generator
from rlhp.core.signals import named_in
from rlhp.core.spec import EnvSpec
from rlhp.envs import makers, masks, suites
from rlhp.envs.batch import Past, Step
from rlhp.envs.charts import Readings
from rlhp.envs.infos import plain_info
from rlhp.envs.mujoco.physics import Physics
from rlhp.envs.pictures import NO_PICTURE, Camera
from rlhp.envs.suites.base import Ending
from rlhp.envs.wrappers import LEFT_OUT_REPEATS, REPEATED_METRICS, success_of
from rlhp.runtime import heartbeat


class _Instance:
    """One environment of a batch. All that it gives is copied at once, since it may reuse its buffers."""

    def __init__(self, env: gym.Env[Any, Any], spec: EnvSpec, readings: Readings | None) -> None:
        self.env, self._spec = env, spec
        self._suite = suite if (suite := suites.of_env(env)).judges(env) else suites.OTHER
        self._mask_reader = masks.MaskReader(env, spec.actions)
        self.camera = Camera(env, spec.recipe.clip_size)
        self.mask: np.ndarray | None = None
        self._succeeded: bool | None = None
        self._keeps_infos = spec.keeps_infos
        self.info: dict[str, Any] = {}
        self.named: dict[str, float] = {}
        self._readings = readings
        self.entries: list[float] = []
        self.totals: dict[str, float] = {}  # the running episode's metrics

    def reset(self, seed: int) -> Any:
        observation, info = self.env.reset(seed=seed)
        self._succeeded = None
        self.totals = dict.fromkeys(self._spec.recipe.metrics, 0.0)
        return self._take(observation, info)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, bool | None, int]:
        """After Gymnasium's first four: at an end, whether the episode succeeded; and the repeats left out."""
        metrics = self._spec.recipe.metrics
        taken = copy.deepcopy(action) if metrics else action  # an environment may write to it
        observation, reward, terminated, truncated, info = self.env.step(action)
        if metrics:
            amounts = {name: signal.read(observation, taken, info) for name, signal in metrics.items()}
            amounts |= info.get(REPEATED_METRICS, {})
            self.totals = {name: total + amounts[name] for name, total in self.totals.items()}
        self.info = plain_info(info) if self._keeps_infos else {}
        self.named = named_in(info, self._spec.info_keys) if self._spec.info_keys else {}
        self.entries = self._readings.in_info(info) if self._readings else []
        if (success := success_of(info)) is not None:  # at any step, as Meta-World defines it
            self._succeeded = self._succeeded or success
        succeeded = None
        if terminated or truncated:
            succeeded = bool(np.all(info["is_success"])) if "is_success" in info else self._succeeded
            if succeeded is None:
                succeeded = self._suite.succeeded(self.env, Ending(np.asarray(reward).item(), bool(terminated), info))
        reward = reward.copy() if isinstance(reward, np.ndarray) else reward
        return self._take(observation, info), reward, terminated, truncated, succeeded, info.get(LEFT_OUT_REPEATS, 0)

    def _take(self, observation: Any, info: dict[str, Any]) -> Any:
        self.mask = self._mask_reader.read(observation, info)
        if self._mask_reader.misfit and not self._spec.unfit_mask:  # one that fitted at first
            raise RunError(masks.misfit_text(self._spec.id, self._mask_reader.misfit))
        heartbeat.beat()
        return observation.copy() if isinstance(observation, np.ndarray) else copy.deepcopy(observation)

    def state(self) -> np.ndarray:
        physics = Physics.of(self.env)
        assert physics is not None
        return physics.state()


def _close(env: gym.Env[Any, Any]) -> None:
    env.close()
    heartbeat.beat()


class GymBatch:
    """Gymnasium's own vector classes seed only the first episode, and a replay needs each one's seed."""

    def __init__(self, spec: EnvSpec, n: int, time_limit: int | None, cameras: int, keeps_states: bool) -> None:
        """The first `cameras` environments draw each step."""
        self._spec = spec
        self._cameras = cameras
        self._keeps_states = keeps_states
        self._readings = Readings(spec) if cameras and not spec.is_image else None
        self._envs: list[_Instance] = []
        with contextlib.ExitStack() as made:
            for i in range(n):
                env = makers.build_seen(spec.recipe, "rgb_array" if i < cameras and spec.renders else None)
                made.callback(_close, env)
                env = gym.wrappers.TimeLimit(env, time_limit) if time_limit else env
                self._envs.append(_Instance(env, spec, self._readings if i < cameras else None))
                heartbeat.beat()
            self._closing = made.pop_all()
        self._rngs: list[np.random.Generator] = []
        self.episode_seeds: list[int] = []

    @property
    def masks(self) -> np.ndarray | None:
        each = [env.mask for env in self._envs]
        return None if all(mask is None for mask in each) else masks.stacked(each, (self._spec.n_actions,))

    def reset(self, seeds: Sequence[int]) -> np.ndarray:
        # One for each environment, so that a run is the same however they are shared out among workers.
        self._rngs = [generator(seed, "episodes") for seed in seeds]
        self.episode_seeds = list(seeds)
        return self._gather([env.reset(seed) for env, seed in zip(self._envs, seeds, strict=True)])

    def resume(self, pasts: Sequence[Past]) -> np.ndarray:
        self.reset([past.seed for past in pasts])
        seen, layout = [], self._spec.actions
        for i, (env, past) in enumerate(zip(self._envs, pasts, strict=True)):
            for _ in range(past.episodes):
                self.episode_seeds[i] = draw_seed(self._rngs[i])
            observation, has_ended = env.reset(self.episode_seeds[i]), False
            for action in layout.decode(past.actions):
                if has_ended or not (env.mask is None or layout.allow(env.mask, action)):  # it does not repeat
                    break
                observation, _, terminated, truncated, *_ = env.step(action)
                has_ended = terminated or truncated
            seen.append(observation)
        return self._gather(seen)

    def step(self, actions: np.ndarray) -> Step:
        results = [env.step(action) for env, action in zip(self._envs, self._spec.actions.decode(actions), strict=True)]
        seen, rewards, terminated, truncated, succeeded, left_out = zip(*results, strict=True)
        outcomes = observations = self._gather(seen)
        filmed = self._envs[: self._cameras]
        screens = [env.camera.draw() if self._spec.renders else NO_PICTURE for env in filmed]
        shown = outcomes[: len(filmed)], actions[: len(filmed)], [env.entries for env in filmed]
        readings = [*self._readings.rows(*shown)] if self._readings else []
        states = [env.state() for env in self._envs] if self._keeps_states else None
        true_rewards = np.array(rewards, float).reshape(-1)
        if not np.isfinite(true_rewards).all():
            raise RunError(f"{self._spec.id} gave a reward that is NaN or infinite.")
        ended = [i for i in range(len(results)) if terminated[i] or truncated[i]]
        successes = {i: succeeded[i] for i in ended if succeeded[i] is not None}
        metrics = [env.totals for env in self._envs if env.totals]
        if ended:
            observations = outcomes.copy()
            for i in ended:
                self.episode_seeds[i] = draw_seed(self._rngs[i])
            observations[ended] = self._gather([self._envs[i].reset(self.episode_seeds[i]) for i in ended])
        ends = np.array(terminated, bool), np.array(truncated, bool)
        infos = [env.info for env in self._envs if self._spec.keeps_infos]
        named = [env.named for env in self._envs if env.named]
        extras = successes, screens or None, states, sum(left_out), infos, metrics, named, readings
        return Step(outcomes, observations, true_rewards, ends[0], ends[1], *extras)

    def _gather(self, observations: Sequence[Any]) -> np.ndarray:
        try:
            return self._spec.observations.encode(observations)
        except FloatingPointError as error:
            mend = "Give a number there, or infinity for a reading that is out of range."
            raise RunError(f"{self._spec.id} gave an observation that is NaN: {error}. {mend}") from None
        except (ValueError, TypeError, LookupError) as error:
            cause = f"{self._spec.id} gave an observation that does not fit its observation_space: {error}."
            raise RunError(cause) from error

    def close(self) -> None:
        self._closing.close()
