"""The four training commands, and `resume`."""

import argparse

from rlhp.runs.output.console import run_job
from rlhp.runs.output.terminal import Terminal, say
from rlhp.runs.setup.new import new_run
from rlhp.runs.setup.resume import resumed_run


def train(arguments: argparse.Namespace) -> int:
    terminal = Terminal()
    with new_run(arguments.mode, arguments.given, arguments.argv, terminal.warn) as job:
        return run_job(job, terminal, arguments.started)


def resume(arguments: argparse.Namespace) -> int:
    terminal = Terminal()
    with resumed_run(arguments.run, arguments.given, terminal.warn, arguments.supplied) as job:
        if job is None:
            say(f"{arguments.run} is finished. To extend it, give a larger --n_prefs or --million_timesteps.")
            return 0
        return run_job(job, terminal, arguments.started)
