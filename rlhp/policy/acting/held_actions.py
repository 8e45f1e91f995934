"""Random play that goes somewhere, for the first clips of an environment that is seen as pictures.

Actions that are drawn anew at each step cancel out, so that a car never gets going and a road is never crossed.
"""

import numpy as np

from rlhp.core.spec import EnvSpec
from rlhp.envs.acting import random_actions
from rlhp.policy.learners.interface import Decision

_LONGEST_CLIPS = 6


class HeldActions:
    """Every other environment holds each action for a while: mostly a few steps, and now and then several clips."""

    def __init__(self, spec: EnvSpec, segment_length: int) -> None:
        self._actions, self._longest = spec.actions, _LONGEST_CLIPS * segment_length
        self._held, self._steps_left = np.zeros(0), np.zeros(0, int)

    def act(
        self, observations: np.ndarray, rng: np.random.Generator | None, masks: np.ndarray | None = None
    ) -> Decision:
        assert rng is not None
        n = len(observations)
        chosen = random_actions(self._actions, rng, n, masks)
        if len(self._held) != n or masks is not None:  # a held action may have become illegal
            self._held, self._steps_left = chosen, np.zeros(n, int)
        goes_on = self._steps_left > 0
        chosen[goes_on] = self._held[goes_on]
        lengths = (self._longest ** (rng.random((2, n)).prod(0) * (np.arange(n) % 2))).astype(int)
        self._held, self._steps_left = chosen, np.where(goes_on, self._steps_left, lengths) - 1
        return Decision(chosen, chosen, np.zeros(n))
