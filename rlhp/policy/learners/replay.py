"""The replay buffer: the latest transitions, with rewards that follow the newest ensemble."""

from typing import Any, NamedTuple

import numpy as np

from rlhp.config.learners import SACSettings
from rlhp.core.ends import least_deviation, with_absorbing_value
from rlhp.core.spec import EnvSpec
from rlhp.core.transitions import Transitions
from rlhp.policy.rewards.sources import RewardSource

_RECENT_STEPS = 10_000
_STEPS_PAID_AT_ONCE = 8192
_ROUNDING = 1000  # in epsilons: rewards that differ by less are not magnified


class Batch(NamedTuple):
    """Each is [n, ...]. The value of an observation and its sample is returns + discounts × that of `following`."""

    observations: Any
    samples: Any
    returns: Any
    discounts: Any
    following: Any


class _CachedRewards(NamedTuple):
    """rewards: [row, env]. payer: the kind of source, and its version. end: how many rows had been added by then."""

    rewards: np.ndarray
    payer: tuple[str, int] | None
    end: int


class ReplayBuffer:
    """A ring of rows in time, each with a step of every environment. steps: all that it was ever given."""

    WORKING_STATE = ("_arrays", "_rows", "_added", "steps", "_accounts")

    def __init__(self, spec: EnvSpec, capacity: int) -> None:
        self._spec = spec
        self._capacity = capacity
        self._arrays: dict[str, np.ndarray] = {}  # [row, env, ...]
        self._rows = self._added = self.steps = 0
        self._accounts: dict[str, _CachedRewards] = {}

    def add(self, transitions: Transitions) -> None:
        length, envs = transitions.terminated.shape
        names = ["observations", "samples", "outcomes", "terminated", "truncated", "task_rewards", "info"]
        new = {name: array for name, array in transitions.by_step().items() if name in names}
        if not self._arrays:  # zeros take no memory until they are written
            self._rows = max(self._capacity // envs, 1)
            self._arrays = {name: np.zeros((self._rows, *a.shape[1:]), a.dtype) for name, a in new.items()}
        for name, array in new.items():
            self._arrays[name][np.arange(self._added, self._added + length) % self._rows] = array
        self._added, self.steps = self._added + length, self.steps + length * envs

    def clear(self) -> None:
        self._added, self._accounts = 0, {}

    @property
    def _oldest(self) -> int:
        return max(0, self._added - self._rows)

    def outcomes(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """A uniform sample."""
        held = self._arrays["outcomes"][: self._added - self._oldest]
        return np.asarray(held[rng.integers(len(held), size=count), rng.integers(held.shape[1], size=count)])

    def paid(self, reward: RewardSource, account: str) -> np.ndarray:
        """[row, env]. An account keeps what was paid, and is relabelled whole only when its reward has changed."""
        arrays, (rows, envs) = self._arrays, self._arrays["terminated"].shape
        before = self._accounts.get(account) or _CachedRewards(
            np.zeros((rows, envs), arrays.get("task_rewards", np.float32(0)).dtype), None, 0
        )
        payer = type(reward).__name__, reward.version
        first = max(before.end if before.payer == payer else 0, self._oldest)
        size = max(_STEPS_PAID_AT_ONCE // envs, 1)
        for start in range(first, self._added, size):
            some = np.arange(start, min(start + size, self._added)) % rows
            held, blank = {name: array[some] for name, array in arrays.items()}, np.zeros((len(some), envs, 0))
            unused = {"log_probs": blank.sum(2), "following": held["outcomes"][-1], "masks": blank}
            before.rewards[some] = reward(
                Transitions(**held, **unused, actions=self._spec.actions.scaled(held["samples"]))
            )
        self._accounts[account] = _CachedRewards(before.rewards, payer, self._added)
        return before.rewards[: self._added - self._oldest]

    def standardised(self, reward: RewardSource, account: str) -> tuple[np.ndarray, float]:
        """The rewards, and the absorbing state's, with a mean of 0 and a deviation of 1 over the buffer.

        Each ensemble has another zero and scale, which mean nothing, and which a critic would have to learn anew.
        """
        rewards, absorbing = self.paid(reward, account), reward.absorbing or 0.0
        mean, deviation = rewards.mean(), rewards.std()
        if self._arrays["terminated"][: len(rewards)].any():
            deviation = max(deviation, least_deviation(absorbing, mean))
        deviation = max(deviation, _ROUNDING * np.finfo(rewards.dtype).eps * abs(mean)) or 1
        return ((rewards - mean) / deviation).astype(np.float32, copy=False), float((absorbing - mean) / deviation)

    def sample(
        self, count: int, rewards: np.ndarray, absorbing: float, settings: SACSettings, rng: np.random.Generator
    ) -> Batch:
        """A time limit is not an end. A real end earns `absorbing` for ever."""
        arrays, envs, gamma = self._arrays | {"rewards": rewards}, rewards.shape[1], settings.gamma
        recent = max(self._oldest, self._added - max(_RECENT_STEPS // envs, 1))
        row = rng.integers(np.where(rng.random(count) < settings.recent_share, recent, self._oldest), self._added)
        env = rng.integers(envs, size=count)

        def at(name: str) -> np.ndarray:
            array = arrays[name]
            return np.asarray(array.reshape(-1, *array.shape[2:]).take(row % self._rows * envs + env, 0))

        ends = at("terminated")
        returns = with_absorbing_value(at("rewards"), ends.astype(np.float32), absorbing, gamma)
        return Batch(at("observations"), at("samples"), returns, np.float32(gamma) * ~ends, at("outcomes"))
