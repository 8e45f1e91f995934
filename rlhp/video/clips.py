"""Turns footage into the frames that a person sees: one for each step, showing its outcome."""

import itertools
import math
from collections.abc import Callable, Iterator
from types import NoneType

import numpy as np

from rlhp.core.segments import Capture, Footage, Frames, Replay, Segment, States
from rlhp.core.spec import EnvSpec
from rlhp.envs.pictures import fitted
from rlhp.envs.recorder import EPISODE_SECONDS
from rlhp.video import mp4
from rlhp.video.defects import Clip, DefectDetector
from rlhp.video.sources import ClipSource
from rlhp.video.sources.kept import KeptFrames
from rlhp.video.sources.observed import ObservedFrames
from rlhp.video.sources.replay import Replayer
from rlhp.video.sources.restored import RestoredStates

_SOURCES: dict[type, Callable[[EnvSpec], ClipSource]] = {
    Replay: Replayer,
    States: RestoredStates,
    Frames: KeptFrames,
    NoneType: ObservedFrames,
}
_FOOTAGE = {Capture.REPLAY: Replay, Capture.STATES: States, Capture.FRAMES: Frames}
_DIMMED = 0.4


class Clips:
    def __init__(self, spec: EnvSpec) -> None:
        self._spec = spec
        self._most_frames = math.ceil(EPISODE_SECONDS * spec.fps)
        self._sources = {footage: make(spec) for footage, make in _SOURCES.items()}

    def prepare(self, capture: Capture | None) -> None:
        """Does what the first clip of that footage would have to wait for."""
        if capture:
            self._sources[_FOOTAGE[capture]].prepare()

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
        frames = self._sources[type(footage)].frames(footage, segment)
        for drawn in itertools.islice(frames, self._most_frames) if segment is None else frames:
            if detector:
                detector.see(drawn)
            frame = fitted(drawn, self._spec.recipe.clip_size)
            yield frame
        if segment is not None:
            yield from [(frame * _DIMMED).astype(np.uint8)] * (segment.length - segment.steps)
