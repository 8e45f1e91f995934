"""The kinds of feedback. Each is one file here, named as `Feedback.kind`, with a function `likelihood`."""

from collections.abc import Sequence
from importlib import import_module

from rlhp.core.feedback import Feedback
from rlhp.reward.feedback.comparisons import Comparison


def likelihood(feedback: Feedback, known: Sequence[Comparison]) -> list[Comparison]:
    """P(feedback | per-step rewards), as the comparisons whose likelihoods it is the product of.

    known: those of the feedback so far, for a kind whose meaning depends on them.
    """
    factors: list[Comparison] = import_module(f"{__name__}.{feedback.kind}").likelihood(feedback, known)
    return factors
