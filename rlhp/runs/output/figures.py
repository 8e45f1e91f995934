"""What all plots share."""

import io
import math
from collections.abc import Sequence

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7F7F7F", "#000000")
MARKERS = "osD^vPX"


def panels(titles: Sequence[str], most_columns: int = 3, plain: bool = False) -> tuple[Figure, list[Axes]]:
    """plain: they have no label on the y axis, so fixed margins will do. Fitting them takes as long as drawing."""
    columns = 2 if len(titles) == 4 else min(most_columns, len(titles))
    rows = math.ceil(len(titles) / columns)
    figure = Figure(figsize=(max(5.5, 4 * columns), 3 * rows + 0.3), layout=None if plain else "constrained")
    if plain:
        width, height = figure.get_size_inches()
        figure.subplots_adjust(0.8 / width, 0.6 / height, 1 - 0.2 / width, 1 - 0.7 / height, 0.25, 0.5)
    found = [figure.add_subplot(rows, columns, index + 1) for index in range(len(titles))]
    for axes, title in zip(found, titles, strict=True):
        axes.set_title(title, parse_math=False, y=1)
        if plain:
            axes.locator_params(nbins=4)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    return figure, found


def rendered(figure: Figure, kind: str) -> bytes:
    """`kind` is png, svg or pdf. Publishers refuse the Type 3 fonts that matplotlib would embed."""
    picture = io.BytesIO()
    with mpl.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "rlhp"}):
        figure.savefig(picture, format=kind, dpi=100, metadata={"Date": None} if kind == "svg" else None)
    return picture.getvalue()
