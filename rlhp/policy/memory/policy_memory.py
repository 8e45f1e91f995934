"""Keeps a policy's slots in step with what its reward remembers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rlhp.core.transitions import Transitions
from rlhp.policy.learners.interface import Learner
from rlhp.policy.memory.recall import Recall
from rlhp.policy.memory.relabelling import latest, with_memory
from rlhp.policy.memory.remembering import Remembering
from rlhp.policy.networks.network_policy import NetworkPolicy
from rlhp.policy.rewards.sources import RewardSource


@dataclass(frozen=True)
class PolicyMemory:
    """replay_steps: how many the learner keeps. make_learner: a new one like it."""

    policy: Remembering
    reward: RewardSource
    replay_steps: int
    make_learner: Callable[[], Learner]

    def follow_reward(self) -> bool:
        """Whether the slots now show something else."""
        policy, before = self.policy, self.policy.slots
        policy.slots = self.reward.settle(before)
        if isinstance(policy.inner, NetworkPolicy) and (renewed := policy.slots.renewed(before)):
            policy.inner.moments.forget([policy.spec.observations.n_numbers + slot for slot in renewed])
        return policy.slots.shown != before.shown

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
