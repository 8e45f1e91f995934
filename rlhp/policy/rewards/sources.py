"""The reward that a learner sees: where it comes from, and how it is scaled."""

import copy
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from rlhp.core.checkpoint import part, prefixed
from rlhp.core.ends import least_deviation, with_absorbing_value
from rlhp.core.segments import Segment
from rlhp.core.signals import info_columns
from rlhp.core.transitions import Transitions
from rlhp.networks.moments import Moments
from rlhp.policy.rewards.clipping import RewardClipper
from rlhp.runtime.messages import Weights
from rlhp.terms.slots import Slots

if TYPE_CHECKING:
    from rlhp.reward.model.base import RewardModel

_SCALED_LIMIT = 10
_RECENT_STEPS = 20_000


class RewardSource:
    """Pays transitions, old or new. This one pays nothing, as in a run that only gathers labels."""

    @property
    def version(self) -> int:
        """Rises whenever what was paid before no longer holds."""
        return 0

    @property
    def absorbing(self) -> float | None:
        """The reward of each step after a real end, or None if the learner must not notice ends."""
        return 0.0

    def __call__(self, transitions: Transitions) -> np.ndarray:
        """[time, env]"""
        return np.zeros(transitions.terminated.shape)

    def receive(self, weights: Weights) -> None:
        """News from the reward process."""

    def plausible_returns(self, segments: Sequence[Segment]) -> np.ndarray | None:
        """[plausible reward, segment], of a reward that is learned."""
        return None

    def settle(self, slots: Slots) -> Slots:
        """Between rollouts. Returns a policy's slots, changed to show what this reward remembers."""
        return slots.holding(())

    @property
    def learned(self) -> "RewardSource":
        """Without any of the task's reward that is mixed in."""
        return self

    def observe(self, transitions: Transitions) -> None:
        """Is given each rollout that is learned from, once and in order."""

    def state(self) -> dict[str, np.ndarray]:
        return {}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        pass


class TaskReward(RewardSource):
    """The environment's own: the only way for the true reward to reach a policy."""

    def __init__(self) -> None:
        self._ceiling, self._version = RewardClipper(), 0

    @property
    def version(self) -> int:
        return self._version

    def __call__(self, transitions: Transitions) -> np.ndarray:
        assert transitions.task_rewards is not None
        return self._ceiling(transitions.task_rewards, transitions.terminated)

    def observe(self, transitions: Transitions) -> None:
        assert transitions.task_rewards is not None
        cut = self._ceiling.cut
        self._ceiling.observe(transitions.task_rewards, transitions.terminated)
        self._version += cut != self._ceiling.cut

    def state(self) -> dict[str, np.ndarray]:
        return {"task_sizes": self._ceiling.sizes, "task_version": np.array(self._version)}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self._ceiling.sizes, self._version = state["task_sizes"], int(state["task_version"])


class EnsembleReward(RewardSource):
    """The newest ensemble's. It pays nothing until the first has come."""

    def __init__(self, ensemble: "RewardModel", hides_ends: bool) -> None:
        self._ensemble = ensemble
        self._hides_ends = hides_ends
        self._version = 0
        self._latest: tuple[Transitions, np.ndarray] | None = None  # the logs and the learner ask for the same

    @property
    def version(self) -> int:
        return self._version

    @property
    def absorbing(self) -> float | None:
        return None if self._hides_ends else self._ensemble.absorbing_reward

    def __call__(self, transitions: Transitions) -> np.ndarray:
        if not self._version:
            return super().__call__(transitions)
        if self._latest is None or self._latest[0] is not transitions:
            self._latest = transitions, self._paid(transitions)
        return self._latest[1]

    def plausible_returns(self, segments: Sequence[Segment]) -> np.ndarray | None:
        return self._ensemble.drawn_returns(segments, as_judged=False) if self._version else None

    def _paid(self, transitions: Transitions) -> np.ndarray:
        steps = transitions.observations, transitions.actions, transitions.outcomes, transitions.terminated
        return self._ensemble.rewards(*steps, info=info_columns(transitions.info, self._ensemble.spec.info_keys))

    def receive(self, weights: Weights) -> None:
        if weights.arrays is not None:
            self._ensemble.load(weights.arrays)
            self._version, self._latest = weights.version, None


class RememberingReward(EnsembleReward):
    """Pays transitions whose observations are followed by `slots`, and reads its memory from those.

    A model that remembers something else waits for `settle`, since the steps under way do not hold what it needs.
    """

    def __init__(self, ensemble: "RewardModel", hides_ends: bool) -> None:
        super().__init__(ensemble, hides_ends)
        self.slots = Slots()
        self._newest = ensemble, 0

    def _paid(self, transitions: Transitions) -> np.ndarray:
        model, seen, n = self._ensemble, transitions.observations, self._ensemble.spec.observations.n_numbers
        memory = seen[..., n:][..., self.slots.of(model.memory.columns)].astype(float)
        steps = seen[..., :n], transitions.actions, transitions.outcomes[..., :n], transitions.terminated
        return model.rewards(*steps, memory, info_columns(transitions.info, model.spec.info_keys))

    def receive(self, weights: Weights) -> None:
        if weights.arrays is not None:
            (model := copy.copy(self._ensemble)).load(weights.arrays)
            self._newest = model, weights.version
            if not model.memory.size:
                self.settle(self.slots)

    def settle(self, slots: Slots) -> Slots:
        if self._newest[0] is not self._ensemble:
            (self._ensemble, self._version), self._latest = self._newest, None
        self.slots = slots.holding(self._ensemble.memory.columns) if self._version else slots
        return self.slots


