"""`curves.png`."""

import io

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from rlhp.storage.files import write_atomically
from rlhp.storage.metrics import Curves
from rlhp.storage.run_folder import RunFolder

# A panel's title, its x axis, and its lines' names with their legends.
_PANELS = [
    ("True return", "steps", {"policy/true_return_mean": "mean", "policy/true_return_max": "max"}),
    (
        "Predicted return",
        "steps",
        {"policy/predicted_return_mean": "mean", "policy/predicted_return_max": "max"},
    ),
    ("Policy entropy", "steps", {"policy/entropy": ""}),
    (
        "Reward accuracy",
        "reward batches",
        {"reward/held_out_accuracy": "held-out labels", "reward/new_label_accuracy": "new labels"},
    ),
    ("Reward loss", "reward batches", {"reward/loss": ""}),
    ("Labels", "changes to the labels", {"labels/count": ""}),
]


def draw_curves(folder: RunFolder, title: str) -> None:
    """Draws the panels that have data, and nothing if none has."""
    points = Curves(folder.metrics, [name for _, _, lines in _PANELS for name in lines]).read()
    panels = [panel for panel in _PANELS if any(points[name] for name in panel[2])]
    if not panels:
        return
    columns, rows = min(3, len(panels)), (len(panels) + 2) // 3
    figure = Figure(figsize=(4 * columns, 3 * rows + 0.3), layout="constrained")
    figure.suptitle(title, parse_math=False)
    for index, (heading, x_label, lines) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, index, title=heading, xlabel=x_label)
        for order, (name, legend) in enumerate(lines.items()):
            if points[name]:
                marker = "." if len(points[name]) < 30 else ""
                axes.plot(*zip(*points[name], strict=True), marker=marker, label=legend, alpha=0.45 if order else 1)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        if len(lines) > 1:
            axes.legend(frameon=False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    write_atomically(folder.curves, picture.getvalue())
