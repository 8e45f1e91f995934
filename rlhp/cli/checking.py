"""`check`."""

import argparse
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from rlhp.core.errors import UsageError
from rlhp.core.signals import IN_SCENE
from rlhp.envs.metrics import recording
from rlhp.envs.signal_ranges import SignalRange, signal_ranges
from rlhp.runs.job import Job
from rlhp.runs.output.choices import choices
from rlhp.runs.output.terminal import Terminal, say
from rlhp.runs.setup import env_problems
from rlhp.runs.setup.new import new_run
from rlhp.runs.setup.preparing import Warn, warn_if_unpaid

_LISTED_SIGNALS = 60


def _lines_of(signals: Sequence[SignalRange]) -> Iterator[str]:
    yield "Signals for your own terms, with their values in random play:"
    listed = signals[:_LISTED_SIGNALS]
    width = max(len(one.name) for one in listed)
    yield from (f"  {one.name:<{width}}  {one.low:g} to {one.high:g}" for one in listed)
    if more := len(signals) - len(listed):
        yield f"  and {more:,} more, which --json lists"


def check(arguments: argparse.Namespace) -> int:
    found: list[env_problems.Problem] = []

    def gather(job: Job, wants_labels: bool, warn: Warn) -> Job:
        warn_if_unpaid(job, wants_labels, warn)
        found.extend(env_problems.in_pictures(job.spec)[0] + env_problems.in_stepping(job.settings, job.spec))
        return job

    try:
        with new_run(arguments.mode, arguments.given, arguments.argv, Terminal().warn, trial=gather) as job:
            settings, spec = job.settings, job.spec
            if job.site:
                job.site.listener.close()
    except UsageError as error:
        if arguments.json:
            problem = env_problems.Problem("unusable", str(error), handled=False)
            say(json.dumps({"ok": False, "problems": [asdict(problem)], "settings": {}, "signals": []}))
        raise
    ok, signals = (
        all(problem.handled for problem in found),
        signal_ranges(recording(spec, [IN_SCENE + name for name in spec.scene])),
    )
    if arguments.json:
        report = {"ok": ok, "problems": [asdict(problem) for problem in found], "settings": settings.flat()}
        report |= {"episode_steps": spec.episode_steps, "fps": spec.fps, "signals": [one._asdict() for one in signals]}
        say(json.dumps(report))
    else:
        episodes = f"up to {spec.episode_steps:,} steps" if spec.episode_steps else "no time limit was found"
        say(f"{choices(settings, spec)}\nEpisodes: {episodes}\nInstructions: {settings.person.instructions}")
        if signals:
            say("\n".join(_lines_of(signals)))
        for problem in found:
            say(f"{'handled' if problem.handled else 'PROBLEM'}: {problem.text}")
        say(f"A person can teach {spec.id}." if ok else f"A person cannot teach {spec.id} until that is mended.")
    return 0 if ok else 2
