"""A batch of robots, with no Python between them. It gives the steps that a `GymBatch` of `RobotEnv`s would."""

from collections.abc import Sequence

import numpy as np

from rlhp.core.errors import RunError
from rlhp.core.seeding import draw_seed, generator
from rlhp.core.signals import SCENE, named_in
from rlhp.core.spec import EnvSpec
from rlhp.envs.batch import Past, Step
from rlhp.envs.robot.simulator import Simulator, compiled
from rlhp.runtime import heartbeat

_FEW_BLOWN_UP, _MOST_BLOWN_UP = 10, 0.2  # episodes, and their share


class RobotBatch:
    masks = None

    def __init__(self, spec: EnvSpec, archive: bytes, n: int, time_limit: int | None, threads: int) -> None:
        options, self._spec = spec.recipe.kwargs, spec
        self._simulator = Simulator(*compiled(archive, options.get("timestep")), options, min(n, threads))
        self._limit = min(filter(None, (time_limit, spec.max_episode_steps)))
        self._episodes = self._blown_up = 0
        self.episode_seeds: list[int] = []

    def reset(self, seeds: Sequence[int]) -> np.ndarray:
        self._rngs, self.episode_seeds = [generator(seed, "episodes") for seed in seeds], list(seeds)
        firsts = [self._simulator.first(np.random.default_rng(seed)) for seed in seeds]
        self._states, self._signals = (np.stack(part) for part in zip(*firsts, strict=True))
        self._steps = np.zeros(len(seeds), int)
        self._totals = [dict.fromkeys(self._spec.recipe.metrics, 0.0) for _ in seeds]
        return self._observed()

    def _begin(self, i: int) -> None:
        self.episode_seeds[i], self._steps[i] = draw_seed(self._rngs[i]), 0
        self._states[i], self._signals[i] = self._simulator.first(np.random.default_rng(self.episode_seeds[i]))
        self._totals[i] = dict.fromkeys(self._spec.recipe.metrics, 0.0)

    def _observed(self) -> np.ndarray:
        return self._signals[:, self._simulator.scene.observed].astype(np.float32)

    def resume(self, pasts: Sequence[Past]) -> np.ndarray:
        self.reset([past.seed for past in pasts])
        for i, past in enumerate(pasts):
            for _ in range(past.episodes):
                self._begin(i)
            for action in past.actions:
                self._advance(np.array([i]), action[None])
        return self._observed()

    def _advance(self, envs: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, list[dict[str, dict[str, float]]]]:
        """Whether each step was sound, and its `info` if anything reads that."""
        spec, names = self._spec, self._simulator.scene.names
        states, signals, is_sound = self._simulator.step(self._states[envs], actions)
        self._states[envs[is_sound]], self._signals[envs[is_sound]] = states[is_sound], signals[is_sound]
        self._steps[envs] += 1
        heartbeat.beat()
        if not (spec.info_keys or spec.recipe.metrics):
            return is_sound, []
        infos = [{SCENE: dict(zip(names, row, strict=True))} for row in self._signals[envs].tolist()]
        for i, seen, action, info in zip(envs, self._observed()[envs], actions, infos, strict=True):
            read = spec.recipe.metrics.items()
            self._totals[i] = {name: self._totals[i][name] + one.read(seen, action, info) for name, one in read}
        return is_sound, infos

    def step(self, actions: np.ndarray) -> Step:
        spec, n = self._spec, len(actions)
        is_sound, infos = self._advance(np.arange(n), actions)
        outcomes = observations = self._observed()
        truncated, metrics = ~is_sound | (self._steps >= self._limit), [own for own in self._totals if own]
        if truncated.any():
            self._count(int(truncated.sum()), int((~is_sound).sum()))
            for i in np.flatnonzero(truncated).tolist():
                self._begin(i)
            observations = self._observed()
        named = [named_in(info, spec.info_keys) for info in infos if spec.info_keys]
        told = [dict[str, float]() for _ in range(n * spec.keeps_infos)]
        return Step(
            outcomes, observations, np.zeros(n), np.zeros(n, bool), truncated, infos=told, metrics=metrics, named=named
        )

    def _count(self, ended: int, blown_up: int) -> None:
        self._episodes, self._blown_up = self._episodes + ended, self._blown_up + blown_up
        if self._blown_up > max(_FEW_BLOWN_UP, _MOST_BLOWN_UP * self._episodes):
            raise RunError(
                f"{self._spec.id} is unstable: {self._blown_up} of {self._episodes} episodes blew up. Start again with "
                f"""--env_kwargs '{{"timestep": {self._simulator.model.opt.timestep / 2:g}}}', and with """
                "--load_prefs_dir to keep the labels."
            )

    def close(self) -> None:
        self._simulator.close()
