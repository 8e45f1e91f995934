"""Running a job from the command line: what is said before, and what is written and said after."""

import contextlib
import os
import sys
import threading
import webbrowser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rlhp.config.preferences import MODEL
from rlhp.core.errors import RunError
from rlhp.core.labels import are_nearly_all_ties
from rlhp.preferences import labellers
from rlhp.runs.job import Job
from rlhp.runs.output import notebook
from rlhp.runs.output.choices import choices
from rlhp.runs.output.terminal import Terminal, duration, say
from rlhp.runs.running.execution import execute
from rlhp.runs.setup.words import what_is_sent
from rlhp.runtime import machine, signals, tensorboard
from rlhp.runtime.machine import quoted
from rlhp.runtime.messages import Failure, Role
from rlhp.runtime.spawning import exit_status
from rlhp.runtime.supervisor import Outcome
from rlhp.storage.events import Listener


def run_job(job: Job, terminal: Terminal, started: float) -> int:
    with signals.listening() as heard:
        outcome, summary = run_shown(job, terminal, heard, started)
        program = f"python {quoted(sys.argv[0])}" if sys.argv[0].endswith(".py") else "rlhp"
        to_resume = f"To continue: {program} resume {quoted(_short(job.folder.path))}"
        if failure := outcome.failure:
            if machine.is_verbose():
                say(failure.traceback, error=True)
            say(f"error: {failure_text(failure)}\nEvery label given is saved. {to_resume}", error=True)
            return 2 if failure.bad_input else 1
        conclude(job, outcome, summary, to_resume)
        stop = outcome.stop if outcome.status == "interrupted" else None
        return exit_status(stop.signal) if stop and stop.signal else 0


def run_shown(
    job: Job, terminal: Terminal, heard: signals.Heard, started: float, listener: Listener | None = None
) -> tuple[Outcome, dict[str, Any]]:
    with introduced(job, terminal), terminal.progress():
        return execute(job, terminal, heard, started, listener)


@contextlib.contextmanager
def introduced(job: Job, terminal: Terminal) -> Iterator[None]:
    """Says what is about to run, and serves TensorBoard for as long."""
    with contextlib.ExitStack() as stack:
        say(_introduction(job))
        if job.settings.asks_a_model and not job.has_asked_model:
            say(what_is_sent(job.settings, job.spec))
        if job.site:
            offer_link("Label here" if job.ui else "Watch here", job.site.link, job.site.framed_link)
        if job.settings.run.tensorboard:
            try:
                say(f"TensorBoard: {stack.enter_context(tensorboard.serving(job.folder.tensorboard))}")
            except RunError as error:
                terminal.warn(str(error))
        yield


def offer_link(purpose: str, link: str, framed_link: str | None = None) -> None:
    say(f"{purpose}: {link}")
    if framed_link and machine.is_notebook():
        from IPython.display import display_html

        display_html(notebook.frame(framed_link), raw=True)
    elif machine.has_display() or os.environ.get("BROWSER"):  # without, a text browser would take the terminal
        threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _introduction(job: Job) -> str:
    settings, parts = job.settings, []
    if settings.teacher.name == MODEL:
        parts.append("a model's labels" + ", which you check" * bool(job.ui))
    elif job.ui or settings.teacher.name:
        parts.append("your labels" if job.ui else f"the {settings.teacher.source} teacher {settings.teacher.name}")
    device = job.gpu or f"CPU, {machine.cores()} cores, {machine.memory_bytes() / 2**30:.0f} GiB"
    parts += [f"seed {settings.run.seed}", device] + [f"{job.workers} workers"] * (job.workers > 1)
    heading = f"{job.mode} on {settings.env.id} ({'; '.join(parts)})"
    return f"{heading}\n{choices(settings, job.spec, job.has_own_learner)}\nRun folder: {_short(job.folder.path)}"


def _accuracy(job: Job, outcome: Outcome) -> str | None:
    """The page's figure, where answers came after there was a reward to predict them."""
    if (held_out := outcome.latest.get("reward/held_out_accuracy")) is None:
        return None
    with job.folder.open_database() as database:
        share = labellers.predicted(database.labels())
    if not share.total:
        return f"on held-out labels: {held_out:.0%}"
    return f"on new answers: {share.hits / share.total:.0%}, or {share.hits:,} of {share.total:,}"


def failure_text(failure: Failure) -> str:
    who = "The run" if failure.role is Role.SUPERVISOR else f"The {failure.role} process"
    return f"{who} failed. {failure.cause}"


def conclude(job: Job, outcome: Outcome, summary: dict[str, Any], to_resume: str) -> None:
    """For a run that did not fail."""
    units = ["steps"] * job.settings.uses("million_timesteps") + ["labels"] * job.folder.database.exists()
    done = f"{' and '.join(f'{summary[unit]:,} {unit}' for unit in units)} in {duration(outcome.seconds)}"
    for name, profile in (summary["profile"] or {}).items():
        whole = sum(profile["seconds"].values())
        shares = ", ".join(
            f"{part} {seconds / whole:.0%}" for part, seconds in profile["seconds"].items() if seconds > whole / 200
        )
        say(f"Profile of {name}: {profile['cpu_seconds']:.0f} s of CPU, {profile['megabytes']:,} MB at most; {shares}")
    if outcome.status == "interrupted":
        assert outcome.stop is not None
        return say(f"Stopped ({outcome.stop.reason}) and saved, after {done}.\n{to_resume}")
    say(f"Finished: {done}.")
    if result := outcome.evaluation:
        if result.min or result.max:
            say(f"True return: {result.mean:.1f} (deviation {result.std:.1f}, {result.episodes} episodes)")
        elif not result.metrics:
            say(f"The environment paid nothing in {result.episodes} episodes, so judge the policy by watching it.")
        for line in result.other_scores():
            say(line)
    if (improvement := job.folder.stages.scores()).trend != "unknown":
        say(f"Progress: {improvement.sentence}")
    if used := summary["model"]:
        say(f"The model: {used['requests']:,} request{'s' * (used['requests'] != 1)}, {used['tokens']:,} tokens")
    rates = summary["answer_rates"] or {}
    ties, *others = (round((rates.get(name) or 0) * summary["labels"]) for name in ("equal", "neither", "skip"))
    sided = summary["labels"] - ties - sum(others)
    if ties and are_nearly_all_ties(sided, sided + ties):
        share = f"All {ties:,}" if not sided else f"{ties:,} of {sided + ties:,}"
        say(f"warning: {share} answers were 'equal', so the reward has learned little or nothing.", error=True)
    elif accuracy := _accuracy(job, outcome):
        say(f"Reward accuracy {accuracy}" + f" ({ties:,} ties left out)" * (ties > sided))
    files = (job.folder.video, job.folder.curves, job.folder.summary, job.folder.database)
    say(f"In {_short(job.folder.path)}: {', '.join(path.name for path in files if path.exists())}")
