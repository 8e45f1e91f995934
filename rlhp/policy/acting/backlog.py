"""Rollouts that wait for the learner, and the bound on how stale they may be."""

from collections import deque
from dataclasses import replace
from statistics import fmean

from rlhp.core.transitions import side_by_side
from rlhp.policy.acting.actor import Rollout


class Backlog:
    """Each environment's column of a rollout stands alone, so a batch is the first columns to come, from any actors.

    A version counts the batches that the learner had asked for when it gave out those weights.
    oldest: no earlier version is of use.
    """

    def __init__(self, max_staleness: int) -> None:
        self._max_staleness = max_staleness
        self._waiting: deque[tuple[int, Rollout]] = deque()
        self._columns_dropped = self._columns_taken = self.oldest = 0

    @property
    def columns(self) -> int:
        return sum(len(rollout.envs) for _, rollout in self._waiting)

    def add(self, version: int, rollout: Rollout) -> None:
        self._waiting.append((version, rollout))

    def clear(self) -> None:
        self._waiting.clear()

    def drop_stale(self, version: int) -> None:
        """Their segments stay, since those are as good to label, and a later one's replay needs their actions."""
        for i, (own, rollout) in enumerate(list(self._waiting)):
            if version - own > self._max_staleness or own < self.oldest:
                self._columns_dropped += len(rollout.envs)
                self._waiting[i] = own, rollout.split(0)[0]

    def take(self, columns: int, version: int) -> Rollout:
        parts, staleness = [], list[int]()
        while wanted := columns - len(staleness):
            own, rollout = self._waiting.popleft()
            if len(rollout.envs) > wanted:
                rollout, rest = rollout.split(wanted)
                self._waiting.appendleft((own, rest))
            parts.append(rollout)
            staleness += [version - own] * len(rollout.envs)
        self._columns_taken += columns
        dropped = self._columns_dropped / (self._columns_dropped + self._columns_taken)
        transitions = replace(side_by_side([part.transitions for part in parts]), is_stale=any(staleness))
        return Rollout.joined(parts, transitions, {"staleness": fmean(staleness), "dropped_share": dropped})
