"""`audit.html`."""

from collections.abc import Sequence
from contextlib import closing

from matplotlib.figure import Figure

from rlhp.analysis import pages
from rlhp.analysis.audit.findings import Findings
from rlhp.analysis.audit.truth import Truth
from rlhp.analysis.audit.verdict import Verdict
from rlhp.core.errors import RunError
from rlhp.core.segments import Footage, Recording, Segment
from rlhp.runs.figures import COLOURS, panels, rendered
from rlhp.runs.stored import StoredRun
from rlhp.storage.database import Database
from rlhp.video.renderer import Renderer

_EXTREMES, _DISPUTES_SHOWN = 3, 4


def figures(findings: Findings, truth: Truth | None) -> list[tuple[str, str]]:
    """Each figure's name and value, in words."""
    coverage = findings.coverage
    rows = [
        ("Labels foreseen before training on them", findings.new_label_accuracy, "{:.0%}"),
        ("Labels that the reward agrees with", findings.training_accuracy, "{:.0%}"),
        ("Labels that held-out members agree with", findings.held_out_accuracy, "{:.0%}"),
        ("Agreement between rewards that fit the labels", coverage.agreement, "{:.2f}"),
        ("Disagreement on present behaviour", coverage.disagreement, "{:.1f} × that on labelled segments"),
        ("Predicted return above the best labelled", coverage.overshoot, "{:.1f} deviations"),
    ]
    if truth:
        rows += [
            ("Correlation with the true reward, by step", truth.step_correlation, "{:.2f}"),
            ("Correlation with the true reward, by segment", truth.return_correlation, "{:.2f}"),
            ("EPIC distance from the true reward", truth.epic_distance, "{:.2f}"),
        ]
    return [(name, form.format(value)) for name, value, form in rows if value is not None]


def write(
    run: StoredRun,
    database: Database,
    verdict: Verdict,
    findings: Findings,
    truth: Truth | None,
    ranked: Sequence[Recording],
) -> bytes:
    parts = [
        pages.paragraph(verdict.verdict, "good" if verdict.trusted else "bad"),
        pages.paragraph(verdict.advice),
        pages.table([("Measure", "Value"), *figures(findings, truth)]),
    ]
    if findings.calibration:
        caption = "Each label as predicted before any training on it. Pairs are chosen for being hard, so 60% is usual."
        parts.append(pages.plot(rendered(_foresight(findings), "svg"), caption))
    if truth:
        caption = "Labelled segments, and the policy's present ones. The verdict does not use this."
        parts.append(pages.plot(rendered(_against_truth(truth, len(ranked)), "svg"), caption))
    with closing(Renderer(run.spec)) as renderer:

        def clips(sides: Sequence[tuple[Footage | None, Segment]], caption: str) -> str:
            try:
                made = [database.clip(side[1].id) or renderer.submit(*side).result() for side in sides]
            except RunError as error:
                return pages.paragraph(f"{caption}. {error}")
            return pages.clips(made, caption)

        for title, some in (("highest", ranked[::-1][:_EXTREMES]), ("lowest", ranked[:_EXTREMES])):
            parts.append(pages.heading(f"Present behaviour with the {title} predicted reward"))
            parts.append(pages.row(clips([(r.footage, r.segment)], f"Number {i}") for i, r in enumerate(some, 1)))
        parts.append(pages.heading("The labels that held-out members dispute most"))
        shown = []
        for dispute in findings.disputed[:_DISPUTES_SHOWN]:
            label = database.label(dispute.id)
            sides = [(database.replay(name), database.segment(name)) for name in (label.left, label.right)]
            among = f" (of {len(label.clips)} clips)" if len(label.clips) > 2 else ""
            caption = f"Label {label.id}{among}: {label.choice}, against {dispute.p_left:.0%} for left"
            shown.append(clips(sides, caption))
    rows = [(str(d.id), d.labeller, d.choice, f"{d.p_left:.0%}") for d in findings.disputed]
    parts += [pages.row(shown), pages.table([("Label", "Labeller", "Choice", "Held-out P(left)"), *rows])]
    parts.append(pages.paragraph("To correct a label, use rlhp show_prefs."))
    return pages.page(f"Audit of {run.folder.path.name}", parts)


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
    for name, rows, colour in (
        ("labelled", slice(-n_present), COLOURS[0]),
        ("present", slice(-n_present, None), COLOURS[1]),
    ):
        axes.scatter(truth.predicted_returns[rows], truth.true_returns[rows], 12, colour, alpha=0.6, label=name)
    axes.set(xlabel="predicted", ylabel="true")
    axes.legend(frameon=False)
    return figure
