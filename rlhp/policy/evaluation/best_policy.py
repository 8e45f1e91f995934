"""Choosing the policy that a run hands over: the last, unless its final reward clearly prefers one that it had before.

Training can lose a task that it had mastered. So a few policies are kept along the way, and at the end they all
play a short heat. The best of many is often just lucky, so the best two meet the last in a final, from fresh starts.
That goes on while one of them leads and chance could explain it.
"""

import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from rlhp.core.ends import absorbing_value
from rlhp.core.errors import StorageError
from rlhp.core.seeding import draw_seed, generator
from rlhp.core.signals import info_table
from rlhp.core.spec import EnvSpec
from rlhp.core.transitions import Transitions
from rlhp.envs.acting import Act, advance, begin
from rlhp.envs.batch import EnvBatch
from rlhp.envs.make import make_batch, most_instances
from rlhp.policy.evaluation.scoring import player
from rlhp.policy.learners.interface import Policy
from rlhp.policy.memory.recall import Recall, slots_of
from rlhp.policy.rewards.sources import RewardSource
from rlhp.runtime.messages import Message, Notice
from rlhp.storage.kept_policies import KeptPolicies, Weights

_SHARE_OF_STEPS = 0.04  # that the heat may play, and each round of the final, as a share of the run's
_POLICIES, _HEAT_EPISODES, _FINAL_EPISODES = (3, 8), (2, 4), (6, 16)  # the least and the most
_RIVALS, _MOST_ROUNDS = 2, 4
_MOST_STEPS, _LONGEST_SHARE = 1000, 0.01  # of one episode
_MOST_ENVS, _STEPS_PAID_AT_ONCE = 8, 25
_STANDARD_ERRORS = 2
_LEAST_GAP = 0.05  # as a share of that between the best policy and the worst


class BestInTraining(NamedTuple):
    """The policy whose training episodes did best under the newest reward. It has no weights before any has ended."""

    rank: list[float]
    steps: int
    weights: Weights


class Scores(NamedTuple):
    """Each is [episode]. returns: with the absorbing state's. values: the mean discounted return of the steps taken."""

    returns: np.ndarray
    values: np.ndarray
    ended: np.ndarray


def scores_of(rewards: np.ndarray, terminated: np.ndarray, absorbing: float | None, gamma: float) -> Scores:
    """rewards, terminated: [time, episode]. What follows a real end is the absorbing state, unless ends are hidden."""
    ends = terminated & (absorbing is not None)
    is_live, ended = ends.cumsum(0) - ends == 0, ends.any(0)
    rewards = np.where(is_live, rewards, absorbing or 0.0)
    value, values = ended * absorbing_value(absorbing or 0.0, gamma), np.zeros(rewards.shape[1])
    for reward, counts in zip(rewards[::-1], is_live[::-1], strict=True):
        value = reward + gamma * value
        values += value * counts
    return Scores(rewards.sum(0), values / is_live.sum(0), ended)


def _joined(parts: Sequence[Scores]) -> Scores:
    return Scores(*map(np.concatenate, zip(*parts, strict=True)))


def _rivals(scores: dict[int, Scores], last: int) -> list[int]:
    """The steps of the other policies, the best first, and of equals the latest."""
    return sorted(scores.keys() - {last}, key=lambda step: (scores[step].returns.mean(), step), reverse=True)


def is_clearly_better(rival: Scores, last: Scores, least_gap: float) -> bool:
    """Both played from the same starts.

    A return sets no limit to what loitering can earn, whereas the policy learned with a discount. So where episodes
    end, the discounted values must agree, or a policy that loiters could displace one that reaches its goal.
    """
    gaps = rival.returns - last.returns
    by_chance = _STANDARD_ERRORS * gaps.std(ddof=1) / math.sqrt(len(gaps))
    values_agree = not (rival.ended | last.ended).any() or rival.values.mean() > last.values.mean()
    return bool(gaps.mean() > max(least_gap, by_chance) and values_agree)


