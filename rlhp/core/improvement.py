"""Whether the agent is getting better, by the labels alone."""

from dataclasses import dataclass
from typing import Literal

Trend = Literal["unknown", "unsure", "flat", "better", "worse"]

# Answers by chance pass either of these in under one run of a hundred.
_CLEAR_FORESIGHT, CLEAR_EVIDENCE = 2.5, 6.0
_LEAST_GAIN, _SPREADS = 0.1, 2
_FALL = 0.25  # as a share of the best gain
LATE_FROM = 0.6  # as a share of the steps. Stages are few, so the first one from here on begins the last third
_PROMISING = 0.65  # a share of answers foreseen


@dataclass(frozen=True)
class StageScore:
    """gain: over the first stage, in deviations of the labelled clips' predicted returns.

    spread: the gain's standard error, from the rewards that the labels leave plausible and from chance in episodes.
    """

    steps: int
    gain: float
    spread: float

    @property
    def is_clear(self) -> bool:
        return abs(self.gain) >= max(_LEAST_GAIN, _SPREADS * self.spread)


@dataclass(frozen=True)
class Improvement:
    """Every stage, as one ensemble scores it. That one was trained on `labels`.

    foresight: how far above chance it predicted answers before it had trained on them, in standard errors.
    evidence: that it predicts held-out answers, in nats; 0 for a network that cannot tell.
    """

    stages: tuple[StageScore, ...] = ()
    labels: int = 0
    foresight: float = 0.0
    evidence: float = 0.0

    @property
    def support(self) -> float:
        """1 or more where the reward is clearly no guess. A policy climbs any, even one fitted to coin flips."""
        return max(self.foresight / _CLEAR_FORESIGHT, self.evidence / CLEAR_EVIDENCE)

    @property
    def latest_is_better(self) -> bool:
        return bool(self.stages) and self.stages[-1].is_clear and self.stages[-1].gain > 0

    @property
    def trend(self) -> Trend:
        if len(self.stages) < 2:
            return "unknown"
        if self.support < 1:
            return "unsure"
        return "better" if self.latest_is_better else "worse" if self.stages[-1].is_clear else "flat"

    @property
    def late_from(self) -> StageScore | None:
        """The stage that begins the last third of the steps. None if no stage shows how things stood then."""
        return next((stage for stage in self.stages[:-1] if stage.steps >= LATE_FROM * self.stages[-1].steps), None)

    @property
    def late_share(self) -> float | None:
        """Of a gain: the part that came after `late_from`."""
        if (start := self.late_from) is None or not self.latest_is_better:
            return None
        before = max(stage.gain for stage in self.stages if stage.steps <= start.steps)
        return max(0.0, 1 - before / self.stages[-1].gain)

    @property
    def fell_from(self) -> StageScore | None:
        """The best stage, if it was a clear gain and much of that has been lost again."""
        best = max(self.stages, key=lambda stage: stage.gain, default=None)
        if best is None or not best.is_clear:
            return None
        latest = self.stages[-1]
        least = max(_LEAST_GAIN, _SPREADS * latest.spread, _FALL * best.gain)
        return best if best.gain - latest.gain > least else None

    @property
    def sentence(self) -> str:
        return self.sentence_beside(0, 0)

    def sentence_beside(self, foreseen: int, tested: int) -> str:
        """For a reader who also sees that the reward foresaw so many of so many answers."""
        if (trend := self.trend) == "unknown":
            return "Too early to tell whether the agent is getting better."
        if trend == "unsure":
            return f"Cannot tell whether the agent is better: {self._doubt(foreseen, tested)}."
        first, latest = self.stages[0], self.stages[-1]
        then = f"at step {first.steps:,}" if first.steps else "at the start"
        how = {"better": "better than", "flat": "not clearly better than", "worse": "worse than"}[trend]
        fall = f" It did better at step {self.fell_from.steps:,}." if self.fell_from else ""
        return f"By the labels, the agent at step {latest.steps:,} is {how} {then}.{fall}"

    def _doubt(self, foreseen: int, tested: int) -> str:
        if not (tested or self.foresight or self.evidence):
            return "no new answer has tested the reward"
        if not tested:
            return "the answers so far do not rule out that the reward is a guess"
        if foreseen >= _PROMISING * tested:
            return "the reward predicts the answers well so far, but it takes more of them to rule out luck"
        return "the reward predicts the answers too little above chance"
