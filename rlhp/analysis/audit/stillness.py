"""Whether an agent has frozen."""

from collections.abc import Sequence

import numpy as np

from rlhp.core.segments import Segment

_STILL, _LIVELY = 0.02, 0.9  # of the motion in a lively clip, which is at this quantile of the labelled ones
_MOST_SEGMENTS = 64


def _motion(segments: Sequence[Segment]) -> np.ndarray:
    """[segment, number]: how much each observed one varies within it."""
    spread = segments[:: -(-len(segments) // _MOST_SEGMENTS)]
    return np.array([one.observations.clip(-1e30, 1e30).reshape(len(one.observations), -1).std(0) for one in spread])


def stillness(present: Sequence[Segment], labelled: Sequence[Segment]) -> float:
    """The share of the present segments in which nearly nothing moves. Each number goes by its own usual motion."""
    lively, now = np.quantile(_motion(labelled), _LIVELY, 0), _motion(present)
    if not (moves := lively > 0).any():
        return float((now == 0).all(1).mean())
    return float(((now[:, moves] / lively[moves]).mean(1) < _STILL).mean())
