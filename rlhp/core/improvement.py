"""Whether the agent is getting better, by the labels alone."""

from dataclasses import dataclass
from typing import Literal

Trend = Literal["unknown", "unsure", "flat", "better", "worse"]

# Answers by chance pass either of these in under one run of a hundred.
_CLEAR_FORESIGHT, CLEAR_EVIDENCE = 2.5, 6.0
_LEAST_GAIN, _SPREADS = 0.1, 2
_FALL = 0.25  # as a share of the best gain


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
    def late_share(self) -> float:
        """Of a gain: the part that came in the last third of the steps."""
        latest = self.stages[-1]
        before = [stage.gain for stage in self.stages if stage.steps <= 0.7 * latest.steps]
        return max(0.0, 1 - max(before, default=0.0) / latest.gain)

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
        if (trend := self.trend) == "unknown":
            return "Too early to tell whether the agent is getting better."
        if trend == "unsure" and not (self.foresight or self.evidence):
            return "Cannot tell whether the agent is better: no new answer has tested the reward."
        if trend == "unsure":
            return "Cannot tell whether the agent is better: the reward predicts the answers too little above chance."
        first, latest = self.stages[0], self.stages[-1]
        then = f"at step {first.steps:,}" if first.steps else "at the start"
        how = {"better": "better than", "flat": "not clearly better than", "worse": "worse than"}[trend]
        fall = f" It did better at step {self.fell_from.steps:,}." if self.fell_from else ""
        return f"By the labels, the agent at step {latest.steps:,} is {how} {then}.{fall}"
