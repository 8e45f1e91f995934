"""A teacher who ignores the reward, to put in the oracle's place. For --lockstep only."""


def further_right(left, right, context):
    return "left" if left.segment.observations.mean() > right.segment.observations.mean() else "right"
