"""The `crowd` teacher, who errs as people were measured to: mostly on close pairs, and in favour of progress.

The constants give about 30% wrong answers and 15% to 25% ties, on uniform pairs over a healthy run.
"""

from collections.abc import Sequence

import numpy as np

from rlhp.config.preferences import CrowdSettings
from rlhp.core.labels import Answer, BestWorst, checked
from rlhp.core.segments import Recording
from rlhp.preferences.teachers.synthetic import Context

_NOISE = 0.2  # the logistic noise's scale, as a share of the gap between a random clip and a skilled one
_TIE_MARGIN = 0.65  # in units of that scale
_PROGRESS_CREDIT = 0.5
_SLIP_RATE = 0.03


def _merit(recording: Recording) -> float:
    """The return, and credit for how much better the clip's last fifth is than its first."""
    length = recording.segment.length
    rewards, fifth = np.pad(recording.true_rewards, (0, length - recording.segment.steps)), max(1, length // 5)
    return float(rewards.sum() + _PROGRESS_CREDIT * length * (rewards[-fifth:].mean() - rewards[:fifth].mean()))


def crowd(recordings: Sequence[Recording], context: Context[CrowdSettings]) -> Answer:
    """Each clip is seen once, with a Gumbel noise. Two of those differ by a logistic one."""
    scale = _NOISE * context.skill_gap(recordings[0].segment.length)
    seen = np.array([_merit(recording) for recording in recordings]) + scale * context.rng.gumbel(size=len(recordings))
    if np.ptp(seen) <= _TIE_MARGIN * scale:
        return "equal"
    seen *= -1 if context.rng.random() < _SLIP_RATE else 1
    return checked(BestWorst(int(seen.argmax()), int(seen.argmin())), len(recordings))
