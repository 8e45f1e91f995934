"""The viewer component of --render_episodes: a window that shows the latest whole episode."""

import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from rlhp.config.run import WindowSettings
from rlhp.core.errors import ReplayError
from rlhp.core.spec import EnvSpec
from rlhp.runtime.component import Component
from rlhp.runtime.messages import Episode, Message, Role, Status, StopRequest
from rlhp.video import mp4
from rlhp.video.renderer import Renderer
from rlhp.video.window import ClipWindow


class EpisodeViewer(Component):
    """Plays each episode to its end, and only then renders the newest, so that it costs training little."""

    def __init__(self, spec: EnvSpec, window: WindowSettings) -> None:
        self._fps = spec.fps
        self._renderer = Renderer(spec)
        self._decoder = ThreadPoolExecutor(1, "decoder")
        self._outbox: list[Message] = []
        self._window = ClipWindow("Latest episode", self._fps, window.zoom, lambda key: None, self._on_close)
        self._window.write(heading=spec.id, notice="Waiting for the first whole episode…")
        self._newest: Episode | None = None
        self._coming: tuple[int, Future[np.ndarray]] | None = None
        self._shown_until = 0.0

    def _on_close(self) -> None:
        self._outbox.append(StopRequest("the window was closed"))

    def step(self, inbox: Sequence[Message]) -> list[Message]:
        for message in inbox:
            if isinstance(message, Episode) and not message.is_stage:
                self._newest = message
        if self._coming is None and self._newest and time.monotonic() >= self._shown_until:
            clip = self._renderer.submit(self._newest.footage)
            self._coming = self._newest.steps, self._decoder.submit(lambda: mp4.decode(clip.result()))
            self._newest = None
        if self._coming and self._coming[1].done() and isinstance(self._coming[1].exception(), ReplayError):
            self._coming = None  # a false episode is not shown
        if self._coming and self._coming[1].done():
            steps, frames = self._coming[0], self._coming[1].result()
            self._window.play([frames], [""], round(self._fps / 2))
            self._window.write(keys=f"The latest whole episode, from step {steps:,}")
            self._coming, self._shown_until = None, time.monotonic() + len(frames) / self._fps
        self._window.tick()
        outbox, self._outbox = self._outbox, []
        return outbox

    def status(self) -> Status:
        return Status(Role.VIEWER, "shows episodes", outside=True, done=True)

    def close(self) -> None:
        self._window.close()
        self._decoder.shutdown(wait=False, cancel_futures=True)
        self._renderer.close()
