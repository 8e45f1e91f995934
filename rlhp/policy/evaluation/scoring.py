"""Scoring a policy on the true reward. Episode i starts from seed + i, whatever the batch's size."""

import math
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import replace
from statistics import fmean

import numpy as np

from rlhp.core.actions import Actions
from rlhp.core.seeding import generator
from rlhp.core.segments import Capture, Recording
from rlhp.core.spec import EnvSpec
from rlhp.envs.acting import Act, advance, begin
from rlhp.envs.make import make_batch, most_instances
from rlhp.envs.recorder import EPISODE_SECONDS, Joiner, Recorder
from rlhp.envs.single_games import SingleGames
from rlhp.policy.learners.interface import Behaviour
from rlhp.policy.memory.recall import Recall, Recalling, slots_of
from rlhp.runtime.messages import Evaluation

_MAX_ENVS = 50
_STEPS_WITHOUT_A_LIMIT = 10_000


def player(policy: Behaviour, spec: EnvSpec, seed: int, deterministic: bool | None = None) -> Act:
    """By default it takes the likeliest action, where that does not get stuck."""
    greedy = spec.plays_greedily if deterministic is None else deterministic
    rng = None if greedy else generator(seed, "evaluation")

    def act(observations: np.ndarray, masks: np.ndarray | None) -> np.ndarray:
        return policy.act(observations, rng, masks).actions

    return Recalling(act, Recall(spec, slots)) if (slots := slots_of(policy)).in_use else act


def longest_episode(spec: EnvSpec) -> int:
    return spec.max_episode_steps or max(_STEPS_WITHOUT_A_LIMIT, spec.traits.own_limit or 0)


def evaluate(
    spec: EnvSpec, act: Act, episodes: int, seed: int, max_n_noops: int, workers: int = 0
) -> Generator[float, None, Evaluation]:
    """Pauses after each step, with the share that is done."""
    returns: list[float] = []
    lengths: list[int] = []
    successes: list[bool] = []
    metrics: dict[int, dict[str, float]] = {}  # by episode
    taken = np.zeros(spec.n_actions, int)
    n = math.ceil(episodes / math.ceil(episodes / most_instances(spec, _MAX_ENVS)))
    limit = longest_episode(spec)
    batch = SingleGames(spec, n, max_n_noops) if spec.emulated else make_batch(spec, n, max_n_noops, workers=workers)
    with closing(batch) as envs:
        for first in range(0, episodes, n):
            observations = begin(act, envs, range(seed + first, seed + first + n))
            count = min(n, episodes - first)
            totals, steps, running = np.zeros(n), np.zeros(n, int), np.arange(n) < count
            for t in range(limit):
                actions, step = advance(act, envs, observations)
                totals += step.true_rewards * running
                steps += running
                successes += [won for i, won in step.successes.items() if running[i]]
                metrics |= {first + i: so_far for i, so_far in enumerate(step.metrics) if running[i]}
                if spec.n_actions:
                    taken += spec.actions.features(actions[running])[:, : spec.n_actions].sum(0).astype(int)
                running &= ~step.ended
                observations = step.observations
                if not running.any():
                    break
                yield (first + count - running.sum() * max(0, 1 - t / (spec.episode_steps or limit))) / episodes
            returns += totals[:count].tolist()
            lengths += steps[:count].tolist()
    return Evaluation(
        episodes,
        *(fmean(returns), float(np.std(returns)), min(returns), max(returns), fmean(lengths)),
        success_rate=sum(successes) / episodes if successes else None,
        action_counts=_by_value(spec.actions, taken) if spec.n_actions else None,
        metrics={name: _mean(totals[name] for totals in metrics.values()) for name in spec.recipe.metrics},
    )


def _mean(totals: Iterable[float]) -> float | None:
    """None if any is not finite, which JSON cannot hold."""
    values = list(totals)
    return fmean(values) if all(map(math.isfinite, values)) else None


def _by_value(actions: Actions, taken: np.ndarray) -> dict[str, int] | list[dict[str, int]]:
    tables = [
        {str(value): count for value, count in enumerate(counts.tolist(), first)}
        for counts, first in zip(np.split(taken, actions.offsets[1:]), actions.firsts.tolist(), strict=True)
    ]
    return tables if actions.shape else tables[0]


def film(
    spec: EnvSpec, act: Act, seed: int, max_n_noops: int, capture: Capture, seconds: float = EPISODE_SECONDS
) -> Generator[None, None, Recording]:
    """One episode, or its first `seconds`, as one long segment without padding."""
    most = min(math.ceil(seconds * spec.fps), spec.max_episode_steps or _STEPS_WITHOUT_A_LIMIT)
    with closing(make_batch(spec, 1, max_n_noops, capture)) as envs:
        observations = begin(act, envs, [seed])
        recorder = Recorder(spec, envs, observations, most)
        while not recorder.recordings:
            actions, step = advance(act, envs, observations)
            recorder.add(actions, step)
            observations = step.observations
            yield
    (whole,) = Joiner().whole(recorder.recordings)
    return replace(whole, segment=replace(whole.segment, length=whole.segment.steps))
