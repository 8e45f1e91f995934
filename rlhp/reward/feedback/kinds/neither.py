"""No clip is what is wanted. Each is then worse than one that was picked, and they are not far apart."""

from collections.abc import Sequence

from rlhp.core.feedback import Feedback
from rlhp.reward.feedback.comparisons import Comparison

_TIE, _LOSS = 0.25, 0.6  # weights. One clip may be far worse than the other, and a pick may have been a lesser evil
_LATEST = 20


def likelihood(feedback: Feedback, known: Sequence[Comparison]) -> list[Comparison]:
    """known: those of the other kinds, the later ones too, since the first pick may come after it."""
    first, second, *_ = feedback.spans
    sided = [
        one for one in known if one.is_headline and one.target != 0.5 and one.instructions == feedback.instructions
    ]
    near = sorted(sided, key=lambda one: abs(one.feedback.id - feedback.id))[:_LATEST]
    picks = [one.left if one.target else one.right for one in near]
    picks = [pick for pick in picks if pick.segment.length == first.segment.length and pick not in feedback.spans]
    losses = [
        Comparison(feedback, span, picks[(2 * feedback.id + i) % len(picks)], 0.0, _LOSS)
        for i, span in enumerate(feedback.spans if picks else ())
    ]
    return [Comparison(feedback, first, second, 0.5, _TIE), *losses]
