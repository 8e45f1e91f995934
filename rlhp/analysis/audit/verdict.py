"""From findings to plain words. It is given no true reward, no setting and no count of labels."""

from dataclasses import dataclass

from rlhp.analysis.audit.findings import Findings
from rlhp.reward.coverage import MEND

# Pairs are chosen for being hard, so even sound labels are predicted only two times in three.
_CHANCE, _POOR_HELD_OUT, _POOR_FIT = 0.56, 0.65, 0.9
_SETTLED = 0.97


@dataclass(frozen=True)
class Verdict:
    trusted: bool
    verdict: str
    more_labels_would_help: bool
    advice: str


def judge(findings: Findings) -> Verdict:
    def distrust(reason: str, helps: bool, advice: str) -> Verdict:
        return Verdict(False, f"Do not trust this reward. {reason}", helps, advice)

    if changed := findings.changed_labels:
        verdict = f"This reward is out of date: {changed:,} of the labels changed since it was trained."
        return Verdict(False, verdict, False, "Train it on them with: rlhp resume RUN. Then audit it again.")
    held_out, fit = findings.held_out_accuracy, findings.training_accuracy
    if held_out is None or fit is None:
        advice = "More labels will help only once the clips differ: try a larger --segment_length."
        return distrust("Every label is a tie, so there is nothing to learn from.", False, advice)
    if held_out < _POOR_HELD_OUT and fit < _POOR_FIT:
        advice = (
            "More of the same labels are unlikely to help. Look at the disputed ones, make --instructions clearer, "
            "and check that what is judged is in the observations."
        )
        return distrust("The labels contradict one another, or follow something that it cannot see.", False, advice)
    if concern := findings.coverage.concern:
        return distrust(concern, True, f"More labels are likely to help. {MEND}")
    if held_out < _CHANCE:
        reason = "It has learned its labels by heart, and predicts others no better than chance."
        return distrust(reason, True, "More labels are likely to help, if they are consistent.")
    verdict = (
        "This reward can be trusted, as far as the labels show: it predicts them, and they cover what the policy does."
    )
    if findings.coverage.agreement < _SETTLED:
        return Verdict(True, verdict, True, "More labels are likely to help, since the finer points are still open.")
    return Verdict(True, verdict, False, "More labels are unlikely to change much.")
