"""The four training commands, and `resume`."""

import argparse
import time

from rlhp.runs.output.terminal import Terminal, say


def train(arguments: argparse.Namespace) -> int:
    started = time.monotonic()
    from rlhp.runs.output.console import run_job
    from rlhp.runs.setup.new import new_run

    terminal = Terminal()
    with new_run(arguments.mode, arguments.given, arguments.argv, terminal.warn) as job:
        return run_job(job, terminal, started)


def resume(arguments: argparse.Namespace) -> int:
    started = time.monotonic()
    from rlhp.runs.output.console import run_job
    from rlhp.runs.setup.resume import resumed_run

    terminal = Terminal()
    with resumed_run(arguments.run, arguments.given, terminal.warn, arguments.supplied) as job:
        if job is None:
            say(f"{arguments.run} is finished. To extend it, give a larger --n_prefs or --million_timesteps.")
            return 0
        return run_job(job, terminal, started)
