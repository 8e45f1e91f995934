"""An audit's figures for someone who does not know the method: each with its meaning, its limit and a mark."""

import math
from dataclasses import dataclass

from rlhp.analysis.audit.findings import Findings
from rlhp.analysis.audit.truth import OPPOSED, Truth
from rlhp.reward.diagnostics import coverage
from rlhp.reward.diagnostics.stall import MOST_SHORTFALL

LEAST_FIT = 0.68  # pairs are chosen for being hard, so even sound labels are often fitted only four times in five
MOST_LATE_GAIN, FROZEN = 0.25, 0.5
_CLEAR_HELD_OUT = 3.5  # standard errors above chance. Folds share labels, so that is less than it sounds


@dataclass(frozen=True)
class Measure:
    """passed: None for one that plays no part in the verdict."""

    name: str
    meaning: str
    value: str
    limit: str = "no limit"
    passed: bool | None = None

    @property
    def mark(self) -> str:
        return {True: "✓", False: "✗", None: ""}[self.passed]


def support(findings: Findings) -> float:
    """For the reward's being more than a guess: 1 is clear. The best of three tests, since none suits every run."""
    excess = (2 * (findings.held_out_accuracy or 0.5) - 1) * math.sqrt(findings.sided_labels)
    return max(findings.progress.support, excess / _CLEAR_HELD_OUT, 0.0)


def _bounded(name: str, meaning: str, value: float, form: str, least: float | None = None, most: float = 0) -> Measure:
    limit = f"at most {form.format(most)}" if least is None else f"at least {form.format(least)}"
    return Measure(
        name, meaning, form.format(value).replace("-", "−"), limit, value <= most if least is None else value >= least
    )


def _of_labels(findings: Findings) -> list[Measure]:
    changed = "Labels that were added, corrected or withdrawn since the reward was trained."
    if findings.left_out_labels:
        changed = f"{changed[:-1]}, and the oldest {findings.left_out_labels:,}, which --max_prefs leaves out."
    unlearned = findings.changed_labels + findings.left_out_labels
    measures = [_bounded("Labels that it has not learned from", changed, unlearned, "{:,}")]
    if findings.earlier_labels:
        earlier = (
            "They count only as far as they agree with the new answers. "
            f"Together they count for {findings.earlier_worth:,.0f} new ones."
        )
        measures.append(Measure("Labels under earlier instructions", earlier, f"{findings.earlier_labels:,}"))
    if findings.changed_labels or findings.training_accuracy is None:  # the rest would be of another reward
        return measures
    foresees = "How clearly it beats a coin toss on answers that it had not seen. 1 rules out luck."
    misfits = (
        f"Of the {findings.sided_labels:,} that took a side, those that it goes against even after training on them. "
        "Many mean that they contradict one another."
    )
    against, most = ((1 - share) * findings.sided_labels for share in (findings.training_accuracy, LEAST_FIT))
    is_fit = findings.training_accuracy >= LEAST_FIT
    return [
        *measures,
        *_accuracy(findings),
        _bounded("Evidence that it predicts answers", foresees, support(findings), "{:.1f}", least=1),
        Measure("Answers that it cannot fit", misfits, f"{against:,.0f}", f"at most {int(most + 1e-9):,}", is_fit),
    ]


def _accuracy(findings: Findings) -> list[Measure]:
    """The one figure that the whole page gives. Labels that all came before any reward have a stand-in."""
    hits, total, usual = findings.foreseen.hits, findings.foreseen.total, "Hard pairs are asked, so 70% is usual."
    if total:
        share, how = hits / total, f"It foresaw {hits:,} of {total:,} answers before it had trained on them."
    elif findings.held_out_accuracy is not None:
        share, how = findings.held_out_accuracy, "By fresh rewards that were each fitted without them."
    else:
        return []
    return [Measure("Answers predicted", f"{how} {usual}", f"{math.floor(100 * share + 0.5)}%")]


def _of_the_agent(findings: Findings) -> list[Measure]:
    found, progress = findings.coverage, findings.progress
    unit = "1 is the usual difference between labelled clips."
    settled = "Many rewards fit the same labels. At 1 they all rank clips alike, and at 0 they have nothing in common."
    doubt = "How much more those rewards differ on what the agent does now than on the labelled clips."
    above = f"An agent far above all that was labelled may have found a loophole. {unit}"
    below = f"An agent whose best is below what was labelled is stuck. {unit}"
    measures = [
        _bounded("How far the labels settle the reward", settled, found.agreement, "{:.2f}", coverage.LEAST_AGREEMENT),
        _bounded(
            "Doubt about present behaviour", doubt, found.disagreement, "{:.1f}×", most=coverage.MOST_DISAGREEMENT
        ),
        _bounded("Score above the best labelled clips", above, found.overshoot, "{:.1f}", most=coverage.MOST_OVERSHOOT),
        _bounded("Score below the best labelled clips", below, findings.shortfall, "{:.1f}", most=MOST_SHORTFALL),
    ]
    still = "From half on, the agent is called frozen. That is fine only if it should hold still."
    measures.append(Measure("Clips in which nothing moves", still, f"{findings.stillness:.0%}"))
    if support(findings) < 1:  # a policy climbs any reward
        return measures
    if len(progress.stages) > 1:
        gain = f"By this reward, from the first stage of training to the latest. {unit}"
        is_kept = progress.latest_is_better and not progress.fell_from
        measures.append(
            Measure("Progress", gain, f"{progress.stages[-1].gain:.1f}".replace("-", "−"), "clear, and kept", is_kept)
        )
    if progress.late_from and progress.late_share is not None:
        late = (
            f"Since the stage at step {progress.late_from.steps:,}. "
            "A large share means that the agent was still learning, and might have got much further."
        )
        name = "Progress made in the last third"
        measures.append(_bounded(name, late, progress.late_share, "{:.0%}", most=MOST_LATE_GAIN))
    return measures


def _against_truth(truth: Truth) -> list[Measure]:
    """A wish may have nothing to do with the environment's own reward, so only going against that is marked."""
    scale = "1 is alike, 0 unrelated and −1 opposite. Your wish need not be the environment's own reward."
    measures = [
        Measure(
            f"Correlation with the true reward, by {part}",
            scale,
            signed(value),
            f"at least {signed(OPPOSED)}",
            False if value < OPPOSED else None,
        )
        for part, value in (("step", truth.step_correlation), ("clip", truth.return_correlation))
        if value is not None
    ]
    if truth.epic_distance is not None:
        meaning = "0 if both lead to the same behaviour, 0.7 if they are unrelated, and 1 if opposite."
        measures.append(Measure("EPIC distance from the true reward", meaning, signed(truth.epic_distance)))
    return measures


def signed(value: float) -> str:
    return f"{value:.2f}".replace("-", "−")


def measures_of(findings: Findings, truth: Truth | None) -> list[Measure]:
    is_judged = not findings.changed_labels and findings.training_accuracy is not None
    return [
        *_of_labels(findings),
        *(_of_the_agent(findings) if is_judged else ()),
        *(_against_truth(truth) if truth else ()),
    ]
