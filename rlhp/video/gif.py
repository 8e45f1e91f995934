"""GIF, for pages that play no video."""

import io
import itertools
import math
from collections.abc import Iterable

import numpy as np
from PIL import Image

_MOST_FPS = 30  # browsers slow a quicker GIF down


def encode(frames: Iterable[np.ndarray], fps: float) -> bytes:
    """frames: each [height, width, 3]. A high frame rate is thinned."""
    stride = math.ceil(fps / _MOST_FPS)
    first, *rest = (Image.fromarray(frame).quantize() for frame in itertools.islice(frames, 0, None, stride))
    data = io.BytesIO()
    first.save(data, "GIF", save_all=True, append_images=rest, duration=round(100 * stride / fps) * 10, loop=0)
    return data.getvalue()
