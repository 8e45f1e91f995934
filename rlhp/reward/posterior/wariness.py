"""Once no more labels will come, what none of them covers must not look good."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rlhp.core.segments import Segment
from rlhp.reward.library.survey import spread_out
from rlhp.reward.model.fit import Fit
from rlhp.reward.model.term_reward import TermReward

_MOST_SEGMENTS = 200
_POOR = 0.02  # the share of steps that pay less than a poor one


def wary(model: TermReward, labelled: Sequence[Segment], present: Sequence[Segment]) -> Fit:
    """An end that no label has shown is worse than a poor step. Else a body that has yet to learn would rather fall."""
    fit = model.fit
    if any(segment.ended_early for segment in labelled):
        return fit
    groups = (spread_out(group, _MOST_SEGMENTS) for group in (labelled, present) if group)
    rewards = [np.concatenate(model.step_rewards(group), 1) for group in groups]
    return replace(fit, absorbing=min(fit.absorbing, *(float(np.quantile(own, _POOR) - own.std()) for own in rewards)))
