"""The four training commands, and `resume`."""

import argparse
import time

from rlhp.cli.terminal import Terminal, say
from rlhp.config import Mode


def train(arguments: argparse.Namespace) -> int:
    started = time.monotonic()
    from rlhp.cli.running import run_job
    from rlhp.launch.new import new_run

    terminal = Terminal()
    with new_run(Mode(arguments.command_name), arguments.given, arguments.argv, terminal.warn) as job:
        return run_job(job, terminal, started)


def resume(arguments: argparse.Namespace) -> int:
    started = time.monotonic()
    from rlhp.cli.running import run_job
    from rlhp.launch.resume import resumed_run

    terminal = Terminal()
    with resumed_run(arguments.run, arguments.given, terminal.warn, arguments.supplied) as job:
        if job is None:
            say(f"{arguments.run} is finished. To extend it, give a larger --n_prefs or --million_timesteps.")
            return 0
        return run_job(job, terminal, started)
