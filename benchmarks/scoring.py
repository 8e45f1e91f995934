"""Timed runs that are done once, and the table of their scores."""

import json
import os
import shutil
import subprocess
import time
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks.common import ROOT, command, summary

MOST_SEEDS = 0.8  # a task succeeds on 4 seeds of 5


class Measured(NamedTuple):
    """seconds: on the clock. cpu_seconds: of all the run's processes."""

    folder: Path
    true_return: float
    seconds: float
    cpu_seconds: float


class Returns(NamedTuple):
    """Those that score 0 and 1."""

    random: float
    best: float

    def score(self, true_return: float) -> float:
        return (true_return - self.random) / (self.best - self.random)


class Scored(NamedTuple):
    run: Measured
    score: float


class FailedRunError(Exception):
    """It names the file with the run's output."""


def measure(out: Path, name: str, *words: object) -> Measured:
    """Runs a training command, unless it has finished in `out` before. One that was cut short starts afresh."""
    texts = [str(word).replace(str(ROOT), "") for word in words]  # so that another checkout finds the run
    folder = out / f"{name}-{zlib.crc32(json.dumps(texts).encode()):08x}"
    record, log = folder / "measured.json", folder.with_name(f"{folder.name}.log")
    if not record.exists():
        shutil.rmtree(folder, ignore_errors=True)
        out.mkdir(parents=True, exist_ok=True)
        began = time.monotonic()
        with log.open("w") as output:
            process = subprocess.Popen(command(*words, "--log_dir", folder), stdout=output, stderr=output)
            _, status, usage = os.wait4(process.pid, 0)  # which counts the processes that it has waited for
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise FailedRunError(f"{name} ended with status {process.returncode}. See {log}.")
        times = {"seconds": time.monotonic() - began, "cpu_seconds": usage.ru_utime + usage.ru_stime}
        record.write_text(json.dumps({"true_return": summary(folder)["true_return"], **times}))
    return Measured(folder, **json.loads(record.read_text()))


def random_return(folder: Path) -> float:
    """In the environment of that run."""
    record = folder / "random.json"
    if not record.exists():
        record.write_bytes(subprocess.check_output(command("evaluate", folder, "--random", "--json")))
    return float(json.loads(record.read_text())["mean"])


def table(tasks: Mapping[str, Sequence[Scored | None]], success: float) -> str:
    """tasks: each seed's result, or None where the run failed. success: the least score that counts."""
    lines = [
        "| Task | Each seed's score | Mean | Worst | Successes | Mean seconds | Mean CPU seconds |",
        "|---|---|---|---|---|---|---|",
    ]
    succeeded = 0
    for name, results in tasks.items():
        done = [result for result in results if result]
        scores = [result.score for result in done]
        successes = sum(score >= success for score in scores)
        succeeded += successes / len(results) >= MOST_SEEDS
        each = " ".join(f"{result.score:.2f}" if result else "failed" for result in results)
        figures, times = ["", ""], ["", ""]
        if done:
            figures = [f"{fmean(scores):.2f}", f"{min(scores):.2f}"]
            times = [f"{fmean(r.run.seconds for r in done):.0f}", f"{fmean(r.run.cpu_seconds for r in done):.0f}"]
        counted = f"{successes} of {len(results)} at {success}"
        lines.append(f"| {' | '.join([name, each, *figures, counted, *times])} |")
    return "\n".join([*lines, "", f"{succeeded} of {len(tasks)} succeed on at least 4 seeds in 5."])
