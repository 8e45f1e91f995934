"""What teachers are told about the run."""

import math
import time
from dataclasses import dataclass
from typing import Literal, NamedTuple

from rlhp.runtime.messages import Evaluation

Phase = Literal[
    "starting", "gathering", "pretraining", "training", "paused", "confirming", "evaluating", "finished", "stored"
]


@dataclass(frozen=True)
class Progress:
    """`allowed` is how many labels may be given by now."""

    phase: Phase = "starting"
    steps: int = 0
    total_steps: int = 0
    n_prefs: int = 0
    allowed: int = 0
    waiting_for: str | None = None
    next_round_step: int | None = None
    next_round_seconds: float | None = None
    result: Evaluation | None = None
    warning: str | None = None


class Advice(NamedTuple):
    """Of a language model that writes terms. text: what came of its latest answer."""

    is_asking: bool = False
    text: str = ""
    is_problem: bool = False


class Speed:
    """The policy's steps a second while it runs, to tell a person when the next round will come."""

    def __init__(self) -> None:
        self._last: tuple[float, int] | None = None
        self._steps = self._seconds = 0.0

    def note(self, steps: int) -> None:
        now = time.monotonic()
        if self._last and steps > self._last[1] and now - self._last[0] < 2:  # longer gaps are waits
            fading = math.exp((self._last[0] - now) / 10)
            self._steps = self._steps * fading + steps - self._last[1]
            self._seconds = self._seconds * fading + now - self._last[0]
        self._last = now, steps

    def seconds_for(self, steps: int) -> float | None:
        return steps * self._seconds / self._steps if self._steps else None
