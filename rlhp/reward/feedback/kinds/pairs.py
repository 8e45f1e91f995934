"""A choice between two clips: the left one is better, or the right one, or they are equal."""

from collections.abc import Sequence
from typing import cast

from rlhp.core.feedback import Feedback
from rlhp.core.labels import TARGETS, Answer, implied_pairs
from rlhp.reward.feedback.comparisons import Comparison


def likelihood(feedback: Feedback, known: Sequence[Comparison]) -> list[Comparison]:
    """P(choice | left return − right return). Where more clips are all equal, it holds for each two neighbours."""
    pairs = implied_pairs(feedback.spans, cast(Answer, feedback.answer))
    return [Comparison(feedback, left, right, TARGETS[choice]) for left, right, choice in pairs]
