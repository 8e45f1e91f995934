"""What every learned reward offers: pay for steps, and returns for segments."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np

from rlhp.config.reward import RewardSettings
from rlhp.core.segments import Segment
from rlhp.core.spec import EnvSpec
from rlhp.core.transitions import flattened
from rlhp.reward.model.normaliser import Normaliser
from rlhp.terms.memory import Memory

_LEAST_BESIDE_TASK = 0.5
Info = Mapping[str, np.ndarray]


class RewardModel(ABC):
    """A sum of terms, which has one member, or an ensemble of networks.

    memory: what it keeps of an episode. task_gain: see `reward/posterior/task_reward.py`.
    """

    def __init__(self, spec: EnvSpec, settings: RewardSettings, segment_length: int, size: int) -> None:
        self.spec, self.settings, self.segment_length, self.size = spec, settings, segment_length, size
        self.normaliser = Normaliser(np.zeros(size), np.ones(size), settings.std)
        self.memory = Memory((), spec.fps)
        self.task_gain = 0.0

    @property
    @abstractmethod
    def scale(self) -> float:
        """What a summed reward is multiplied by, to give a return."""

    @abstractmethod
    def step_rewards(self, segments: Sequence[Segment]) -> list[np.ndarray]:
        """For each segment, [member, length], before normalising."""

    @abstractmethod
    def _absorbing(self) -> np.ndarray:
        """[member], before normalising."""

    @abstractmethod
    def _usual(self, segments: Sequence[Segment]) -> Sequence[Segment]:
        """Those to fit the normaliser on."""

    @abstractmethod
    def pay(
        self,
        before: np.ndarray,
        actions: np.ndarray,
        after: np.ndarray,
        ends: np.ndarray,
        memory: np.ndarray | None = None,
        info: Info | None = None,
    ) -> np.ndarray:
        """The reward that the policy trains on, for steps in a row, [n, ...]. memory: its rows before each step."""

    @abstractmethod
    def arrays(self) -> dict[str, np.ndarray]: ...

    @abstractmethod
    def load(self, arrays: Mapping[str, np.ndarray]) -> None: ...

    def rewards(
        self,
        observations: np.ndarray,
        actions: np.ndarray,
        outcomes: np.ndarray,
        terminated: np.ndarray | None = None,
        memory: np.ndarray | None = None,
        info: Info | None = None,
    ) -> np.ndarray:
        """As `pay`, for arrays that are [time, env, ...]."""
        ends = np.zeros(outcomes.shape[:2], bool) if terminated is None else terminated
        before, taken, after = map(flattened, (observations, actions, outcomes))
        rows = None if memory is None else flattened(memory)
        named = {key: flattened(values) for key, values in (info or {}).items()}
        return self.pay(before, taken, after, flattened(ends), rows, named).reshape(ends.shape)

    def returns(self, segments: Sequence[Segment]) -> np.ndarray:
        """[member, segment], as a labeller would judge them, on the scale of the answer model."""
        return self.paid_returns(segments)

    def drawn_returns(self, segments: Sequence[Segment], as_judged: bool = True) -> np.ndarray:
        """[plausible reward, segment]. With no posterior, those are the members. as_judged: as in `returns`."""
        return self.paid_returns(segments)

    def paid_returns(self, segments: Sequence[Segment]) -> np.ndarray:
        """As `returns`, of only what the policy is paid."""
        return self.scale * np.stack([rewards.sum(1) for rewards in self.step_rewards(segments)], 1)

    def segment_rewards(self, segments: Sequence[Segment]) -> list[np.ndarray]:
        """For each segment, [length, member], on the policy's scale."""
        return [self.normaliser(rewards.T) for rewards in self.step_rewards(segments)]

    def mean_rewards(self, segments: Sequence[Segment]) -> np.ndarray:
        """[segment], on the policy's scale."""
        return np.array([rewards.mean() for rewards in self.segment_rewards(segments)])

    @property
    def absorbing_reward(self) -> float:
        return float(self.normaliser(self._absorbing()).mean())

    def fit_normaliser(
        self, segments: Sequence[Segment], task_deviation: float = 0.0, ending_gain: float = 1.0
    ) -> None:
        """A learned reward that matters little to the labeller beside the task's is not magnified to match it."""
        rewards = np.concatenate(self.step_rewards(self._usual(segments)), 1)
        least_std = _LEAST_BESIDE_TASK * self.task_gain * task_deviation / self.scale
        self.normaliser = self.normaliser.fitted(rewards, self._absorbing(), least_std, ending_gain)
