"""Turns footage into the frames that a person sees: one for each step, showing its outcome."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from rlhp.core.errors import RunError
from rlhp.core.segments import Capture, Footage, Frames, Replay, Segment, States
from rlhp.core.spec import EnvSpec
from rlhp.envs.pictures import fitted
from rlhp.envs.recorder import EPISODE_SECONDS
from rlhp.video import mp4
from rlhp.video.defects import Clip, DefectDetector
from rlhp.video.replay import Replayer
from rlhp.video.restored import RestoredStates

_DIMMED = 0.4


class Clips:
    def __init__(self, spec: EnvSpec) -> None:
        self._spec = spec
        self._most_frames = math.ceil(EPISODE_SECONDS * spec.fps)
        self._replayer, self._restorer = Replayer(spec), RestoredStates(spec)

    def prepare(self, capture: Capture | None) -> None:
        """Does what the first clip of that footage would have to wait for."""
        if capture is Capture.REPLAY:
            self._replayer.prepare()
        elif capture is Capture.STATES:
            self._restorer.prepare()

    def _drawn(self, footage: Footage | None, segment: Segment | None) -> Iterator[np.ndarray]:
        """The picture after each step: [height, width, 3]. With no footage, it is the frame that the networks saw."""
        if isinstance(footage, Replay):
            return self._replayer.frames(footage, segment)
        if isinstance(footage, States):
            return self._restorer.frames(footage)
        if isinstance(footage, Frames):
            return map(footage.picture, range(len(footage.deflated)))
        if segment is None or not self._spec.stack:
            raise RunError("neither frames nor a replay of these steps were kept.")
        return (np.dstack([frame] * 3) for frame in segment.observations[self._spec.stack :])

    def stacked(self, footage: Footage | None, segment: Segment) -> np.ndarray:
        return np.stack(list(self.frames(footage, segment)))

    def encoded(
        self, footage: Footage | None, segment: Segment | None, detector: DefectDetector | None = None
    ) -> bytes:
        frames = self.frames(footage, segment, detector)
        return mp4.encode(frames, self._spec.fps, enlarges=not self._spec.recipe.clip_size)

    def checked(self, footage: Footage | None, segment: Segment) -> Clip:
        data = self.encoded(footage, segment, detector := DefectDetector())
        frozen = detector.frozen(segment.observations[max(self._spec.stack, 1) :])
        return Clip(data, frozen and detector.blank, frozen)  # one colour may be the true picture of a state that lasts

    def frames(
        self, footage: Footage | None, segment: Segment | None = None, detector: DefectDetector | None = None
    ) -> Iterator[np.ndarray]:
        """A segment's frames, or without one the first minute of a whole episode.

        Steps in the absorbing state show the last frame, dimmed.
        """
        frames = self._drawn(footage, segment)
        for drawn in itertools.islice(frames, self._most_frames) if segment is None else frames:
            if detector:
                detector.see(drawn)
            frame = fitted(drawn, self._spec.recipe.clip_size)
            yield frame
        if segment is not None:
            yield from [(frame * _DIMMED).astype(np.uint8)] * (segment.length - segment.steps)
