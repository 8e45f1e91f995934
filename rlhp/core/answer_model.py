"""How a labeller turns the difference between two returns into an answer: an ordered logit, with random answers."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class AnswerModel:
    """With Δ the left return less the right, a labeller sees Δ / noise + a standard logistic draw, and answers
    `equal` where that is within ±margin. A `random_share` of their answers ignore the clips.
    """

    noise: float = 1.0
    margin: float = 0.3
    random_share: float = 0.05

    def probabilities(self, differences: np.ndarray) -> np.ndarray:
        """[3, ...]: of left, equal and right."""
        left, right = (0.5 + 0.5 * np.tanh((sign * differences / self.noise - self.margin) / 2) for sign in (1, -1))
        meant = np.stack([left, 1 - left - right, right])
        return np.asarray((1 - self.random_share) * meant + self.random_share / 3)
