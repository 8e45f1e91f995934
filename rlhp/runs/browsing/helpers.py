"""What a stored run's page leaves to other processes, so that no run's environment is loaded beside another's."""

import contextlib
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future

from rlhp.core.errors import RunError, UsageError
from rlhp.core.imports import Supplied
from rlhp.core.segments import Footage, Segment
from rlhp.core.spec import EnvSpec
from rlhp.runs.job import Job
from rlhp.runs.output.terminal import QuietTerminal, say
from rlhp.runs.running.execution import execute
from rlhp.runs.setup.resume import resumed_run, stored_settings
from rlhp.runtime.helper import Answer, Helper, Kept, interruption
from rlhp.storage.run_folder import RunFolder
from rlhp.storage.settings_file import Given
from rlhp.video.renderer import Renderer

_ANSWER_SECONDS, _IDLE_SECONDS, _STOP_SECONDS, _EXIT_SECONDS = 240, 20, 20, 5
_TITLE = "The process that opened the run"


def _first_answer(helper: Helper[Kept], function: Callable[[Kept], Answer]) -> Answer:
    """Whatever keeps a run from opening is the request's fault, and not the server's."""
    try:
        return helper.call(function, silence=_ANSWER_SECONDS)
    except (UsageError, RunError) as error:
        helper.close(to_exit=_EXIT_SECONDS)
        raise UsageError(str(error)) from error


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
                helper = Helper("describer", _TITLE, contextlib.nullcontext, self._folder)
                self._spec = _first_answer(helper, stored_settings)[1]
                helper.close(to_exit=_EXIT_SECONDS)
            return self._spec

    def submit(self, footage: Footage | None, segment: Segment | None = None) -> Future[bytes]:
        with self._lock:
            self._renderer = self._renderer or Renderer(self.spec, config=self._folder.config)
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


def _check_unfinished(job: Job | None) -> None:
    if job is None:
        raise UsageError("This run is finished, and has nothing new to learn from.")


def _execute(job: Job | None) -> str:
    assert job is not None
    return str(execute(job, QuietTerminal(), interruption(), time.monotonic())[1]["status"])


class Resumed:
    """A run that was resumed from the page. It serves a page of its own on loopback, which requests are passed to."""

    def __init__(self, folder: RunFolder, totals: Mapping[str, float], supplied: Supplied) -> None:
        """totals: new ones, by their settings' names."""
        values = {"ui": "web", "host": "127.0.0.1", **totals}
        given = {name: Given(value, "the page") for name, value in values.items()}
        options = given, QuietTerminal().warn, supplied, ("ui", "host")
        self._helper = Helper("resumed", _TITLE, resumed_run, folder.path, *options)
        _first_answer(self._helper, _check_unfinished)
        threading.Thread(target=self._run, args=(folder,), name="resumed", daemon=True).start()

    def _run(self, folder: RunFolder) -> None:
        try:
            say(f"{folder.path}: {self._helper.call(_execute)}.")
        except (UsageError, RunError) as error:
            say(f"error: {folder.path}: {error}", error=True)
        self.close()

    def is_alive(self) -> bool:
        return self._helper.is_alive()

    def close(self) -> None:
        """It saves, and stops."""
        self._helper.close(to_answer=_STOP_SECONDS, to_exit=_EXIT_SECONDS)
