"""Scouts play a few episodes before each round of labels, to show what the policy would never do by itself.

Each is the policy with quirks of its own. They set out in groups that share a start and its luck, so that their clips
differ only in what was done. Half have new quirks. The others vary those that a plausible reward liked best last time,
so that a behaviour is asked about before anyone has preferred it.
"""

from collections.abc import Generator

import numpy as np

from rlhp.core.segments import Capture, Recording, Segment
from rlhp.core.signals import info_columns
from rlhp.core.spec import EnvSpec
from rlhp.core.transitions import Transitions
from rlhp.networks.moments import InputMoments
from rlhp.policy.acting.actor import Actor
from rlhp.policy.acting.varied_behaviour import Quirks, VariedBehaviour
from rlhp.policy.learners.interface import Behaviour
from rlhp.policy.memory.recall import slots_of
from rlhp.policy.memory.relabelling import without_memory
from rlhp.policy.rewards.sources import RewardSource

SCOUTS, GROUP = 16, 4
_MOST_CLIPS = 5


def clips_each(share: float, total_steps: int, rounds: int, segment_length: int) -> int:
    """How many a scout plays before a round, if all of them together may take this share of the run's steps."""
    return min(int(share * total_steps / (rounds * SCOUTS * segment_length)), _MOST_CLIPS)


def _first_episodes(steps: Transitions, spec: EnvSpec) -> list[Segment]:
    """Of each environment. After a real end, it goes on in the absorbing state."""
    length, episodes = len(steps.ended), []
    for env, ended in enumerate(steps.ended.T):
        count = int(ended.argmax()) + 1 if ended.any() else length
        seen = np.concatenate([steps.observations[:1, env], steps.outcomes[:count, env]])
        info = {key: values[:count, env] for key, values in info_columns(steps.info, spec.info_keys).items()}
        padded = length if steps.terminated[count - 1, env] else count
        episodes.append(Segment(seen, steps.actions[:count, env], padded, info=info))
    return episodes


class Scouts:
    WORKING_STATE = ("_rng", "_quirks", "_episodes", "_moments")

    def __init__(self, spec: EnvSpec, actor: Actor, segment_length: int, rng: np.random.Generator) -> None:
        """actor: of `SCOUTS` environments, alike by the `GROUP`, whose rollout is one outing."""
        self._spec, self.actor, self._length, self._rng = spec, actor, segment_length, rng
        self._quirks: Quirks | None = None
        self._episodes: list[Segment] = []
        self._moments = InputMoments(spec.observations)

    def _next_quirks(self, reward: RewardSource, widens: bool) -> Quirks:
        """The first of each group is the policy as it is. widens: all are new, and half have no part of the policy."""
        rng = self._rng
        quirks = Quirks.drawn(self._spec, SCOUTS, self._length, rng).beside_a_policy(rng)
        if widens:
            for own, wild in zip(quirks, Quirks.drawn(self._spec, SCOUTS // 2, self._length, rng), strict=True):
                own[1::2] = wild
        elif self._quirks and (returns := reward.plausible_returns(self._episodes)) is not None:
            grouped = returns.reshape(len(returns), -1, GROUP)
            gains = (grouped - grouped.mean(2, keepdims=True)).reshape(returns.shape)
            gains[:, ::GROUP] = -np.inf
            heirs = np.flatnonzero((np.arange(SCOUTS) % GROUP > 0) & (rng.random(SCOUTS) < 0.5))
            liked = self._quirks.take(gains[rng.integers(len(gains), size=len(heirs))].argmax(1)).mutated(rng)
            for own, better in zip(quirks, liked, strict=True):
                own[heirs] = better
        for own in quirks:
            own[::GROUP] = own is quirks.kept
        return quirks

    def play(
        self, policy: Behaviour, reward: RewardSource, capture: Capture, widens: bool = False
    ) -> Generator[None, None, tuple[Recording, ...]]:
        if self.actor.capture is capture:
            self.actor.reset()
        else:
            self.actor.start(capture)
        self._quirks = self._next_quirks(reward, widens)
        behaviour = VariedBehaviour(self._spec, self._length, policy, self._quirks, self._moments)
        rollout = yield from self.actor.collect(behaviour)
        self._episodes = _first_episodes(without_memory(rollout.transitions, slots_of(policy).size), self._spec)
        return rollout.recordings
