"""Puts each member's rewards on the policy's scale."""

from collections.abc import Mapping

import numpy as np

# A rare end must not dwarf all else, where the steps of a sample hardly differ.
_MOST_ABSORBING_DEVIATIONS = 10


class Normaliser:
    """ending_gain: what the reward of an episode's last step is multiplied by, if it is above the mean."""

    def __init__(self, members: int, target_std: float) -> None:
        self._mean, self._std = np.zeros(members), np.ones(members)
        self._target_std = target_std
        self.ending_gain = 1.0

    def fit(self, rewards: np.ndarray, absorbing: np.ndarray, least_std: float = 0.0) -> None:
        """rewards: [member, step]. absorbing: [member], which stays 0 until a label shows an end."""
        rewards = rewards.astype(np.float64)
        self._mean = rewards.mean(1)
        gap = np.abs(absorbing - self._mean) * (absorbing != 0)
        self._std = np.maximum(rewards.std(1), gap / _MOST_ABSORBING_DEVIATIONS).clip(max(least_std, 1e-6))

    def make_endings_last(self, horizon: float, clip_steps: float) -> None:
        """An end happens once, and any other clip can be repeated over the policy's horizon. So a good ending is paid
        as if its clip were repeated too, or a loop that labellers like less than the goal would pay more.

        A bad ending is paid once. Magnified, it keeps the policy too far from danger ever to find a good one.
        """
        self.ending_gain = max(1.0, horizon / clip_steps)

    def silence(self) -> None:
        """Pays the same small cost for everything, until it is fitted again.

        The critic learns that cost first where the policy has been, so that unfamiliar states look better.
        """
        self._mean = self._std = np.full(len(self._mean), 1e9)
        self.ending_gain = 1.0

    def __call__(self, rewards: np.ndarray) -> np.ndarray:
        """[..., member]"""
        return np.asarray((rewards - self._mean) / self._std * self._target_std)

    def paid(self, rewards: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """What the policy gets for each step. rewards: [step, member]. ends: [step]."""
        paid = self(rewards).mean(1)
        return np.asarray(paid * np.where((ends != 0) & (paid > 0), self.ending_gain, 1))

    def arrays(self) -> dict[str, np.ndarray]:
        return {"mean": self._mean, "std": self._std, "ending_gain": np.array(self.ending_gain)}

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._mean, self._std, self.ending_gain = arrays["mean"], arrays["std"], float(arrays["ending_gain"])
