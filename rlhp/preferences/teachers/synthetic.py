"""Synthetic teachers (after B-Pref, Lee et al. 2021): the only code that turns the true reward into labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from rlhp.config.preferences import (
    CrowdSettings,
    EqualSettings,
    MistakeSettings,
    MyopicSettings,
    SkipSettings,
    StochasticSettings,
    TeacherSettings,
)
from rlhp.core.answer_model import p_left
from rlhp.core.labels import Choice, opposite
from rlhp.core.segments import Recording
from rlhp.storage.database import Database

_WIDEST_GAP = "widest_gap"  # a key of the database's state
Own = TypeVar("Own", bound=TeacherSettings, covariant=True)


@dataclass(frozen=True)
class Context(Generic[Own]):
    """recent_returns: gives the true returns of the segments in the pool."""

    settings: Own
    rng: np.random.Generator
    recent_returns: Callable[[], np.ndarray]
    database: Database

    def skill_gap(self: "Context[CrowdSettings]", segment_length: int) -> float:
        """Between a random clip's return and a skilled one's. By default the widest seen, so it never shrinks."""
        if self.settings.skill_gap:
            return self.settings.skill_gap * segment_length
        low, high = np.quantile(self.recent_returns(), [0.05, 0.95]).tolist()
        before = self.database.state(_WIDEST_GAP) or [low, high]
        self.database.set_state(_WIDEST_GAP, widest := [min(low, before[0]), max(high, before[1])])
        return float(widest[1] - widest[0])


def _larger(left: float, right: float) -> Choice:
    return "left" if left > right else "right" if right > left else "equal"


def oracle(left: Recording, right: Recording, context: Context[TeacherSettings]) -> Choice:
    return _larger(left.true_return, right.true_return)


def inverted(left: Recording, right: Recording, context: Context[TeacherSettings]) -> Choice:
    return opposite(oracle(left, right, context))


def stochastic(left: Recording, right: Recording, context: Context[StochasticSettings]) -> Choice:
    a, b = context.settings.stochastic_beta * np.array([left.true_return, right.true_return])
    return "left" if context.rng.random() < p_left(a - b) else "right"


def mistake(left: Recording, right: Recording, context: Context[MistakeSettings]) -> Choice:
    errs = context.rng.random() < context.settings.mistake_rate
    return (inverted if errs else oracle)(left, right, context)


def myopic(left: Recording, right: Recording, context: Context[MyopicSettings]) -> Choice:
    def remembered(recording: Recording) -> float:
        steps_before_end = recording.segment.length - 1 - np.arange(recording.segment.steps)
        return float(recording.true_rewards @ context.settings.myopic_gamma**steps_before_end)

    return _larger(remembered(left), remembered(right))


def skip(left: Recording, right: Recording, context: Context[SkipSettings]) -> Choice:
    poor = max(left.true_return, right.true_return) < np.quantile(context.recent_returns(), context.settings.skip_share)
    return "skip" if poor else oracle(left, right, context)


def equal(left: Recording, right: Recording, context: Context[EqualSettings]) -> Choice:
    close = abs(left.true_return - right.true_return) < context.settings.equal_margin * context.recent_returns().std()
    return "equal" if close else oracle(left, right, context)
