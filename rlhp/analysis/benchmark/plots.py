"""A benchmark's plots: a panel for each environment, and a colour for each combination of settings."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullLocator, PercentFormatter

from rlhp.analysis.benchmark.scores import Group, iqm
from rlhp.runs.output.figures import COLOURS, MARKERS, panels

Style = dict[str, Any]
Draw = Callable[[Axes, Sequence[Group], Style], None]

_POINTS = 40
_SMOOTHING = 5  # training rounds, each of which tests only a few labels


def _by_labels(axes: Axes, groups: Sequence[Group], style: Style, normalised: bool) -> None:
    groups = sorted(groups, key=lambda group: group.shown["n_prefs"])
    budgets = [group.shown["n_prefs"] for group in groups]
    seeds = [group.scores if normalised else group.returns[0] for group in groups]
    axes.plot(budgets, [iqm(values) for values in seeds], **style)
    for budget, group, values in zip(budgets, groups, seeds, strict=True):
        axes.plot([budget] * len(values), values, ".", color=style["color"], alpha=0.35, markersize=4)
        if normalised:
            axes.vlines(budget, *group.interval, color=style["color"], alpha=0.3, linewidth=5)
    for group in groups[:1]:
        level, colour = (1, "black") if normalised else (iqm(group.returns[1]), style["color"])
        axes.axhline(level, color=colour, linestyle=":", linewidth=1)


def _scores(axes: Axes, groups: Sequence[Group], style: Style) -> None:
    _by_labels(axes, groups, style, normalised=True)


def _returns(axes: Axes, groups: Sequence[Group], style: Style) -> None:
    _by_labels(axes, groups, style, normalised=False)


def _band(axes: Axes, curves: Sequence[tuple[np.ndarray, np.ndarray]], style: Style) -> None:
    """Each seed's (x, y) faintly, under their IQM."""
    x = np.linspace(np.median([c[0][0] for c in curves]), np.median([c[0][-1] for c in curves]), _POINTS)
    for curve in curves:
        axes.plot(*curve, color=style["color"], alpha=0.15, linewidth=0.6)
    axes.plot(x, iqm([np.interp(x, *curve) for curve in curves], 0), **style, markevery=_POINTS // 4)


def _training(column: int) -> Draw:
    def draw(axes: Axes, groups: Sequence[Group], style: Style) -> None:
        trials = [t for t in groups[0].trials if t.result["curve"] and t.true["curve"]]
        if not trials:
            return
        # Training episodes explore and may be cut short, so their scale is the control's own curve.
        first, last = (iqm([t.true["curve"][end][2] for t in trials]) for end in (0, -1))
        if first != last:
            curves = [np.array(trial.result["curve"]) for trial in trials]
            _band(axes, [(c[:, column], (c[:, 2] - first) / (last - first)) for c in curves], style)
            axes.axhline(1, color="black", linestyle=":", linewidth=1)
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))

    return draw


def _accuracy(axes: Axes, groups: Sequence[Group], style: Style) -> None:
    curves = []
    for values in (trial.result["accuracy"] for trial in groups[0].trials if trial.result["accuracy"]):
        means = [np.mean(values[max(0, end - _SMOOTHING) : end]) for end in range(1, len(values) + 1)]
        curves.append((np.linspace(0, 1, len(values) + 1)[1:], np.array(means)))
    if curves:
        _band(axes, curves, style)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))


# Each plot's caption, its axes' names, and how a series is drawn.
PLOTS: dict[str, tuple[str, str, str, Draw]] = {
    "score_by_labels": ("Final score. Bars are 95% intervals, and dots are seeds.", "labels", "score", _scores),
    "return_by_labels": (
        "Final true return. Dotted lines are the same learner on the true reward.",
        *("labels", "true return", _returns),
    ),
    "score_by_steps": (
        "Training episodes, from the true-reward control's first return (0) to its last (1).",
        *("steps", "training score", _training(0)),
    ),
    "score_by_seconds": ("The same, against time.", "seconds of training", "training score", _training(1)),
    "reward_accuracy": (
        "Agreement with new, untied labels before any training on them. These pairs were chosen for being hard.",
        *("share of the rounds", "reward accuracy", _accuracy),
    ),
}


def draw(name: str, groups: Sequence[Group]) -> Figure:
    """`groups` all have trials."""
    _, x_label, y_label, draw_series = PLOTS[name]
    by_labels = x_label == "labels"
    series: dict[str, list[Group]] = {}
    for group in groups:
        series.setdefault(group.label(["n_prefs"] * by_labels), []).append(group)
    envs = list(dict.fromkeys(group.env for group in groups))
    figure, all_axes = panels(envs)
    for axes, env in zip(all_axes, envs, strict=True):
        for index, (label, members) in enumerate(series.items()):
            style = {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)], "markersize": 4}
            if here := [group for group in members if group.env == env]:
                draw_series(axes, here, style | {"label": label})
        axes.set(xlabel=x_label, ylabel=y_label)
        if by_labels:
            budgets = sorted({group.shown["n_prefs"] for group in groups if group.env == env})
            axes.set_xscale("log" if budgets[0] else "linear")
            axes.set_xticks(budgets, map(str, budgets))
            axes.xaxis.set_minor_locator(NullLocator())
    lines = {str(line.get_label()): line for axes in all_axes for line in axes.lines if line.get_label() in series}
    if lines:
        columns = max(1, int(figure.get_figwidth() * 13 // (max(map(len, lines)) + 8)))
        legend = figure.legend(
            lines.values(), lines, loc="outside lower center", ncols=columns, frameon=False, fontsize=9
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
        figure.set_figheight(figure.get_figheight() + 0.2 * -(-len(lines) // columns))
    return figure