class WithTask(RewardSource):
    """A learned reward, plus the task's own, centred and brought to `deviation`.

    The task's scale is taken from recent steps, as the ensemble's is from recent segments, and is renewed with it.
    """

    def __init__(self, learned: RewardSource, deviation: float) -> None:
        self._learned, self._task, self._deviation = learned, TaskReward(), deviation
        self._recent = Moments(())
        self._mean, self._gain, self._renewals, self._scaled_for = 0.0, 0.0, 0, -1

    @property
    def learned(self) -> RewardSource:
        return self._learned

    @property
    def version(self) -> int:
        return self._learned.version + self._task.version + self._renewals

    @property
    def absorbing(self) -> float | None:
        """After a real end the task pays 0, so that ends are worth to it what they were."""
        absorbing = self._learned.absorbing
        return None if absorbing is None else absorbing - self._gain * self._mean

    def __call__(self, transitions: Transitions) -> np.ndarray:
        return np.asarray(self._learned(transitions) + self._gain * (self._task(transitions) - self._mean))

    def receive(self, weights: Weights) -> None:
        self._learned.receive(weights)

    def observe(self, transitions: Transitions) -> None:
        self._task.observe(transitions)
        recent = self._recent
        recent.count = min(recent.count, _RECENT_STEPS)
        recent.update(self._task(transitions).ravel())
        # A task that pays the same for every step speaks only through its ends.
        deviation = max(float(np.sqrt(recent.variance)), least_deviation(0, float(recent.mean)))
        is_due = self._learned.version != self._scaled_for
        if deviation and (is_due or not 0.5 < self._gain * deviation / self._deviation < 2):
            self._mean, self._gain = float(recent.mean), self._deviation / deviation
            self._renewals, self._scaled_for = self._renewals + 1, self._learned.version

    def state(self) -> dict[str, np.ndarray]:
        scale = np.array([self._mean, self._gain, self._renewals, self._scaled_for], float)
        return self._task.state() | prefixed("task", self._recent.arrays() | {"scale": scale})

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self._task.restore(state)
        self._recent.load(part("task", state))
        self._mean, self._gain, *counts = state["task/scale"].tolist()
        self._renewals, self._scaled_for = map(int, counts)


class Scaled(RewardSource):
    """Brings a source's rewards to a size that suits a critic. This one leaves them as they are."""

    def __init__(self, source: RewardSource) -> None:
        self.source = source

    @property
    def version(self) -> int:
        return self.source.version

    @property
    def absorbing(self) -> float | None:
        absorbing = self.source.absorbing
        return None if absorbing is None else float(self._scale(np.array(absorbing)))

    def __call__(self, transitions: Transitions) -> np.ndarray:
        return self._scale(self.source(transitions))

    def receive(self, weights: Weights) -> None:
        self.source.receive(weights)

    def _scale(self, rewards: np.ndarray) -> np.ndarray:
        return rewards

    def observe(self, transitions: Transitions) -> None:
        self.source.observe(transitions)

    def state(self) -> dict[str, np.ndarray]:
        return self.source.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.source.restore(state)


class Sign(Scaled):
    """As is standard for games."""

    def _scale(self, rewards: np.ndarray) -> np.ndarray:
        return np.asarray(np.sign(rewards))


class ByReturnDeviation(Scaled):
    """Divides by the running deviation of the discounted return.

    That includes the absorbing state's, or where only ends matter the critic's targets would be in the thousands.
    """

    WORKING_STATE = ("_returns",)

    def __init__(self, source: RewardSource, gamma: float) -> None:
        super().__init__(source)
        self._gamma = gamma
        self._returns = np.zeros(1)
        self._moments = Moments(())

    @property
    def version(self) -> int:
        """The scale changes with every rollout."""
        return self.source.version + int(self._moments.count)

    def _scale(self, rewards: np.ndarray) -> np.ndarray:
        return np.asarray(np.clip(rewards / self._moments.std, -_SCALED_LIMIT, _SCALED_LIMIT))

    def observe(self, transitions: Transitions) -> None:
        super().observe(transitions)
        history, rewards = [], self.source(transitions)
        if absorbing := self.source.absorbing:
            rewards = with_absorbing_value(rewards, transitions.terminated, absorbing, self._gamma)
        for reward, ended in zip(rewards, transitions.ended, strict=True):
            history.append(self._returns * self._gamma + reward)
            self._returns = history[-1] * ~ended
        self._moments.update(np.concatenate(history))

    def state(self) -> dict[str, np.ndarray]:
        return super().state() | self._moments.arrays()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        super().restore(state)
        self._moments.load(state)