@dataclass(frozen=True)
class BestPolicy:
    """sees_task: the run was asked to learn from the task's reward."""

    spec: EnvSpec
    kept: KeptPolicies
    gamma: float
    seed: int
    max_n_noops: int
    workers: int
    sees_task: bool

    def _horizon(self, total_steps: int) -> int:
        """The steps that are played of an episode."""
        return math.ceil(min(self.spec.episode_steps or math.inf, _MOST_STEPS, _LONGEST_SHARE * total_steps))

    def _affordable(self, total_steps: int, sharing: float, bounds: tuple[int, int]) -> int:
        """Episodes for each of so many."""
        return int(np.clip(_SHARE_OF_STEPS * total_steps / self._horizon(total_steps) / sharing, *bounds))

    def is_due(self, steps: int, total_steps: int) -> bool:
        """Whether to keep this policy: at even intervals, from the first on."""
        count, last_kept = self._affordable(total_steps, _HEAT_EPISODES[0], _POLICIES), self.kept.last(steps)
        return last_kept is None or steps * count // total_steps > last_kept * count // total_steps

    def keep(self, policy: Policy, steps: int) -> list[Message]:
        try:
            self.kept.write(steps, policy.arrays())
        except StorageError:
            return [Notice(f"Cannot write in {self.kept.path}, so the run cannot go back to the policy of this step.")]
        return []

    def choose(
        self, policy: Policy, steps: int, reward: RewardSource, peak: BestInTraining
    ) -> Generator[None, None, tuple[int, Weights]]:
        """The chosen one's step and weights. `policy` is the last, which has learned from `steps`."""
        earlier = [*self.kept.read(), (peak.steps, peak.weights)]
        weights = {step: arrays for step, arrays in earlier if arrays and step < steps} | {steps: policy.arrays()}
        players = {}
        for step, arrays in weights.items():  # its own come last
            policy.load(arrays)
            players[step] = player(policy.snapshot(), self.spec, self.seed)
        contest = partial(self._contest, self._horizon(steps), reward, generator(self.seed, "hand-over"))

        episodes = self._affordable(steps, len(players), _HEAT_EPISODES)
        with self._batch(episodes) as (envs, n):
            heat = yield from contest(envs, n, players, episodes)
        least_gap = _LEAST_GAP * np.ptp([scores.returns.mean() for scores in heat.values()])
        finalists = {step: players[step] for step in [*_rivals(heat, steps)[:_RIVALS], steps]}

        final: dict[int, Scores] = {}
        episodes = self._affordable(steps, len(finalists), _FINAL_EPISODES)
        with self._batch(episodes) as (envs, n):
            for _ in range(_MOST_ROUNDS * (len(finalists) > 1)):
                latest = yield from contest(envs, n, finalists, episodes)
                final = {step: _joined([final[step], own]) if final else own for step, own in latest.items()}
                rival = _rivals(final, steps)[0]
                if is_clearly_better(final[rival], final[steps], least_gap):
                    return rival, weights[rival]
                if final[rival].returns.mean() - final[steps].returns.mean() <= least_gap:
                    break
        return steps, weights[steps]

    @contextmanager
    def _batch(self, episodes: int) -> Iterator[tuple[EnvBatch, int]]:
        """And its size, which shares the episodes out evenly."""
        n = math.ceil(episodes / math.ceil(episodes / most_instances(self.spec, _MOST_ENVS)))
        with closing(make_batch(self.spec, n, self.max_n_noops, workers=min(n, self.workers))) as envs:
            yield envs, n

    def _contest(
        self,
        horizon: int,
        reward: RewardSource,
        rng: np.random.Generator,
        envs: EnvBatch,
        n: int,
        players: dict[int, Act],
        episodes: int,
    ) -> Generator[None, None, dict[int, Scores]]:
        """All play from the same fresh starts."""
        parts: dict[int, list[Scores]] = {step: [] for step in players}
        for _ in range(0, episodes, n):
            seeds = [draw_seed(rng) for _ in range(n)]
            for step, act in players.items():
                parts[step].append((yield from self._play(act, envs, seeds, horizon, reward)))
        return {step: _joined(own) for step, own in parts.items()}

    def _play(
        self, act: Act, envs: EnvBatch, seeds: list[int], horizon: int, reward: RewardSource
    ) -> Generator[None, None, Scores]:
        """After a time limit, or an end that is hidden, the next episode fills the rest of the horizon."""
        observations, recall = begin(act, envs, seeds), Recall(self.spec, slots_of(reward.learned))
        recall.begin(observations)
        rewards, terminated = np.zeros((horizon, len(seeds))), np.zeros((horizon, len(seeds)), bool)
        for first in range(0, horizon, _STEPS_PAID_AT_ONCE):
            rows, named, times = [], [], slice(first, first + _STEPS_PAID_AT_ONCE)
            for _ in rewards[times]:
                actions, step = advance(act, envs, observations)
                seen, outcome = recall.inputs(observations), recall.follow(observations, actions, step)
                rows.append((seen, actions, outcome, step.terminated, step.truncated, step.true_rewards))
                named.append(step.named)
                observations = step.observations
                yield
            before, actions, outcomes, terminated[times], truncated, of_task = map(np.stack, zip(*rows, strict=True))
            blank = np.zeros((*truncated.shape, 0), bool)
            following = recall.inputs(observations)
            steps = before, actions, actions, blank.sum(2), outcomes, terminated[times], truncated, following, blank
            rewards[times] = reward(Transitions(*steps, of_task if self.sees_task else None, info=info_table(named)))
            if reward.absorbing is not None and terminated.any(0).all():
                break
        return scores_of(rewards, terminated, reward.absorbing, self.gamma)
