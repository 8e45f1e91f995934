"""The best and the worst of three or more clips."""

from collections.abc import Sequence
from typing import cast

from rlhp.core.feedback import Feedback
from rlhp.core.labels import TARGETS, Answer, implied_pairs
from rlhp.reward.feedback.comparisons import Comparison


def likelihood(feedback: Feedback, known: Sequence[Comparison]) -> list[Comparison]:
    """The best beats each other clip, and each of those beats the worst.

    These pairs share their clips, and so are not independent. Together they count for K − 1, as K clips' gaps would.
    """
    pairs = implied_pairs(feedback.spans, cast(Answer, feedback.answer))
    weight = (len(feedback.spans) - 1) / len(pairs)
    return [Comparison(feedback, left, right, TARGETS[choice], weight) for left, right, choice in pairs]
