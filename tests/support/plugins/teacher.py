"""A toy teacher: it judges by the last step alone, and wants less of what the environment pays."""


def contrary(left, right):
    return "left" if left.rewards[-1] < right.rewards[-1] else "right"
