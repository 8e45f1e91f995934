"""Enduro, taught as the people in Christiano et al. 2017 taught it: any progress towards passing a car counts.

The game pays only for a car that is passed, and random play passes none. So nearly every pair is a tie to a teacher who
goes by the score, and there is nothing to learn. This judge is a script that watches the clips.

rlhp train EnduroNoFrameskip-v4 --teacher examples.enduro:judge
"""

from typing import Any

import numpy as np

ROAD_ROWS = slice(130, 155)  # where the player's car can be
OWN_COLOUR, OWN_WIDTH = 192, 6  # a line of that car has at least so many pixels of this grey
SLOWEST_ROW = 14
ROWS_FOR_A_CAR = 1.0  # a clip driven so much faster is as good as one more car passed
NOTICEABLE = 0.15


def speed(frames: np.ndarray) -> float:
    """The faster the car goes, the further up the road the game draws it: from 0 to about 12 rows."""
    own = (frames[:, ROAD_ROWS] == OWN_COLOUR).all(3).sum(2) >= OWN_WIDTH
    return float(np.where(own.any(1), SLOWEST_ROW - own.argmax(1), 0).mean())


def progress(segment: Any) -> float:
    """In cars. A crash costs speed, so it counts against a clip too."""
    return float(segment.rewards.sum()) + speed(segment.frames) / ROWS_FOR_A_CAR


def judge(left: Any, right: Any) -> str:
    gap = progress(left) - progress(right)
    return "equal" if abs(gap) < NOTICEABLE else "left" if gap > 0 else "right"
