"""From whatever an environment renders to frames of one form: bytes, [height, width, 3], of one size."""

import math
import textwrap
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from rlhp.core.errors import RunError

NO_PICTURE = np.zeros((0, 0, 3), np.uint8)
_MOST_PIXELS = 480 * 480  # encoding time follows the area
_VISIBLE = 6  # of 255 levels
_CHANNELS = (1, 3, 4)
_TEXT_SIZE, _LINE_HEIGHT = 14, 18


class Camera:
    """Draws one environment. oddities: what it has had to mend, in words that follow "its frames"."""

    def __init__(self, env: gym.Env[Any, Any], most_side: int | None = None) -> None:
        """Without `most_side`, a large frame is shrunk by a whole factor."""
        self._env = env
        self._most_side = most_side
        self._size: tuple[int, int] | None = None
        self.oddities: dict[str, None] = {}

    def draw(self) -> np.ndarray:
        frame = self._as_bytes(self._channels_last(self._env.render()))
        size = frame.shape[1], frame.shape[0]
        self._size = self._size or size
        if size != self._size:
            self.oddities["change their size"] = None
            frame = np.asarray(ImageOps.pad(Image.fromarray(frame), self._size, Image.Resampling.BILINEAR))
        if self._most_side:
            return fitted(frame, min(self._most_side, max(self._size)))
        factor = math.ceil(math.sqrt(math.prod(self._size) / _MOST_PIXELS))
        return frame if factor == 1 else np.asarray(Image.fromarray(frame).reduce(factor))

    def _channels_last(self, rendered: Any) -> np.ndarray:
        frame = np.asarray(rendered)
        if frame.ndim == 4 and len(frame) == 1:
            frame = frame[0]
        if frame.ndim == 3 and frame.shape[2] not in _CHANNELS and len(frame) in _CHANNELS:
            self.oddities["have their channels first"] = None
            frame = frame.transpose(1, 2, 0)
        is_picture = frame.ndim == 2 or (frame.ndim == 3 and frame.shape[2] in _CHANNELS)
        if not (is_picture and frame.size and frame.dtype.kind in "buif"):
            what = f"an array of {frame.dtype} with the shape {frame.shape}" if frame.ndim else repr(rendered)[:40]
            raise RunError(
                f"With render_mode='rgb_array', render() gives {what}, which is no picture. "
                "It should give bytes, [height, width, 3]."
            )
        frame = np.atleast_3d(frame)
        return frame[..., :3] if frame.shape[2] >= 3 else frame[..., [0, 0, 0]]

    def _as_bytes(self, frame: np.ndarray) -> np.ndarray:
        if frame.dtype == np.uint8:
            return frame.copy()
        values = np.nan_to_num(frame.astype(np.float32))
        low, high = 0, 255
        if values.max() < 2:  # the range is 0 to 1, or −1 to 1, give or take rounding
            low, high = -1 if values.min() < -0.25 else 0, 1
        elif frame.dtype == np.uint16 and values.max() > 255:
            high = 65535
        self.oddities[f"hold {frame.dtype}, and not bytes"] = None
        return np.asarray(np.rint((values - low) * (255 / (high - low))).clip(0, 255), np.uint8)


def look_the_same(a: np.ndarray, b: np.ndarray) -> bool:
    """OpenGL rounds a few pixels differently from one drawing to the next. They may be broadcast."""
    return bool(np.abs(a.astype(np.int16) - b).max() < _VISIBLE)


def fitted(frame: np.ndarray, side: int | None) -> np.ndarray:
    """With its longer side of this length."""
    longer = max(frame.shape[:2])
    if side in (None, longer):
        return frame
    assert side is not None
    height, width = (max(1, round(length * side / longer)) for length in frame.shape[:2])
    resampling = Image.Resampling.NEAREST if side > longer else Image.Resampling.BOX
    return np.asarray(Image.fromarray(frame).resize((width, height), resampling))


def captioned(frame: np.ndarray, text: str, lines: int = 1) -> np.ndarray:
    """With a strip of text below it."""
    strip = Image.new("RGB", (frame.shape[1], lines * _LINE_HEIGHT + 4))
    wrapped = "\n".join(textwrap.wrap(text, max(8, 2 * (strip.width - 8) // _TEXT_SIZE), max_lines=lines))
    ImageDraw.Draw(strip).multiline_text((4, 2), wrapped, "white", ImageFont.load_default(_TEXT_SIZE))
    return np.concatenate([frame, np.asarray(strip)])
