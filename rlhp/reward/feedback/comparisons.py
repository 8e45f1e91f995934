"""Comparisons: the factors of every kind of feedback's likelihood, and so all that the two ways of fitting see."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlhp.core.feedback import Feedback, Span
from rlhp.core.labels import are_nearly_all_ties
from rlhp.core.segments import Segment


class Comparison(NamedTuple):
    """The factor P(target | Δ)^weight, where Δ is the sum of the rewards of left's steps less that of right's.

    P is the labeller's answer model (`core/answer_model.py`).
    target: 1 if left is better, 0 if right is, and 0.5 if they are equal.
    is_headline: it is the first of its feedback's, and stands for that wherever labels are counted or predicted.
    task_gap: left's task return less right's, only where the user asked to learn from that reward.
    """

    feedback: Feedback
    left: Span
    right: Span
    target: float
    weight: float = 1.0
    is_headline: bool = True
    task_gap: float = 0.0

    @property
    def labeller(self) -> str:
        return self.feedback.labeller

    @property
    def instructions(self) -> int:
        return self.feedback.instructions

    @property
    def first_prediction(self) -> float | None:
        """P(left), from before any training on it."""
        return self.feedback.first_prediction if self.is_headline else None


def targets_of(comparisons: Sequence[Comparison]) -> np.ndarray:
    return np.array([one.target for one in comparisons])


def task_gaps(comparisons: Sequence[Comparison]) -> np.ndarray:
    return np.array([one.task_gap for one in comparisons])


def sides(comparisons: Sequence[Comparison]) -> list[Segment]:
    """The steps of every left span, and then of every right one."""
    return [one.left.steps for one in comparisons] + [one.right.steps for one in comparisons]


def accuracy(probabilities: np.ndarray, targets: np.ndarray) -> float:
    """On untied comparisons; NaN if nearly all are ties. A prediction of exactly one half scores a half."""
    untied = targets != 0.5
    if not untied.any() or are_nearly_all_ties(untied.sum(), len(untied)):
        return math.nan
    return float((np.sign(probabilities[untied] - 0.5) * np.sign(targets[untied] - 0.5)).mean() + 1) / 2


class Predicted(NamedTuple):
    """p_left: [predictor, comparison], NaN where there is none. held_out: likewise, whether it never saw the answer."""

    comparisons: Sequence[Comparison]
    p_left: np.ndarray
    held_out: np.ndarray

    def accuracy(self, held_out: bool, least: int = 0) -> float:
        """NaN if it is of fewer than so many untied comparisons."""
        chosen = (self.held_out == held_out) & ~np.isnan(self.p_left)
        targets = np.broadcast_to(targets_of(self.comparisons), chosen.shape)
        are_enough = (chosen & (targets != 0.5)).any(0).sum() >= least
        return accuracy(self.p_left[chosen], targets[chosen]) if are_enough else math.nan
