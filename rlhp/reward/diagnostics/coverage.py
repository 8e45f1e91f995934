"""Whether the labels still speak for what the policy does. No true reward comes in here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlhp.core.segments import Segment
from rlhp.reward.feedback.comparisons import Comparison
from rlhp.reward.feedback.dataset import Dataset
from rlhp.reward.fitter import Fitter

_MOST_COMPARISONS = 100
_DRAWS = 32
_LEAST_SPREAD = 0.1  # in deviations of the labelled returns. Several times next to nothing is still little
# Set on runs of Pendulum, Reacher, HalfCheetah and Hopper; docs/results.md has the test on other runs.
LEAST_AGREEMENT, MOST_DISAGREEMENT, MOST_OVERSHOOT = 0.75, 2.6, 3.0
MEND = "Label what it does now: ask for more labels while it trains, or resume it with a larger --n_prefs."
# A policy that improves outruns its labels all the time, and the next round catches up.
_CHECKS_IN_A_ROW = 3


@dataclass(frozen=True)
class Coverage:
    """The plausible rewards are those of `Fitter.plausible_returns`; the present segments are the policy's newest.

    agreement: the mean correlation between two plausible rewards, over labelled and present segments.
    disagreement: their deviation on a present segment's return, over that on a labelled one's. Each is first
        standardised over the labelled segments.
    overshoot: how far the present median predicted return lies above the labelled top tenth, in deviations.
    """

    agreement: float
    disagreement: float
    overshoot: float

    @property
    def concern(self) -> str | None:
        if self.overshoot > MOST_OVERSHOOT:
            return "The policy seems to exploit the reward: it scores far above anything that was labelled."
        if self.disagreement > MOST_DISAGREEMENT:
            return "The policy has left what the labels cover, so its reward is a guess."
        if self.agreement < LEAST_AGREEMENT:
            return "The labels do not settle the reward: very different ones fit them equally well."
        return None


def measure(fitter: Fitter, comparisons: Sequence[Comparison], present: Sequence[Segment]) -> Coverage:
    labelled = [side for one in comparisons[-_MOST_COMPARISONS:] for side in (one.left.steps, one.right.steps)]
    n, both = len(labelled), [*labelled, *present]
    fitted, plausible = fitter.plausible_returns(comparisons, both, np.random.default_rng(0), _DRAWS)
    # Labels leave a reward's offset and scale in doubt, but neither changes what a policy learns.
    plausible = plausible - plausible[:, :n].mean(1, keepdims=True)
    plausible /= plausible[:, :n].std(1, keepdims=True).clip(1e-6)
    spread = plausible.std(0)
    returns = fitted.mean(0)

    centred = plausible - plausible.mean(1, keepdims=True)
    directions = centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-9)
    correlations = (directions @ directions.T)[np.triu_indices(len(directions), 1)]
    return Coverage(
        agreement=float(correlations.mean()) if len(correlations) else 1.0,
        disagreement=_ratio(spread[n:].mean(), max(spread[:n].mean(), _LEAST_SPREAD)),
        overshoot=_ratio(np.median(returns[n:]) - np.quantile(returns[:n], 0.9), returns[:n].std()),
    )


def _ratio(value: float | np.floating, unit: float | np.floating) -> float:
    return float(value / max(unit, 1e-6))


class DriftMonitor:
    """Warns when the policy has left what the labels cover, and no new label has come to mend that."""

    WORKING_STATE = ("_revision", "_strikes", "warning")

    def __init__(self) -> None:
        self._revision = self._strikes = 0
        self.warning: str | None = None

    def check(self, present: Sequence[Segment], fitter: Fitter, dataset: Dataset) -> None:
        """`present` are the policy's newest segments."""
        is_relabelled, self._revision = dataset.record.revision != self._revision, dataset.record.revision
        if is_relabelled and not self.warning:
            self._strikes = 0
            return
        concern = measure(fitter, dataset.comparisons, present).concern
        self._strikes = self._strikes + 1 if concern else 0
        if concern is None:
            self.warning = None
        elif self._strikes >= _CHECKS_IN_A_ROW:
            self.warning = f"{concern} {MEND}"
