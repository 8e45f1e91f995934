"""results.jsonl: a line for each row and seed, which says what it was measured on."""

import json
import subprocess
import threading
from pathlib import Path
from typing import NamedTuple

from benchmarks.definitions import ROOT, Figures
from rlhp.analysis.benchmark.provenance import own_source
from rlhp.runtime import machine
from rlhp.storage.files import write_atomically

PATH = Path(__file__).with_name("results.jsonl")
_STORING = threading.Lock()


class Origin(NamedTuple):
    """source: a digest of rlhp's source and presets."""

    commit: str
    source: str
    machine: str


class Result(NamedTuple):
    table: str
    row: str
    seed: int
    commit: str
    source: str
    machine: str
    figures: Figures


def origin() -> Origin:
    def git(*words: str) -> str:
        return subprocess.check_output(["git", *words], cwd=ROOT, text=True).strip()

    if git("status", "--porcelain", "rlhp"):
        raise SystemExit("A result names its commit, so commit the changes in rlhp/ first.")
    hardware = ", ".join(filter(None, (machine.hardware(), machine.gpu())))
    return Origin(git("rev-parse", "--short", "HEAD"), own_source(), hardware)


def read() -> list[Result]:
    return [Result(**json.loads(line)) for line in PATH.read_text(encoding="utf-8").splitlines()]


def store(new: Result) -> None:
    """A row's seeds are all from one source, so this takes the place of any from another."""
    with _STORING:
        kept = [one for one in read() if one[:2] != new[:2] or (one.source == new.source and one.seed != new.seed)]
        lines = (json.dumps(one._asdict()) + "\n" for one in sorted([*kept, new], key=lambda one: one[:3]))
        write_atomically(PATH, "".join(lines).encode())
