"""Clips from frames that were captured while the agent acted."""

import zlib

import numpy as np

from rlhp.core.segments import Frames


def inflated(frames: Frames, index: int) -> np.ndarray:
    return np.frombuffer(zlib.decompress(frames.deflated[index]), np.uint8).reshape(frames.shape)
