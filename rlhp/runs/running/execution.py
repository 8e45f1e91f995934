"""Running a job to its end, and writing what it leaves for people to read."""

import importlib
import threading
from contextlib import closing, nullcontext
from typing import Any

from rlhp.core.errors import FalseStartError, StorageError
from rlhp.runs import wiring
from rlhp.runs.job import Job
from rlhp.runs.output.summary import summarise
from rlhp.runs.running.exact_resume import ExactResume
from rlhp.runs.running.journal import RunJournal, resume_steps
from rlhp.runtime.component import Component
from rlhp.runtime.hangs import watched
from rlhp.runtime.lockstep import Lockstep
from rlhp.runtime.messages import Event, Failure, Role, Status
from rlhp.runtime.processes import Processes
from rlhp.runtime.signals import Heard
from rlhp.runtime.supervisor import Display, Outcome, supervise
from rlhp.storage.events import EventLog, Listener
from rlhp.storage.files import write_json

_PLOTS = "rlhp.runs.output.curves"
_SECONDS_OF_STARTING = 10


def execute(
    job: Job,
    display: Display,
    heard: Heard,
    started: float,
    listener: Listener | None = None,
    guest: Component | None = None,
) -> tuple[Outcome, dict[str, Any]]:
    """The outcome and the summary. `started` is when the command began, on the monotonic clock.

    guest: stands for the policy, where the learner is the user's own.
    """
    # matplotlib takes a second to load. The supervisor is idle in mid-run, and its user waits at both ends.
    loader = threading.Timer(_SECONDS_OF_STARTING, importlib.import_module, [_PLOTS])
    if not (job.settings.run.lockstep or guest):
        loader.start()
    events = EventLog(job.folder.events, listener)
    events.write(Event("phase", {"phase": "starting"}))
    try:
        outcome = _supervised(job, display, heard, started, events, guest)
    finally:
        loader.cancel()
    summary = summarise(job, outcome)
    if outcome.failure and outcome.failure.bad_input and _holds_nothing_new(job):
        raise FalseStartError(outcome.failure.cause)
    try:
        write_json(job.folder.summary, summary)
    except StorageError as error:
        outcome.failure = outcome.failure or Failure(Role.SUPERVISOR, f"The summary is missing. {error}")
        summary = summarise(job, outcome)
    try:
        importlib.import_module(_PLOTS).draw_curves(job.folder, job.settings.env.id, job.spec.recipe.metrics)
    except StorageError as error:
        display.warn(str(error))
    events.write(Event("shutdown", {name: summary[name] for name in ("status", "error", "steps", "labels")}))
    return outcome, summary


def _supervised(
    job: Job, display: Display, heard: Heard, started: float, events: EventLog, guest: Component | None
) -> Outcome:
    run, makers, resume_at = job.settings.run, wiring.makers(job), resume_steps(job.folder, display.warn)
    statuses = {role: Status(role, "starting", count=resume_at["policy"] * (role is Role.POLICY)) for role in makers}
    with closing(RunJournal(job.folder, events, resume_at, started, display.warn)) as journal:
        runtime = (
            Lockstep(makers, run.profile, ExactResume(job))
            if run.lockstep
            else Processes(makers, run.hang_timeout, run.profile, guest)
        )
        # In lockstep, the environments step in this process, which no other supervises.
        with watched(job.spec.id, run.hang_timeout, has_work_to_lose=True) if run.lockstep else nullcontext():
            outcome = supervise(runtime, statuses, display, journal, heard)
        outcome.seconds = journal.seconds
    return outcome


def _holds_nothing_new(job: Job) -> bool:
    """A new run's folder is removed on a `FalseStartError`, which must never cost a label."""
    if not job.folder.database.exists():
        return True
    with job.folder.open_database() as database:
        return database.counts().new == 0
