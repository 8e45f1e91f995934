"""Scoring a policy on the true reward. Episode i starts from seed + i, whatever the batch's size."""

import math
from collections.abc import Callable, Generator
from contextlib import closing
from typing import TypeVar

import numpy as np

from rlhp.envs.make import make_batch
from rlhp.envs.spec import EnvSpec
from rlhp.messages import Evaluation, Footage
from rlhp.policy.recorder import Recorder

Act = Callable[[np.ndarray], np.ndarray]
Outcome = TypeVar("Outcome")

_MAX_ENVS = 50
_STEPS_WITHOUT_A_LIMIT = 10_000
_VIDEO_SECONDS = 60


def random_policy(spec: EnvSpec, rng: np.random.Generator) -> Act:
    if spec.n_actions:
        return lambda observations: rng.integers(spec.n_actions, size=len(observations))
    centre, half_width = spec.action_range()

    def act(observations: np.ndarray) -> np.ndarray:
        actions = centre + half_width * rng.uniform(-1, 1, (len(observations), spec.action_size))
        return actions.clip(spec.action_low, spec.action_high).astype(np.float32)

    return act


def evaluate(
    spec: EnvSpec, act: Act, episodes: int, seed: int, max_n_noops: int, threads: int
) -> Generator[None, None, Evaluation]:
    """Pauses after each step, so that the caller stays responsive."""
    returns: list[float] = []
    lengths: list[int] = []
    n = math.ceil(episodes / math.ceil(episodes / _MAX_ENVS))
    with closing(make_batch(spec, n, max_n_noops, threads)) as envs:
        for first in range(0, episodes, n):
            observations = envs.reset(range(seed + first, seed + first + n))
            totals, steps, running = np.zeros(n), np.zeros(n, int), np.ones(n, bool)
            for _ in range(spec.max_episode_steps or _STEPS_WITHOUT_A_LIMIT):
                step = envs.step(act(observations))
                totals += step.true_rewards * running
                steps += running
                running &= ~step.ended
                observations = step.observations
                if not running.any():
                    break
                yield
            returns += totals.tolist()
            lengths += steps.tolist()
    scores = np.array(returns[:episodes])
    statistics = scores.mean(), scores.std(), scores.min(), scores.max(), np.mean(lengths[:episodes])
    return Evaluation(episodes, *map(float, statistics))


def film(spec: EnvSpec, act: Act, seed: int, max_n_noops: int) -> Generator[None, None, Footage]:
    """One episode's footage, or its first minute's."""
    with closing(make_batch(spec, 1, max_n_noops, watched=True)) as envs:
        observations = envs.reset([seed])
        recorder = Recorder(spec, envs, observations, round(_VIDEO_SECONDS * spec.fps))
        while not recorder.recordings and recorder.latest_episode is None:
            actions = act(observations)
            step = envs.step(actions)
            recorder.add(actions, step)
            observations = step.observations
            yield
    footage = recorder.latest_episode or recorder.recordings[0].footage
    assert footage is not None
    return footage


def finish(work: Generator[None, None, Outcome]) -> Outcome:
    """Runs work that pauses to its end, for a caller with nothing else to do."""
    while True:
        try:
            next(work)
        except StopIteration as end:
            result: Outcome = end.value
            return result
