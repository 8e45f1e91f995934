"""H.264 in and out, through the ffmpeg that imageio-ffmpeg ships."""

import contextlib
import itertools
import logging
import math
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from rlhp.core.errors import RunError

logging.getLogger("imageio_ffmpeg").setLevel(logging.ERROR)

# H.264 keeps one colour for each 2×2 pixels, which in a small picture is most of what there is to see.
_SMALL_SIDE, _ENLARGED_SIDE = 100, 240
_H264 = "-c:v libx264 -pix_fmt yuv420p -crf 16 -preset veryfast -threads 1 -movflags +faststart"


def encode(frames: Iterable[np.ndarray], fps: float, enlarges: bool = True) -> bytes:
    """frames: each [height, width, 3]. An odd last row or column is doubled, as H.264 needs even sides."""
    import imageio_ffmpeg  # only here and below, so that a run with no video does without it

    frames = iter(frames)
    first = next(frames)
    side = max(first.shape[:2])
    zoom = 2 * math.ceil(_ENLARGED_SIDE / side / 2) if enlarges and side < _SMALL_SIDE else 1
    height, width = (zoom * length for length in first.shape[:2])
    padding = ((0, height % 2), (0, width % 2), (0, 0))
    with tempfile.TemporaryDirectory(prefix="rlhp-") as folder:
        path, log = Path(folder, "clip.mp4"), Path(folder, "log")
        source = f"-v error -f rawvideo -pix_fmt rgb24 -s {width + width % 2}x{height + height % 2} -r {fps:.3f} -i -"
        command = [imageio_ffmpeg.get_ffmpeg_exe(), *source.split(), *_H264.split(), str(path)]
        # In a session of its own, so that Ctrl-C at the terminal does not cut a clip off.
        with (
            log.open("wb") as errors,
            contextlib.suppress(BrokenPipeError),  # its exit status tells why
            subprocess.Popen(command, stdin=subprocess.PIPE, stderr=errors, start_new_session=True) as ffmpeg,
        ):
            assert ffmpeg.stdin is not None
            for frame in itertools.chain([first], frames):
                frame = frame if zoom == 1 else frame.repeat(zoom, 0).repeat(zoom, 1)
                ffmpeg.stdin.write(np.pad(frame, padding, mode="edge").tobytes())
        if ffmpeg.wait() or not path.exists():
            said = log.read_text(errors="replace").strip().rpartition("\n")[2] or f"status {ffmpeg.returncode}"
            raise RunError(f"ffmpeg failed ({said}). Is there room in {Path(folder).parent}?")
        return path.read_bytes()


def decode(data: bytes) -> np.ndarray:
    """[frame, height, width, 3]"""
    import imageio_ffmpeg

    with tempfile.TemporaryDirectory(prefix="rlhp-") as folder:
        path = Path(folder, "clip.mp4")
        path.write_bytes(data)
        try:
            reader = imageio_ffmpeg.read_frames(str(path))
            width, height = next(reader)["size"]
            return np.stack([np.frombuffer(frame, np.uint8).reshape(height, width, 3) for frame in reader])
        except (OSError, RuntimeError, ValueError) as error:
            raise RunError("A stored clip is damaged.") from error
