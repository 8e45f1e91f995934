"""Statistics of whole episodes, from rollouts that cut across them."""

import math
from collections import deque
from statistics import fmean

import numpy as np

from rlhp.config.policy import ActingSettings
from rlhp.core.spec import EnvSpec
from rlhp.policy.acting.actor import Rollout
from rlhp.policy.rewards.sources import RewardSource
from rlhp.runtime.logger import Logger


class EpisodeLog:
    """Logs true and predicted returns, always under two names, and scores the policy for `best`."""

    WORKING_STATE = ("_running", "_finished", "_successes", "_metrics", "_scores", "_paid", "count")

    def __init__(self, spec: EnvSpec, acting: ActingSettings, predicted: bool) -> None:
        """predicted: the policy trains on a learned reward."""
        n_envs = acting.n_envs
        self._time_limit = min(filter(None, (spec.episode_steps, acting.train_episode_steps)), default=0)
        self._predicted, self._is_cut = predicted, acting.cuts(spec.episode_steps)
        self._running = np.zeros((n_envs, 4))  # true return, predicted return, the return trained on, length
        self._finished: list[list[float]] = []
        self._successes: list[bool] = []
        self._metrics: list[dict[str, float]] = []
        self._scores: deque[float] = deque(maxlen=max(n_envs, 16))
        self._paid = False
        self.count = 0

    def add(self, rollout: Rollout, reward: RewardSource) -> list[tuple[float, float]]:
        """Returns what each episode that ended was paid, and its length.

        An early end earns the absorbing reward until the time limit, and those steps count.
        """
        transitions, sources = rollout.transitions, (reward.learned, reward)
        rewards = [source(transitions) for source in sources]
        self._successes += rollout.successes
        self._metrics += rollout.metrics
        self._paid = self._paid or bool(rollout.true_rewards.any())
        amounts = np.stack([rollout.true_rewards, *rewards, np.ones_like(rollout.true_rewards)], axis=-1, dtype=float)
        ended, paid = transitions.ended, []
        for column, (env, elapsed) in enumerate(zip(rollout.envs, rollout.elapsed, strict=True)):
            running, first = self._running[env], 0
            if running[3] != elapsed:  # it began afresh, or some of its steps were dropped
                running[:] = np.nan if elapsed else 0
            for t in np.flatnonzero(ended[:, column]).tolist():
                running += amounts[first : t + 1, column].sum(0)
                is_absorbed = transitions.terminated[t, column] and reward.absorbing is not None
                steps_left = max(0, self._time_limit - running[3]) if is_absorbed else 0
                running[1:3] += [steps_left * (source.absorbing or 0.0) for source in sources]
                paid.append((float(running[2]), float(running[3] + steps_left)))
                self._finish(*running.tolist())
                running[:], first = 0, t + 1
            running += amounts[first:, column].sum(0)
        return [one for one in paid if not math.isnan(one[1])]

    def _finish(self, true: float, predicted: float, trained_on: float, length: float) -> None:
        self.count += 1
        if not math.isnan(length):
            self._finished.append([true, predicted, length])
            self._scores.append(trained_on if self._predicted else true)

    @property
    def score(self) -> float | None:
        """The latest episodes' mean return, by the reward that the policy trains on."""
        return fmean(self._scores) if self._scores else None

    def log(self, logger: Logger, step: int) -> None:
        logger.log("episodes", self.count, step)
        if self._finished:
            true, predicted, lengths = zip(*self._finished, strict=True)
            if self._paid and self._is_cut:  # their sums would pass for returns, on another scale
                logger.log("true_reward_per_step", sum(true) / sum(lengths), step)
            elif self._paid:  # an environment with no reward of its own gets no flat line
                logger.log_list("true_return", true, step)
            if self._predicted:
                logger.log_list("predicted_return", predicted, step)
            for name in self._metrics[0] if self._metrics else ():
                total = sum(totals[name] for totals in self._metrics) / len(self._metrics)
                if self._is_cut:
                    logger.log(f"metric_per_step/{name}", total / fmean(lengths), step)
                else:
                    logger.log(f"metric/{name}", total, step)
            logger.log("episode_length", fmean(lengths), step)
        if self._successes:
            logger.log("success_rate", fmean(self._successes), step)
        self._finished, self._successes, self._metrics = [], [], []
