"""Whether the agent is getting better, by the labels alone."""

from dataclasses import dataclass
from typing import Literal

Trend = Literal["unknown", "unsure", "flat", "better", "worse"]

# Answers by chance pass either of these in under one run of a hundred.
_CLEAR_FORESIGHT, _CLEAR_EVIDENCE = 2.5, 6.0
_LEAST_GAIN, _SPREADS = 0.3, 2
_FALL = 0.7


@dataclass(frozen=True)
class StageScore:
    """gain: over the first stage, in deviations of the labelled clips' predicted returns.

    spread: the gain's standard error, from the rewards that the labels leave plausible and from chance in episodes.
    """

    steps: int
    gain: float
    spread: float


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
    def is_grounded(self) -> bool:
        """A policy climbs any reward, even one that was fitted to coin flips."""
        return self.foresight >= _CLEAR_FORESIGHT or self.evidence >= _CLEAR_EVIDENCE

    @property
    def trend(self) -> Trend:
        if len(self.stages) < 2:
            return "unknown"
        if not self.is_grounded:
            return "unsure"
        latest = self.stages[-1]
        if abs(latest.gain) < max(_LEAST_GAIN, _SPREADS * latest.spread):
            return "flat"
        return "better" if latest.gain > 0 else "worse"

    @property
    def sentence(self) -> str:
        if (trend := self.trend) == "unknown":
            return "Too early to tell whether the agent is getting better."
        if trend == "unsure":
            return "Cannot tell whether the agent is better: the reward predicts the answers too little above chance."
        first, latest, best = self.stages[0], self.stages[-1], max(self.stages, key=lambda stage: stage.gain)
        then = f"at step {first.steps:,}" if first.steps else "at the start"
        how = {"better": "better than", "flat": "not clearly better than", "worse": "worse than"}[trend]
        has_fallen = best.gain - latest.gain > max(_LEAST_GAIN, _SPREADS * latest.spread, (1 - _FALL) * best.gain)
        fall = f" It did better at step {best.steps:,}." if has_fallen and best is not first else ""
        return f"By the labels, the agent at step {latest.steps:,} is {how} {then}.{fall}"
