"""What the benchmark scripts share. They run the real commands, one at a time."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).parents[1]
TRAIN = "train_policy_with_preferences"


def start(*words: object) -> "subprocess.Popen[str]":
    return subprocess.Popen([sys.executable, str(ROOT / "run.py"), *map(str, words)], stdout=subprocess.PIPE, text=True)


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


def interquartile_mean(values: list[float]) -> float:
    """The mean of the middle half. Values on its edges count in part."""
    quarters = np.repeat(np.sort(values), 4)
    return float(quarters[len(values) : -len(values)].mean())
