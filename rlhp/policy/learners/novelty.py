"""A reward for exploring before there are labels: the entropy of the states, estimated by nearest neighbours."""

import copy

import numpy as np

from rlhp.core.transitions import Transitions, flattened
from rlhp.networks.moments import Moments
from rlhp.policy.rewards.sources import RewardSource

_NEIGHBOUR = 4  # counting from 0


class Novelty(RewardSource):
    """Pays the distance from an outcome to its fifth nearest neighbour among visited ones (Lee et al. 2021)."""

    def __init__(self, visited: np.ndarray, moments: Moments, version: int = 0) -> None:
        self._version = version
        self._moments = copy.copy(moments)
        self._visited = moments.standardise(visited)

    @property
    def version(self) -> int:
        return self._version

    def __call__(self, transitions: Transitions) -> np.ndarray:
        outcomes, visited = self._moments.standardise(flattened(transitions.outcomes)), self._visited
        squares = np.vecdot(visited, visited) - 2 * outcomes @ visited.T
        squares.partition(_NEIGHBOUR)
        distances = np.sqrt(np.maximum(squares[:, _NEIGHBOUR] + np.vecdot(outcomes, outcomes), 0))
        return np.asarray(distances.reshape(transitions.terminated.shape))
