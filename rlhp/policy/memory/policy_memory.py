"""Keeps a policy's slots in step with what its reward remembers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rlhp.core.transitions import Transitions
from rlhp.policy.learners.interface import Learner
from rlhp.policy.memory.recall import Recall
from rlhp.policy.memory.relabelling import latest, with_memory
from rlhp.policy.memory.remembering import Remembering
from rlhp.policy.networks.network_policy import NetworkPolicy
from rlhp.policy.rewards.sources import RewardSource
from rlhp.terms.slots import Slots


@dataclass(frozen=True)
class PolicyMemory:
    """replay_steps: how many the learner keeps. make_learner: a new one like it."""

    policy: Remembering
    reward: RewardSource
    replay_steps: int
    make_learner: Callable[[], Learner]

    def follow_reward(self, rng: np.random.Generator, is_skilled: bool = False) -> bool:
        """Whether the slots now show something else. is_skilled: the policy's behaviour must not be disturbed."""
        policy, before = self.policy, self.policy.slots
        policy.slots = self.reward.settle(before)
        self.introduce(before, rng, is_skilled)
        return policy.slots.shown != before.shown

    def introduce(self, known: Slots, rng: np.random.Generator, is_skilled: bool = False) -> None:
        """Readies a network for the slots that it does not know. Events stay 0 until they happen, and so do nothing."""
        network, slots, first = self.policy.inner, self.policy.slots, self.policy.spec.observations.n_numbers
        if isinstance(network, NetworkPolicy):
            events = [first + own[0] for memory, own in slots.places.items() if memory.op == "ever"]
            if new := [first + slot for slot in slots.renewed(known)]:
                network.renew_inputs(new, [one for one in events if one in new and not is_skilled], rng)
            network.moments.take_as_flags(events)

    def settle_reward(self) -> None:
        """After training, when the policy stays as it is."""
        self.reward.settle(self.policy.slots)

    def relabelled(self, experience: Sequence[Transitions]) -> list[Transitions]:
        return with_memory(latest(experience, self.replay_steps), Recall(self.policy.spec, self.policy.slots))

    def emptied(self, learner: Learner) -> Learner:
        """With no experience. One that cannot `forget` is made anew, as on a resume."""
        if hasattr(learner, "forget"):
            learner.forget()
            return learner
        new = self.make_learner()
        new.policy.load(learner.policy.arrays())
        new.restore(learner.state())
        self.policy.inner = new.policy
        return new
