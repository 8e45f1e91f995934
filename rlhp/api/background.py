"""A run that goes on in a thread, beside the user's own program."""

import atexit
import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable
from typing import Any

from rlhp.api.running import Listening, Opening, report
from rlhp.runs.job import Job
from rlhp.runs.output.console import introduced
from rlhp.runs.output.terminal import QuietTerminal
from rlhp.runs.running.execution import execute
from rlhp.runtime import machine, spawning
from rlhp.runtime.component import Component
from rlhp.runtime.signals import Heard
from rlhp.runtime.supervisor import Outcome
from rlhp.storage.events import Listener

_WAKING_SECONDS = 0.2


class Background:
    """It is opened at once, so that bad input is raised to the caller. If the program ends first, it saves and stops.

    status: its phase, and in the end its summary's status.
    """

    def __init__(self, opening: Opening, callback: Listener | None) -> None:
        self._started, self.display, self._heard = time.monotonic(), QuietTerminal(), Heard(reason="you asked")
        self._listening = Listening(callback, self._heard)
        self.status = "starting"
        self._result: tuple[Outcome, dict[str, Any]] | BaseException | None = None
        self._is_over, self._is_reported = threading.Event(), False
        with contextlib.ExitStack() as stack, machine.libraries_prepared():
            job = stack.enter_context(opening(self.display.warn))
            assert job is not None
            self.job: Job = job
            if job.site:
                stack.callback(job.site.listener.close)
            if job.settings.run.debug:
                machine.be_verbose()
            stack.enter_context(introduced(job, self.display))
            self._environment, self._open = dict(os.environ), stack.pop_all()

    def start(self, make_guest: Callable[[], Component] | None = None) -> None:
        try:
            guest = make_guest() if make_guest else None
        except BaseException:
            self._open.close()
            raise
        threading.Thread(target=self._run, args=(guest,), name="rlhp", daemon=True).start()
        atexit.register(self._at_exit)

    def _run(self, guest: Component | None) -> None:
        try:
            with self._open, spawning.detached(self._environment):
                self._result = execute(self.job, self.display, self._heard, self._started, self._listen, guest)
            self.status = self._result[0].status
        except BaseException as error:
            self._result, self.status = error, "failed"
        self._is_over.set()

    def _listen(self, event: dict[str, Any]) -> None:
        if event["event"] == "phase" and event["phase"] != "finished":  # not until its folder is whole
            self.status = event["phase"]
        self._listening(event)

    @property
    def is_over(self) -> bool:
        return self._is_over.is_set()

    def stop(self) -> None:
        self._heard.signal = self._heard.signal or signal.SIGTERM

    def wait(self, to_resume: str, seconds: float | None = None) -> None:
        """Raises what stopped it, if anything did."""
        began = time.monotonic()
        while not self._is_over.wait(_WAKING_SECONDS):
            if seconds is not None and time.monotonic() - began >= seconds:
                raise TimeoutError(f"The run is still {self.status}.")
        atexit.unregister(self._at_exit)
        if isinstance(self._result, BaseException):
            raise self._result
        assert self._result is not None
        report(self.job, *self._result, self._listening, to_resume, is_quiet=self._is_reported)
        self._is_reported = True

    def _at_exit(self) -> None:
        self.stop()
        self._is_over.wait()
