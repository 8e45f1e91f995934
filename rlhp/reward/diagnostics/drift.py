"""The drift monitor: warns when the policy has left what the labels cover, and no new label has come to mend that."""

from collections.abc import Sequence

from rlhp.core.segments import Segment
from rlhp.reward.diagnostics import coverage
from rlhp.reward.feedback.dataset import Dataset
from rlhp.reward.fitter import Fitter

# A policy that improves outruns its labels all the time, and the next round catches up.
_CHECKS_IN_A_ROW = 3


class DriftMonitor:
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
        concern = coverage.measure(fitter, dataset.comparisons, present).concern
        self._strikes = self._strikes + 1 if concern else 0
        if concern is None:
            self.warning = None
        elif self._strikes >= _CHECKS_IN_A_ROW:
            self.warning = f"{concern} {coverage.MEND}"
