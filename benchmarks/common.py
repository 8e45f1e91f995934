"""What the benchmark scripts share. They run the real commands, one at a time."""

import json
import subprocess
import sys
import venv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rlhp.analysis.benchmark.folder import BenchmarkFolder

ROOT = Path(__file__).parents[1]
TRAIN = "train_policy_with_preferences"
PONG = "PongNoFrameskip-v4"


def command(*words: object) -> list[str]:
    return [sys.executable, str(ROOT / "run.py"), *map(str, words)]


def start(*words: object) -> "subprocess.Popen[str]":
    return subprocess.Popen(command(*words), stdout=subprocess.PIPE, text=True)


def link_of(process: "subprocess.Popen[str]") -> str:
    assert process.stdout is not None
    return next(line.split()[-1] for line in process.stdout if "token=" in line)


def finish(process: "subprocess.Popen[str]", folder: Path) -> dict[str, Any]:
    process.communicate()
    if process.returncode:
        raise SystemExit(f"The run in {folder} ended with status {process.returncode}.")
    return summary(folder)


def summary(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / "summary.json").read_text()))


def run_once(folder: Path, *words: object) -> dict[str, Any]:
    """A folder that already holds the finished run is not run again."""
    if (folder / "summary.json").exists() and summary(folder)["status"] == "finished":
        return summary(folder)
    return finish(start(*words, "--log_dir", folder), folder)


def finished_runs(definition: str, out: Path) -> Iterator[tuple[str, Path, dict[str, Any]]]:
    """Runs what is left of a benchmark, and gives each run's name, folder and summary."""
    start("benchmark", ROOT / "benchmarks" / definition, "--out", out).communicate()
    folder = BenchmarkFolder(out)
    return ((str(run), folder.run_path(run), summary(folder.run_path(run))) for run in folder.stored_plan()[1])


def peer_python(folder: Path, *requirements: str) -> Path:
    """Peers get an environment of their own, since they pin other versions of Gymnasium."""
    python = folder / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    if not python.exists():
        venv.create(folder, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "-q", "torch==2.13.0", *requirements], check=True)
    return python


def run_peer(python: Path, script: str, *words: object) -> dict[str, Any]:
    """The JSON on the last line that a script in `peers/` prints."""
    line = [python, "-W", "ignore", ROOT / "benchmarks" / "peers" / script, *words]
    output = subprocess.run(list(map(str, line)), stdout=subprocess.PIPE, text=True, check=True).stdout
    return dict(json.loads(output.splitlines()[-1]))
