"""Running a job from the command line: what is said before, and what is written and said after."""

import contextlib
import os
import shlex
import sys
import threading
import webbrowser
from pathlib import Path
from typing import Any

from rlhp import machine
from rlhp.cli.terminal import Terminal, duration, say
from rlhp.config import Mode
from rlhp.errors import RunError
from rlhp.experiments.running import execute
from rlhp.job import Job
from rlhp.launch import tensorboard
from rlhp.messages import Role
from rlhp.runtime import signals
from rlhp.runtime.supervisor import Outcome
from rlhp.spawning import exit_status


def run_job(job: Job, terminal: Terminal, started: float) -> int:
    with signals.listening() as heard, contextlib.ExitStack() as stack:
        say(_introduction(job))
        if job.site:
            offer_link("Label here", job.site.link)
        if job.settings.tensorboard:
            try:
                say(f"TensorBoard: {stack.enter_context(tensorboard.serving(job.folder.tensorboard))}")
            except RunError as error:
                terminal.warn(str(error))
        with terminal.progress():
            outcome, summary = execute(job, terminal, heard, started)
        return _conclude(job, outcome, summary)


def offer_link(purpose: str, link: str) -> None:
    say(f"{purpose}: {link}")
    if machine.has_display() or os.environ.get("BROWSER"):  # without, a text browser would take the terminal
        threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _introduction(job: Job) -> str:
    settings, parts = job.settings, []
    if job.mode.trains_policy:
        parts.append(settings.algo.upper())
    if job.mode.asks_labels and (job.ui or settings.teacher_name):
        parts.append("your labels" if job.ui else f"the synthetic {settings.teacher_name} teacher")
    parts.append(f"seed {settings.seed}")
    return f"{job.mode} on {settings.env} ({', '.join(parts)})\nRun folder: {_short(job.folder.path)}"


def _conclude(job: Job, outcome: Outcome, summary: dict[str, Any]) -> int:
    folder = _short(job.folder.path)
    units = ["steps"] * job.mode.trains_policy + ["labels"] * (job.mode is not Mode.ORIGINAL_REWARDS)
    done = f"{' and '.join(f'{summary[unit]:,} {unit}' for unit in units)} in {duration(outcome.seconds)}"
    program = f"python {shlex.quote(sys.argv[0])}" if sys.argv[0].endswith(".py") else "rlhp"
    to_resume = f"To continue: {program} resume {shlex.quote(folder)}"
    if failure := outcome.failure:
        if machine.is_verbose():
            say(failure.traceback, error=True)
        who = "The run" if failure.role is Role.SUPERVISOR else f"The {failure.role} process"
        say(f"error: {who} failed. {failure.cause}\nEvery label given is saved. {to_resume}", error=True)
        return 2 if failure.bad_input else 1
    if outcome.status == "interrupted":
        assert outcome.stop is not None
        say(f"Stopped ({outcome.stop.reason}) and saved, after {done}.\n{to_resume}")
        return exit_status(outcome.stop.signal) if outcome.stop.signal else 0
    say(f"Finished: {done}.")
    if result := outcome.evaluation:
        say(f"True return: {result.mean:.1f} (deviation {result.std:.1f}, {result.episodes} episodes)")
    if (accuracy := outcome.latest.get("reward/held_out_accuracy")) is not None:
        say(f"Reward accuracy on held-out labels: {accuracy:.0%}")
    files = (job.folder.video, job.folder.curves, job.folder.summary, job.folder.database)
    say(f"In {folder}: {', '.join(path.name for path in files if path.exists())}")
    return 0
