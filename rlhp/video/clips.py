"""Turns footage into the frames that a person sees: one for each step, showing its outcome."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from rlhp.core.errors import ReplayError, RunError
from rlhp.core.segments import Capture, Footage, Frames, Recording, Replay, Segment, States
from rlhp.core.spec import EnvSpec
from rlhp.core.view import View
from rlhp.envs.charts import Readings, shown
from rlhp.envs.pictures import fitted
from rlhp.envs.recorder import EPISODE_SECONDS
from rlhp.video import charts, mp4
from rlhp.video.charts import Chart
from rlhp.video.defects import Clip, DefectDetector
from rlhp.video.replay import Replayer
from rlhp.video.restored import RestoredStates

_DIMMED = 0.4


class Clips:
    """Where a method takes clips to stand `beside`, its chart shares their axes."""

    def __init__(self, spec: EnvSpec) -> None:
        self._spec = spec
        self._most_frames = math.ceil(EPISODE_SECONDS * spec.fps)
        self._replayer, self._restorer = Replayer(spec), RestoredStates(spec)

    def look(self, view: View) -> None:
        before, self._spec = self._spec.recipe.camera, self._spec.seen_in(view)
        if view.camera != before:
            self._replayer.close()
            self._restorer.close()
            self._replayer, self._restorer = Replayer(self._spec), RestoredStates(self._spec)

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

    def chart(self, footage: Footage | None, segment: Segment | None) -> Chart | None:
        if not self._spec.is_charted:
            return None
        readings, metrics, rows = Readings(self._spec), self._spec.recipe.metrics, None
        names = [name for name in shown(self._spec) if name in readings.columns]
        if isinstance(footage, Frames) and footage.readings:
            rows = np.stack(footage.readings)
        elif isinstance(footage, Replay) and not (segment and readings.are_in_segments([*names, *metrics])):
            with contextlib.suppress(*[ReplayError] * bool(segment)):  # the segment has most of it
                rows = self._replayer.readings(footage, segment, readings, None if segment else self._most_frames)
        if rows is None and segment is None:
            return None
        table = readings.of_segment(segment) if rows is None and segment else np.asarray(rows)
        first = segment.origin.start if segment and segment.origin else 0
        length = segment.length if segment else len(table)
        values = {name: [*map(_number, table[:, readings.columns[name]])] for name in names}
        return Chart(
            first + 1, length, values, {name: _number(table[:, readings.columns[name]].sum()) for name in metrics}
        )

    def stacked(self, footage: Footage | None, segment: Segment, beside: Sequence[Recording] = ()) -> np.ndarray:
        return np.stack(list(self._frames(footage, segment, self.chart(footage, segment), beside)))

    def encoded(
        self,
        footage: Footage | None,
        segment: Segment | None,
        beside: Sequence[Recording] = (),
        detector: DefectDetector | None = None,
    ) -> bytes:
        frames = self._frames(footage, segment, chart := self.chart(footage, segment), beside, detector)
        data = mp4.encode(frames, self._spec.fps, enlarges=not self._spec.recipe.clip_size)
        return charts.attached(data, chart) if chart else data

    def checked(self, footage: Footage | None, segment: Segment, beside: Sequence[Recording] = ()) -> Clip:
        data = self.encoded(footage, segment, beside, detector := DefectDetector())
        frozen = detector.frozen(segment.observations[max(self._spec.stack, 1) :])
        return Clip(data, frozen and detector.blank, frozen)  # one colour may be the true picture of a state that lasts

    def _frames(
        self,
        footage: Footage | None,
        segment: Segment | None,
        chart: Chart | None,
        beside: Sequence[Recording],
        detector: DefectDetector | None = None,
    ) -> Iterator[np.ndarray]:
        pictures = self._pictures(footage, segment, detector)
        if chart is None:
            return pictures
        others = filter(None, (self.chart(one.footage, one.segment) for one in beside))
        return charts.frames(chart, charts.axes_of([chart, *others]), pictures if self._spec.has_picture else None)

    def _pictures(
        self, footage: Footage | None, segment: Segment | None, detector: DefectDetector | None
    ) -> Iterator[np.ndarray]:
        """A segment's, or without one the first minute of a whole episode.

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


def _number(value: float) -> float | None:
    return float(f"{value:.10g}") if abs(value) < 1e30 else None
