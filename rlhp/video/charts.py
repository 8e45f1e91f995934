"""Signals over time, as a clip. Its frames suit a window or a file. Its numbers go with it, for the page to draw."""

import functools
import json
import math
import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rlhp.video import mp4

_MARK = b"rlhp-chart"
_WIDTH, _LEAST_WIDTH, _ROW, _LINE, _GUTTER, _MARGIN = 380, 300, 66, 20, 52, 8
_SHARPER = 2  # it is drawn so much larger, and then shrunk, for smooth lines
_PAPER, _INK, _FAINT, _GRID, _CURVE, _CURSOR = "white", "#1b2230", "#5b6577", "#dde1e8", "#2f5fd0", (213, 94, 0)


class Axes(NamedTuple):
    """steps: of the longest chart, up to its episode's end. ranges: by signal."""

    steps: int
    ranges: dict[str, tuple[float, float]]


class Chart(NamedTuple):
    """first: the number of its first step in the episode. length: its steps, with any after the episode's end.

    rows: each signal's value at each step, or None for no number. totals: of the metrics.
    """

    first: int
    length: int
    rows: dict[str, list[float | None]]
    totals: dict[str, float | None]


def axes_of(charts: Iterable[Chart]) -> Axes:
    """Round numbers that hold each signal's values in all of them."""
    values: dict[str, list[float]] = {}
    rows = [row for chart in charts for row in chart.rows.items()]
    for name, row in rows:
        values.setdefault(name, []).extend(value for value in row if value is not None)
    axes = {}
    for name, own in values.items():
        low, high = min(own, default=0), max(own, default=0)
        step = 10.0 ** math.floor(math.log10((high - low) / 2 or abs(high) or 1))
        low, high = math.floor(low / step + 1e-6) * step, math.ceil(high / step - 1e-6) * step
        axes[name] = (low, high) if high > low else (low - step, high + step)
    return Axes(max((len(row) for _, row in rows), default=1), axes)


@functools.cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size * _SHARPER)


def _still(chart: Chart, axes: Axes, width: int) -> np.ndarray:
    top, s = _LINE * len(chart.totals), _SHARPER
    image = Image.new("RGB", (s * width, s * _height(chart)), _PAPER)
    pen, left, right = ImageDraw.Draw(image), s * _GUTTER, s * (width - _MARGIN)

    def write(x: float, y: float, text: str, size: int, colour: str = _FAINT, anchor: str = "la") -> None:
        pen.text((x, s * y), text, colour, _font(size), anchor)

    for i, (name, total) in enumerate(chart.totals.items()):
        write(s * _MARGIN, _LINE * i + 2, f"Total {name}: {'unknown' if total is None else f'{total:.4g}'}", 16, _INK)
    for i, (name, row) in enumerate(chart.rows.items()):
        (low, high), upper, lower = axes.ranges[name], top + _ROW * i + _LINE, top + _ROW * (i + 1) - 3
        write(left, upper - _LINE + 2, name, 14, _INK)
        write(left - 4 * s, upper, f"{high:.6g}", 11, anchor="rt")
        write(left - 4 * s, lower, f"{low:.6g}", 11, anchor="rb")
        pen.rectangle((left, s * upper, right, s * lower), outline=_GRID, width=s)
        xs = np.interp(range(len(row)), (0, max(axes.steps - 1, 1)), (left, right))
        ys = np.interp([*(np.nan if value is None else value for value in row), 0], (low, high), (s * lower, s * upper))
        pen.line((left, ys[-1], right, ys[-1]), _GRID, s)
        for step in np.flatnonzero(np.isfinite(ys[:-1])):
            end = step + (step + 1 < len(row) and np.isfinite(ys[step + 1]))
            pen.line((xs[step], ys[step], xs[end] + s * (end == step), ys[end]), _CURVE, 2 * s)
    write(left, image.height / s - _LINE + 1, f"step {chart.first:,}", 12)
    if any(len(row) < chart.length for row in chart.rows.values()):
        write((left + right) / 2, image.height / s - _LINE + 1, "ended early", 12, anchor="ma")
    write(right, image.height / s - _LINE + 1, f"{chart.first + axes.steps - 1:,}", 12, anchor="ra")
    return np.asarray(image.reduce(s))


class Painter:
    def __init__(self, chart: Chart, axes: Axes) -> None:
        self._length, self._still = axes.steps, functools.cache(functools.partial(_still, chart, axes))

    def frame(self, step: int, picture: np.ndarray | None) -> np.ndarray:
        """With a cursor at that step, and under its picture if there is one."""
        width = _WIDTH if picture is None else max(picture.shape[1], _LEAST_WIDTH)
        frame, x = (
            self._still(width).copy(),
            round(np.interp(step, (0, max(self._length - 1, 1)), (_GUTTER, width - _MARGIN))),
        )
        frame[-_LINE - 4 : -_LINE + 2, x - 2 : x + 2] = _CURSOR
        if picture is None:
            return frame
        sides = (width - picture.shape[1]) // 2, (width - picture.shape[1] + 1) // 2
        return np.concatenate([np.pad(picture, ((0, 0), sides, (0, 0))), frame])


def frames(chart: Chart, axes: Axes, pictures: Iterable[np.ndarray] | None) -> Iterator[np.ndarray]:
    above = [None] * chart.length if pictures is None else pictures
    return map(Painter(chart, axes).frame, range(chart.length), above)


def _height(chart: Chart) -> int:
    return _LINE * (len(chart.totals) + 1) + _ROW * len(chart.rows) + 2


def attached(clip: bytes, chart: Chart) -> bytes:
    """In a last box of the MP4, of the kind that players pass over. It ends with the JSON's size, and a mark."""
    text = json.dumps(chart._asdict() | {"height": _height(chart)}, separators=(",", ":")).encode()
    body = text + struct.pack(">I", len(text)) + _MARK
    return clip + struct.pack(">I", 8 + len(body)) + b"free" + body


def in_clip(clip: bytes) -> dict[str, Any] | None:
    """A `Chart`'s fields, and its `height` in pixels."""
    if not clip.endswith(_MARK):
        return None
    end = len(clip) - len(_MARK) - 4
    return dict(json.loads(clip[end - struct.unpack_from(">I", clip, end)[0] : end]))


def has_lost(redrawn: bytes, clip: bytes) -> bool:
    """Whether a total or a whole row of its chart is unknown now. A stored segment holds few entries of `info`."""

    def unknown(one: bytes) -> set[str]:
        chart = in_clip(one) or {"rows": {}, "totals": {}}
        rows = {name for name, row in chart["rows"].items() if all(value is None for value in row)}
        return rows | {name for name, total in chart["totals"].items() if total is None}

    return not unknown(redrawn) <= unknown(clip)


def side_by_side(clips: Sequence[bytes]) -> list[np.ndarray]:
    """Each one's frames. Charts are drawn again on shared axes, since a stored clip may be from another query."""
    decoded, found = [mp4.decode(clip) for clip in clips], [in_clip(clip) for clip in clips]
    charts = {i: Chart(*map(own.__getitem__, Chart._fields)) for i, own in enumerate(found) if own}
    axes = axes_of(charts.values())
    for i, chart in charts.items():
        above = decoded[i][:, : -_height(chart)]
        decoded[i] = np.stack([*frames(chart, axes, list(above) if above.shape[1] else None)])
    return decoded
