"""`curves.png`."""

from collections.abc import Iterable
from dataclasses import astuple

import numpy as np
from matplotlib.ticker import EngFormatter

from rlhp.runs.output.figures import panels, rendered
from rlhp.storage.files import write_atomically
from rlhp.storage.metrics import Curves
from rlhp.storage.run_folder import RunFolder

# A panel's title, its x axis, and its lines' names with their legends.
_PANELS = [
    ("True return", "steps", {"policy/true_return_mean": "mean", "policy/true_return_max": "max"}),
    ("True reward a step, in cut episodes", "steps", {"policy/true_reward_per_step": ""}),
    ("Policy entropy", "steps", {"policy/entropy": ""}),
    (
        "Reward accuracy",
        "reward batches",
        {"reward/held_out_accuracy": "held-out labels", "reward/new_label_accuracy": "new labels"},
    ),
    ("Reward loss", "reward batches", {"reward/loss": ""}),
    ("Labels", "changes to the labels", {"labels/count": ""}),
]


def draw_curves(folder: RunFolder, title: str, metrics: Iterable[str] = ()) -> None:
    """Draws the panels that have data, and nothing if none has."""
    kinds = {"metric": "episode", "metric_per_step": "step, in cut episodes"}
    own = [
        (f"{name}, per {per}", "steps", {f"policy/{kind}/{name}": ""})
        for name in metrics
        for kind, per in kinds.items()
    ]
    points = Curves(folder.metrics, [name for _, _, lines in own + _PANELS for name in lines]).read()
    shown = [panel for panel in own + _PANELS if any(points[name] for name in panel[2])]
    stages = folder.stages.scores().stages
    if not shown:
        return
    figure, all_axes = panels(
        ["Progress by the labels"] * bool(stages) + [heading for heading, _, _ in shown], plain=True
    )
    figure.suptitle(title, parse_math=False)
    if stages:
        steps, gains, spreads = np.array([astuple(stage) for stage in stages]).T
        all_axes[0].plot(steps, gains, marker=".")
        all_axes[0].fill_between(steps, gains - spreads, gains + spreads, alpha=0.2)
        all_axes[0].set_xlabel("steps")
    for axes in all_axes:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    for axes, (_, x_label, lines) in zip(all_axes[bool(stages) :], shown, strict=True):
        for order, (name, legend) in enumerate(lines.items()):
            if points[name]:
                marker = "." if len(points[name]) < 30 else ""
                axes.plot(*zip(*points[name], strict=True), marker=marker, label=legend, alpha=0.45 if order else 1)
        axes.set_xlabel(x_label)
        if len(lines) > 1:
            axes.legend(frameon=False)
    write_atomically(folder.curves, rendered(figure, "png"))
