"""Arrows and marks over an enlarged frame."""

import io
import itertools

import numpy as np
from PIL import Image, ImageDraw

from rlhp.analysis.explain.places import Wish

_SIDE = 336
_ARROWS_A_SIDE = 7
_ARROW, _RING = 26, 12  # pixels, once enlarged
_INK, _OUTLINE = (86, 200, 255), (0, 0, 0)


class Sketch:
    """Points are (x, y) in the frame's own pixels."""

    def __init__(self, frame: np.ndarray) -> None:
        picture = Image.fromarray(frame)
        self._size, self._zoom = picture.size, max(1, _SIDE // max(picture.size))
        self._picture = picture.resize([self._zoom * side for side in picture.size], Image.Resampling.NEAREST)
        self._pen = ImageDraw.Draw(self._picture)

    def _line(self, points: np.ndarray) -> None:
        for colour, width in ((_OUTLINE, 5), (_INK, 3)):  # so that it shows on any ground
            self._pen.line(points.ravel().tolist(), colour, width, "curve")

    def arrow(self, start: np.ndarray, direction: np.ndarray) -> None:
        """All are equally long. There is none for no direction."""
        if not (length := np.linalg.norm(direction)) > 0:
            return
        along, start = _ARROW * direction / length, self._zoom * (start + 0.5)
        tip, across = start + along, np.array([-along[1], along[0]]) / 4
        self._line(np.array([start, tip, tip - along / 3 + across, tip, tip - along / 3 - across]))

    def mark(self, wish: Wish) -> None:
        """A ring around the place, if the wish has one."""
        if wish.kind == "place":
            angles = np.linspace(0, 2 * np.pi, 33)
            ring = _RING * np.column_stack([np.cos(angles), np.sin(angles)])
            self._line(self._zoom * (np.array(wish.point) + 0.5) + ring)

    def flow(self, wish: Wish) -> None:
        """The way that pays, from all over the frame."""
        shares = (np.arange(_ARROWS_A_SIDE) + 0.5) / _ARROWS_A_SIDE
        for point in np.array(list(itertools.product(shares, shares))) * self._size:
            if wish.kind == "direction" or self._zoom * np.linalg.norm(point - wish.point) > _ARROW + _RING:
                self.arrow(point, wish.nearness(point + np.eye(2)) - wish.nearness(point - np.eye(2)))

    def png(self) -> bytes:
        self._picture.save(file := io.BytesIO(), "png")
        return file.getvalue()
