"""A policy whose inputs end in slots for memory, with what those show."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from rlhp.core.checkpoint import part, prefixed
from rlhp.core.errors import UsageError
from rlhp.core.spec import EnvSpec
from rlhp.policy.learners.interface import Behaviour, Decision, Policy
from rlhp.policy.memory.recall import padded
from rlhp.terms.signals import Signals
from rlhp.terms.slots import Slots

Inner = TypeVar("Inner", bound=Behaviour)


def as_learned(spec: EnvSpec, slots: int) -> EnvSpec:
    """What a learner is made for: to it, the slots are more observed numbers."""
    return replace(spec, observations=spec.observations.with_slots(slots)) if slots else spec


@dataclass
class RememberingBehaviour(Generic[Inner]):
    """spec: the environment's own. While no memory is in use, it also acts on bare observations."""

    inner: Inner
    spec: EnvSpec
    slots: Slots

    def act(
        self, observations: np.ndarray, rng: np.random.Generator | None, masks: np.ndarray | None = None
    ) -> Decision:
        if observations.shape[-1] == self.spec.observations.n_numbers:
            if self.slots.in_use:
                remembered = ", ".join(memory.text(Signals(self.spec).names) for memory in self.slots.shown)
                raise UsageError(
                    f"This policy remembers {remembered}, so one observation is not enough. "
                    "Use agent = run.agent(): call agent.reset() as each episode begins, and then agent(observation)."
                )
            observations = padded(observations, self.slots.size)
        return self.inner.act(observations, rng, masks)


class Remembering(RememberingBehaviour[Policy]):
    def snapshot(self) -> Behaviour:
        return RememberingBehaviour(self.inner.snapshot(), self.spec, self.slots)

    def arrays(self) -> dict[str, np.ndarray]:
        return self.inner.arrays() | prefixed("slots", self.slots.arrays())

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.inner.load({name: array for name, array in arrays.items() if not name.startswith("slots/")})
        self.slots = stored_slots(arrays)


def stored_slots(arrays: Mapping[str, np.ndarray]) -> Slots:
    """Of any policy's arrays."""
    return Slots.stored(part("slots", arrays))


def learned_part(policy: Policy) -> Policy:
    """The learner's own."""
    return policy.inner if isinstance(policy, Remembering) else policy
