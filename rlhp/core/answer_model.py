"""The answer model: how a labeller turns Δ, the left return less the right, into an answer.

The labeller sees Δ plus logistic noise, and says `left` if that is above a margin, `right` if it is below minus the
margin, and otherwise `equal`. A share ε of their answers ignores the clips:

    P(answer | Δ) = (1 − ε) P(what is seen lies in the answer's interval) + ε P(answer by chance)

With no margin this is the Bradley–Terry model. Functions that take `xp` work in any array namespace.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

PROBIT = 1.7  # a logistic of scale 1 is close to a normal of this deviation, which can be integrated over a normal Δ
_FAR = 1e6


def p_left(differences: Any) -> Any:
    """The chance that Δ plus the noise is above 0: exp(left) / (exp(left) + exp(right)), for returns of any size."""
    return 0.5 + 0.5 * np.tanh(differences / 2)


def interval(targets: np.ndarray, margin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From and to: what a labeller must have seen to give each answer. targets: 1 for left, 0.5 equal, and 0 right."""
    low = np.where(targets == 1, margin, np.where(targets == 0, -_FAR, -margin))
    return low, np.where(targets == 1, _FAR, np.where(targets == 0, -margin, margin))


def likelihood(seen: Any, random_share: Any, by_chance: Any = 0.5) -> Any:
    """Of an answer, from the chance that what was seen lies in its interval."""
    return (1 - random_share) * seen + random_share * by_chance


def preference_loss(xp: Any, differences: Any, targets: Any, random_share: float = 0.0) -> Any:
    """The cross-entropy of answers, with no margin (Christiano et al. 2017, equation 1). A tie is half of each answer.

        loss = −target log P(left | Δ) − (1 − target) log P(right | Δ)

    differences: [..., comparison]. targets: [comparison]. random_share: it bounds what one wrong answer can cost.
    """

    def surprise(margin: Any) -> Any:
        return -xp.log(likelihood(xp.sigmoid(margin), random_share)) if random_share else xp.softplus(-margin)

    return targets * surprise(differences) + (1 - targets) * surprise(-differences)


@dataclass(frozen=True)
class AnswerModel:
    """One labeller's parameters. noise: the logistic's scale. margin: in units of that. random_share: ε."""

    noise: float = 1.0
    margin: float = 0.3
    random_share: float = 0.05

    def probabilities(self, differences: np.ndarray) -> np.ndarray:
        """[3, ...]: of left, equal and right."""
        left, right = (p_left(sign * differences / self.noise - self.margin) for sign in (1, -1))
        return np.asarray(likelihood(np.stack([left, 1 - left - right, right]), self.random_share, 1 / 3))
