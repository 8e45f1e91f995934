"""`explanation.png`."""

import io

from PIL import Image

from rlhp.analysis.explain.explanation import Explanation
from rlhp.runs.output.figures import COLOURS, panels, rendered

_CURVES = 6


def draw(explanation: Explanation) -> bytes:
    """The heat maps, and the most important curves on one scale."""
    scene, wish = explanation.scene, explanation.wish
    curved = [(one, one.curve) for one in explanation.influences if one.curve and one.importance][:_CURVES]
    maps = [("Where it pays", scene.wish_png())] if scene and wish else []
    maps += [(f"A step that pays {one.reward:.2g}", one.png(wish)) for one in explanation.heat_maps]
    titles = [title for title, _ in maps]
    titles += [f"{one.input.name} ({one.importance:.0%})" for one, _ in curved]
    if not titles:
        figure, (empty,) = panels(["No observed number or action changes the reward"])
        empty.set_axis_off()
        return rendered(figure, "png")
    figure, all_axes = panels(titles)
    for axes, (_, png) in zip(all_axes, maps, strict=False):
        axes.imshow(Image.open(io.BytesIO(png)))
        axes.set_axis_off()
    for axes, (_, curve) in zip(all_axes[len(maps) :], curved, strict=True):
        axes.plot(curve.x, curve.y, "o" if curve.of == "choice" else "-", color=COLOURS[0])
        axes.set(xlabel="change in one step" if curve.of == "change" else "value", ylabel="reward")
        if axes is not all_axes[len(maps)]:
            axes.sharey(all_axes[len(maps)])
    return rendered(figure, "png")
