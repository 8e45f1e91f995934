"""Runs the real commands, with their time and memory. Memory is the peak proportional set size, so Linux only."""

import contextlib
import json
import shutil
import subprocess
import sys
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.definitions import ROOT
from examples.teach_from_videos import Client

_SAMPLING_SECONDS = 0.5


class FailedError(Exception):
    pass


class Trained(NamedTuple):
    """seconds: of the whole command. megabytes: of all its processes together."""

    folder: Path
    seconds: float
    megabytes: float

    @property
    def summary(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / "summary.json").read_text()))


def line(*words: object, python: object = None) -> list[str]:
    return [str(python or sys.executable), str(ROOT / "run.py"), *map(str, words)]


def output_of(*words: object) -> str:
    done = subprocess.run(list(map(str, words)), cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        raise FailedError(f"{' '.join(map(str, words))} failed: {done.stderr[-500:]}")
    return done.stdout


def as_json(*words: object) -> dict[str, Any]:
    return dict(json.loads(output_of(*line(*words, "--json"))))


def _megabytes(process: psutil.Process) -> float:
    total = 0
    with contextlib.suppress(psutil.Error):
        for one in [process, *process.children(recursive=True)]:
            total += one.memory_full_info().pss
    return total / 1e6


def train(out: Path, *words: object, python: object = None) -> Trained:
    """A run that has finished in `out` is not repeated. One that was cut short starts afresh."""
    folder = out / f"{zlib.crc32(json.dumps([*map(str, words)]).encode()):08x}"
    record, log = folder / "measured.json", folder.with_suffix(".log")
    if not record.exists():
        shutil.rmtree(folder, ignore_errors=True)
        out.mkdir(parents=True, exist_ok=True)
        began, peak = time.monotonic(), 0.0
        with log.open("w") as said:
            run = psutil.Popen(line(*words, "--log_dir", folder, python=python), cwd=ROOT, stdout=said, stderr=said)
            while run.poll() is None:
                peak = max(peak, _megabytes(run))
                with contextlib.suppress(subprocess.TimeoutExpired):
                    run.communicate(timeout=_SAMPLING_SECONDS)
        if run.returncode:
            raise FailedError(f"it ended with status {run.returncode}. See {log}.")
        record.write_text(json.dumps([time.monotonic() - began, peak]))
    return Trained(folder, *json.loads(record.read_text()))


@contextlib.contextmanager
def serving(*words: object) -> Iterator[Client]:
    """A command that serves a page."""
    with subprocess.Popen(line(*words), cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Client(next(said.split()[-1] for said in process.stdout or () if "token=" in said))
        finally:
            process.terminate()
            process.communicate()
