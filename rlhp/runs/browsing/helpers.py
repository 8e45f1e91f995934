"""What a stored run's page leaves to other processes, so that no run's environment is loaded beside another's."""

import contextlib
import signal
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from rlhp.core.errors import RunError, UsageError, describe
from rlhp.core.imports import Supplied
from rlhp.core.segments import Footage, Segment
from rlhp.core.spec import EnvSpec
from rlhp.runs.output.terminal import QuietTerminal, say
from rlhp.runs.running.execution import execute
from rlhp.runs.setup.resume import resumed_run, stored_settings
from rlhp.runtime import spawning
from rlhp.runtime.signals import Heard
from rlhp.storage.run_folder import RunFolder
from rlhp.storage.settings_file import Given
from rlhp.video.renderer import Renderer

_ANSWER_SECONDS, _IDLE_SECONDS, _STOP_SECONDS, _EXIT_SECONDS = 240, 20, 20, 5


def _end(process: spawning.Process, seconds: float) -> None:
    """An environment that hangs as it is closed would keep it for ever."""
    process.join(seconds)
    process.kill()


def _answer(process: spawning.Process, pipe: Connection) -> Any:
    """A helper's first word, which is text if it is an error."""
    answer = None
    with contextlib.suppress(EOFError, OSError):
        answer = pipe.recv() if pipe.poll(_ANSWER_SECONDS) else f"Nothing came of it in {_ANSWER_SECONDS} seconds."
    if answer is None or isinstance(answer, str):
        process.join(1)
        fate = process.fate
        process.kill()
        raise UsageError(answer or f"The process that opens the run {fate}.")
    return answer


def _describe(pipe: Connection, folder: RunFolder) -> None:
    try:
        pipe.send(stored_settings(folder)[1])
    except Exception as error:
        pipe.send(describe(error))


class OccasionalRenderer:
    """Has a process only while clips are being asked for."""

    def __init__(self, folder: RunFolder, spec: EnvSpec | None) -> None:
        self._folder, self._spec = folder, spec
        self._lock = threading.RLock()
        self._renderer: Renderer | None = None
        self._latest: Future[bytes] | None = None
        self._used_at = 0.0

    @property
    def spec(self) -> EnvSpec:
        with self._lock:
            if self._spec is None:
                process, pipe = spawning.start("describer", _describe, self._folder)
                with pipe:
                    self._spec = _answer(process, pipe)
                _end(process, _EXIT_SECONDS)
            assert self._spec is not None
            return self._spec

    def submit(self, footage: Footage | None, segment: Segment | None = None) -> Future[bytes]:
        with self._lock:
            self._renderer = self._renderer or Renderer(self.spec)
            self._latest, self._used_at = self._renderer.submit(footage, segment), time.monotonic()
            return self._latest

    def close_if_idle(self) -> None:
        if self._lock.acquire(blocking=False):
            if self._latest and self._latest.done() and time.monotonic() - self._used_at > _IDLE_SECONDS:
                self.close()
            self._lock.release()

    def close(self) -> None:
        renderer, self._renderer = self._renderer, None
        if renderer:
            renderer.close()


def _resume(pipe: Connection, path: Path, given: dict[str, Given], supplied: Supplied) -> None:
    heard, terminal, is_started = Heard(), QuietTerminal(), False

    def await_stop() -> None:
        with contextlib.suppress(EOFError, OSError):
            pipe.recv()
        heard.signal = signal.SIGTERM

    try:
        with resumed_run(path, given, terminal.warn, supplied, for_now=("ui", "host")) as job:
            pipe.send("This run is finished, and has nothing new to learn from." if job is None else True)
            if is_started := job is not None:
                threading.Thread(target=await_stop, daemon=True).start()
                say(f"{path}: {execute(job, terminal, heard, time.monotonic())[1]['status']}.")
    except (UsageError, RunError) as error:
        say(f"error: {path}: {error}", error=True) if is_started else pipe.send(str(error))


class Resumed:
    """A run that was resumed from the page. It serves a page of its own on loopback, which requests are passed to."""

    def __init__(self, folder: RunFolder, totals: Mapping[str, float], supplied: Supplied) -> None:
        """totals: new ones, by their settings' names."""
        values = {"ui": "web", "host": "127.0.0.1", **totals}
        given = {name: Given(value, "the page") for name, value in values.items()}
        self._process, self._pipe = spawning.start("resumed", _resume, folder.path, given, supplied)
        _answer(self._process, self._pipe)

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def close(self) -> None:
        """It saves, and stops."""
        self._pipe.close()
        _end(self._process, _STOP_SECONDS)
