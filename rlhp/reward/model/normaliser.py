"""Puts each member's rewards on the policy's scale."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from rlhp.core.ends import least_deviation
from rlhp.networks.backends import Array, Backend


@dataclass(frozen=True)
class Normaliser:
    """mean, std: [member], of their rewards. target_std: what that becomes. ending_gain: see `core/ends.py`."""

    mean: np.ndarray
    std: np.ndarray
    target_std: float
    ending_gain: float = 1.0

    def fitted(self, rewards: np.ndarray, absorbing: np.ndarray, least_std: float, ending_gain: float) -> "Normaliser":
        """rewards: [member, step]. absorbing: [member], which stays 0 until a label shows an end."""
        mean, std = rewards.mean(1, float), rewards.std(1, float)
        std = np.maximum(std, least_deviation(absorbing, mean) * (absorbing != 0)).clip(max(least_std, 1e-6))
        return Normaliser(mean, std, self.target_std, ending_gain)

    def silenced(self) -> "Normaliser":
        """Every step gets the same small negative reward, for use while all labels are ties.

        The critic learns that cost first where the policy has been, so that unfamiliar states look better.
        """
        huge = np.full(len(self.mean), 1e9)
        return Normaliser(huge, huge, self.target_std)

    def __call__(self, rewards: np.ndarray) -> np.ndarray:
        """[..., member]"""
        return np.asarray((rewards - self.mean) / self.std * self.target_std)

    def mean_as_sum(self) -> tuple[np.ndarray, np.float64]:
        """The mean of the normalised members is Σ share × a member's reward + offset. Returns the shares, and that."""
        shares = self.target_std / self.std / len(self.std)
        return shares, np.float64(-shares @ self.mean)

    def paid(self, xp: Backend, rewards: Array, ends: Array | None) -> Array:
        """What the policy gets for each step, in float64. rewards: [member, step]. ends: [step], if there are any."""
        shares, offset = self.mean_as_sum()
        paid = xp.sum(xp.astype(rewards, np.float64) * shares[:, None], 0) + offset
        return paid if ends is None else paid + xp.relu(paid) * xp.astype(ends, np.float64) * (self.ending_gain - 1)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"mean": self.mean, "std": self.std, "ending_gain": np.array(self.ending_gain)}

    def loaded(self, arrays: Mapping[str, np.ndarray]) -> "Normaliser":
        return replace(self, mean=arrays["mean"], std=arrays["std"], ending_gain=float(arrays["ending_gain"]))
