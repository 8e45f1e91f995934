"""Running a job inside the user's own program."""

import os
import signal
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from rlhp.core import imports
from rlhp.core.errors import RunError, UsageError
from rlhp.runs.job import Job
from rlhp.runs.output.console import conclude, failure_text, run_shown
from rlhp.runs.output.terminal import Terminal
from rlhp.runs.setup import plugins
from rlhp.runs.setup.settings import layered
from rlhp.runtime import machine, signals
from rlhp.runtime.spawning import exit_status
from rlhp.runtime.supervisor import Outcome
from rlhp.storage.events import Listener
from rlhp.storage.settings_file import Given

# Given a way to warn, it holds a run's folder, and gives its job unless there is nothing to do.
Opening = Callable[[Callable[[str], None]], AbstractContextManager[Job | None]]


def plugins_among(values: Mapping[str, Any]) -> dict[str, Any]:
    """Those that were given as a class or a function, by flag."""
    return {flag: values[flag] for flag in plugins.FLAGS if callable(values.get(flag))}


def given_settings(values: Mapping[str, Any], config: str | os.PathLike[str] | None = None) -> dict[str, Given]:
    """Over those of the file `config`. A callable stands there by its name. None leaves a setting as it would be."""

    def plain(value: Any) -> Any:
        if callable(value):
            return imports.name_of(value)
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        return value.item() if isinstance(value, np.generic) else value

    if (wrappers := values.get("wrapper")) is not None:
        each = wrappers if isinstance(wrappers, list | tuple) else [wrappers]
        values = {**values, "wrapper": [imports.importable_name(w, "wrapper") if callable(w) else w for w in each]}
    if not isinstance(start := values.get("start_policy"), str | os.PathLike | None):
        values = {**values, "start_policy": imports.name_of(start)}
    supplied = plugins_among(values)
    values = {**values, **{flag: imports.lasting_name(code) or code for flag, code in supplied.items()}}
    return layered({name: plain(value) for name, value in values.items()}, Path(config) if config else None, supplied)


class Listening:
    """Passes events to the user's callback. What that raises stops the run."""

    def __init__(self, callback: Listener | None, heard: signals.Heard) -> None:
        if callback is not None and not callable(callback):
            raise UsageError("callback must be a function that takes an event.")
        self._callback, self.heard = callback, heard
        self.raised: Exception | None = None

    def __call__(self, event: dict[str, Any]) -> None:
        try:
            if self._callback and not self.raised:
                self._callback(event)
        except Exception as error:
            self.raised = error
            self.heard.signal = self.heard.signal or signal.SIGTERM


def how_to_resume(path: Path) -> str:
    return f"To continue: rlhp.load({str(path)!r}).resume()"


def report(
    job: Job, outcome: Outcome, summary: dict[str, Any], listening: Listening, to_resume: str, is_quiet: bool = False
) -> None:
    """Raises what stopped the run, or says how it went."""
    if listening.raised:
        raise listening.raised
    if failure := outcome.failure:
        error = (UsageError if failure.bad_input else RunError)(failure_text(failure))
        error.add_note(f"{failure.traceback}Every label given is saved. {to_resume}")
        raise error
    if not is_quiet:
        conclude(job, outcome, summary, to_resume)


def carry_out(opening: Opening, callback: Listener | None) -> Path | None:
    """Returns the run folder, or None if there was nothing to do. What stops a run is raised once it has saved."""
    started, terminal, listening = time.monotonic(), Terminal(), Listening(callback, signals.Heard())
    with machine.libraries_prepared(), opening(terminal.warn) as job, signals.listening(own_process=False) as heard:
        if job is None:
            return None
        if job.settings.run.debug:
            machine.be_verbose()
        listening.heard = heard
        outcome, summary = run_shown(job, terminal, heard, started, listening)
    report(job, outcome, summary, listening, how_to_resume(job.folder.path))
    if heard.signal:
        raise KeyboardInterrupt if heard.signal == signal.SIGINT else SystemExit(exit_status(heard.signal))
    return job.folder.path
