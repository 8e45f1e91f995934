"""Feedback that is in no database."""

from rlhp.core.feedback import Feedback, Span
from rlhp.core.labels import TARGETS
from rlhp.reward.feedback.kinds import likelihood


def compared(label_id, left, right, target, first_prediction=None):
    """The one comparison of a choice between two segments."""
    choice = next(choice for choice, own in TARGETS.items() if own == target)
    feedback = Feedback("pairs", (Span(left), Span(right)), choice, "", id=label_id, first_prediction=first_prediction)
    return likelihood(feedback, [])[0]
