"""Makes MP4 clips in a helper process.

MuJoCo's GL context cannot share a process with a window's, and drawing is slow enough to stall one.
"""

import contextlib
import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any, Literal, Protocol, TypeVar

import numpy as np

from rlhp.core.errors import ReplayError, RunError, describe
from rlhp.core.segments import Capture, Footage, Recording, Segment
from rlhp.core.spec import EnvSpec
from rlhp.runtime import spawning
from rlhp.runtime.hangs import watched
from rlhp.video import mp4
from rlhp.video.clips import Clips
from rlhp.video.watchdog import Clip, Watchdog

_LEAST_CLIP_DEADLINE = 300


Content = TypeVar("Content")
Form = Literal["mp4", "clip", "frames"]


def finished(clip: Content) -> Future[Content]:
    """A clip that needs no rendering, in the form of one that did."""
    future: Future[Content] = Future()
    future.set_result(clip)
    return future


class Draws(Protocol):
    """What a page needs of a `Renderer`."""

    @property
    def spec(self) -> EnvSpec: ...

    def submit(self, footage: Footage | None, segment: Segment | None = None) -> Future[bytes]: ...


class Renderer:
    """Takes jobs from any thread, and does them in order."""

    def __init__(self, spec: EnvSpec, in_background: bool = False, prepares_for: Capture | None = None) -> None:
        """in_background: it gives way to other processes. prepares_for: it makes its environment ahead of any job."""
        self.spec = spec
        name = "episodes" if in_background else "renderer"
        self._process, self._pipe = spawning.start(name, _serve, spec, in_background, prepares_for)
        self._jobs = ThreadPoolExecutor(1, "renderer")
        self._rendering = threading.Lock()

    def submit(self, footage: Footage | None, segment: Segment | None = None) -> Future[bytes]:
        """A segment's clip, or without a segment a whole episode's."""
        return self._jobs.submit(self._render, footage, segment, "mp4")

    def submit_watched(self, recording: Recording) -> Future[Clip]:
        """A segment's clip, with what is wrong with it."""
        return self._jobs.submit(self._render, recording.footage, recording.segment, "clip")

    def frames(self, footage: Footage | None, segment: Segment) -> np.ndarray:
        """The clip before it is encoded: [length, height, width, 3]."""
        return np.asarray(self._jobs.submit(self._render, footage, segment, "frames").result())

    def check_alive(self) -> None:
        if not self._process.is_alive():
            raise RunError(f"The renderer {self._process.fate}.")

    def _render(self, footage: Footage | None, segment: Segment | None, form: Form) -> Any:
        try:
            with self._rendering:
                self._pipe.send((footage, segment, form))
                if not self._pipe.poll(deadline := _LEAST_CLIP_DEADLINE + self.spec.recipe.hang_timeout):
                    self._process.kill()
                    raise RunError(f"The renderer hung: it made no clip in {deadline:g} seconds.")
                answer = self._pipe.recv()
        except (EOFError, OSError):
            self._process.join(1)
            self.check_alive()
            raise
        if isinstance(answer, RunError):
            raise answer
        return answer

    def close(self) -> None:
        self._jobs.shutdown(wait=False, cancel_futures=True)
        # A clip under way gets a moment to finish, so that its encoder and its temporary file go too.
        if self._rendering.acquire(timeout=2):
            self._rendering.release()
        self._process.kill()
        self._process.join(2)


def _serve(pipe: Connection, spec: EnvSpec, in_background: bool, prepares_for: Capture | None) -> None:
    if in_background and hasattr(os, "nice"):
        os.nice(10)
    with watched(spec.id, spec.recipe.hang_timeout, has_work_to_lose=True):
        _make_clips(pipe, spec, prepares_for)


def _make_clips(pipe: Connection, spec: EnvSpec, prepares_for: Capture | None) -> None:
    clips = Clips(spec)
    with contextlib.suppress(Exception):  # the first job meets it again, and reports it
        clips.prepare(prepares_for)
    with contextlib.suppress(EOFError, OSError):
        while True:
            request = pipe.recv()
            answer: bytes | Clip | np.ndarray | RunError
            try:
                answer = _made(clips, spec, *request)
            except ReplayError as error:
                answer = error
            except Exception as error:
                answer = RunError(f"Cannot make a clip: {describe(error)}")
            pipe.send(answer)


def _made(
    clips: Clips, spec: EnvSpec, footage: Footage | None, segment: Segment | None, form: Form
) -> bytes | Clip | np.ndarray:
    watchdog = Watchdog()
    frames = clips.frames(footage, segment, watchdog)
    if form == "frames":
        return np.stack(list(frames))
    data = mp4.encode(frames, spec.fps, enlarges=not spec.recipe.clip_size)
    if form == "mp4" or segment is None:
        return data
    frozen = watchdog.frozen(segment.observations[max(spec.stack, 1) :])
    return Clip(data, frozen and watchdog.blank, frozen)  # one colour may be the true picture of a state that lasts
