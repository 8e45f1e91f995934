"""`audit.html`."""

import base64
from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure

from rlhp.analysis import pages
from rlhp.analysis.audit.findings import Findings
from rlhp.analysis.audit.truth import Truth
from rlhp.analysis.audit.verdict import Audit
from rlhp.analysis.reports import clips_of
from rlhp.runs.output.figures import COLOURS, panels, rendered
from rlhp.runs.stored.run import StoredRun
from rlhp.runtime.machine import quoted
from rlhp.storage.database import Database

_DISPUTES_SHOWN = 4


def _clips(made: list[dict[str, str]], caption: str) -> str:
    if errors := [clip["error"] for clip in made if "error" in clip]:
        return pages.paragraph(f"{caption}. {errors[0]}")
    return pages.clips([base64.b64decode(clip["mp4"]) for clip in made], caption)


def write(run: StoredRun, database: Database, audit: Audit, report: Mapping[str, Any]) -> bytes:
    """report: the page's, which has the clips of present behaviour."""
    verdict, findings = audit.verdict, audit.findings
    rows = [(one.mark, one.name, one.value, one.limit, one.meaning) for one in audit.measures]
    parts = [
        pages.paragraph(verdict.verdict, {"trusted": "good", "distrusted": "bad"}.get(verdict.outcome, "unsure")),
        pages.paragraph(verdict.advice + (f" Run: {verdict.command}" if verdict.command else "")),
        pages.table([("Mark", "Measure", "Value", "Limit", "Meaning"), *rows]),
    ]
    if findings.calibration:
        caption = "Each answer as predicted before any training on it. On the right, sure predictions should be right."
        parts.append(pages.plot(rendered(_foresight(findings), "svg"), caption))
    if audit.truth:
        caption = "Labelled clips, and the agent's present ones."
        n_present = sum(bool(len(recording.true_rewards)) for recording in audit.ranked)
        parts.append(pages.plot(rendered(_against_truth(audit.truth, n_present), "svg"), caption))
    for end in ("highest", "lowest"):
        parts.append(pages.heading(f"Present behaviour with the {end} predicted reward"))
        parts.append(pages.row(_clips([clip], f"Number {i}") for i, clip in enumerate(report[end], 1)))
    return pages.page(f"Audit of {run.folder.path.name}", parts + _disputes(run, database, findings))


def _disputes(run: StoredRun, database: Database, findings: Findings) -> list[str]:
    if not findings.disputed:
        return [pages.heading("No label is disputed")]
    labels = [database.label(dispute.id) for dispute in findings.disputed[:_DISPUTES_SHOWN]]
    sides = [name for label in labels for name in (label.left, label.right)]
    made = clips_of(run, database, [database.recording(name) for name in sides])
    shown = [
        _clips(
            made[2 * i : 2 * i + 2],
            f"Label {label.id}: {label.choice}" + " (two of its clips)" * (len(label.clips) > 2),
        )
        for i, label in enumerate(labels)
    ]
    rows = [(str(d.id), d.labeller, d.choice, f"{d.p_left:.0%}") for d in findings.disputed]
    return [
        pages.heading("Disputed labels"),
        pages.paragraph("A reward that was fitted without these disagrees with them. It may be the one that is wrong."),
        pages.row(shown),
        pages.table([("Label", "Labeller", "Answer", "Its chance that left is better"), *rows]),
        pages.paragraph(
            f"Correct them under Audit, or find one by number under History: rlhp ui {quoted(str(run.folder.path))}"
        ),
    ]


def _foresight(findings: Findings) -> Figure:
    figure, (over_time, calibration) = panels(["Accuracy on new labels", "Calibration"])
    over_time.plot(*zip(*findings.accuracy_over_time, strict=True), marker="o", color=COLOURS[0])
    over_time.axhline(0.5, color="grey", linestyle=":")
    over_time.set(xlabel="label", ylim=(0, 1.05))
    confidence, accuracy, counts = zip(*findings.calibration, strict=True)
    calibration.plot([0.5, 1], [0.5, 1], color="grey", linestyle=":")
    calibration.scatter(confidence, accuracy, [20 + 300 * n / sum(counts) for n in counts], COLOURS[0])
    calibration.set(xlabel="confidence (area: labels)", ylabel="accuracy", ylim=(0, 1.05))
    return figure


def _against_truth(truth: Truth, n_present: int) -> Figure:
    figure, (axes,) = panels(["True against predicted return"])
    first = len(truth.true_returns) - n_present
    for name, rows, colour in (("labelled", slice(first), COLOURS[0]), ("present", slice(first, None), COLOURS[1])):
        axes.scatter(truth.predicted_returns[rows], truth.true_returns[rows], 12, colour, alpha=0.6, label=name)
    axes.set(xlabel="predicted", ylabel="true")
    axes.legend(frameon=False)
    return figure
