"""Synthetic teachers: the only code that turns the true reward into labels."""

from collections.abc import Callable

import numpy as np

from rlhp.config import Settings
from rlhp.messages import Choice, Recording

Teacher = Callable[[Recording, Recording], Choice]

_OPPOSITE: dict[Choice, Choice] = {"left": "right", "right": "left", "equal": "equal", "skip": "skip"}


def opposite(choice: Choice) -> Choice:
    return _OPPOSITE[choice]


def oracle(left: Recording, right: Recording) -> Choice:
    """The larger true return. Steps in the absorbing state count 0."""
    a, b = left.true_rewards.sum(), right.true_rewards.sum()
    return "left" if a > b else "right" if b > a else "equal"


def inverted(left: Recording, right: Recording) -> Choice:
    return opposite(oracle(left, right))


def make_teacher(settings: Settings, rng: np.random.Generator) -> Teacher:
    def mistake(left: Recording, right: Recording) -> Choice:
        return inverted(left, right) if rng.random() < settings.mistake_rate else oracle(left, right)

    teachers: dict[str | None, Teacher] = {"oracle": oracle, "inverted": inverted, "mistake": mistake}
    return teachers[settings.teacher_name]
