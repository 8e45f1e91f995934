"""Memory and disk over a run of the usual size, and over one with ten times the steps and labels. Linux only.

python -m benchmarks.growth OUT [ENV]
"""

import argparse
import contextlib
import subprocess
from pathlib import Path
from typing import Any

import psutil

from benchmarks.common import TRAIN, finish, start
from rlhp.runs.setup.settings import resolve
from rlhp.storage.settings_file import Given


def memory(pid: int) -> float:
    """The proportional set size of a process and its descendants, in MB."""
    total = 0
    with contextlib.suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            total += process.memory_full_info().pss
    return total / 1e6


def watched(folder: Path, *words: object) -> tuple[dict[str, Any], list[float]]:
    """The summary of a command's run, and its memory in each second."""
    run, samples = start(*words), []
    while run.poll() is None:
        samples.append(memory(run.pid))
        with contextlib.suppress(subprocess.TimeoutExpired):
            run.communicate(timeout=1)
    return finish(run, folder), samples


def disk(folder: Path, *patterns: str) -> float:
    return sum(path.stat().st_size for pattern in patterns for path in folder.glob(pattern)) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("env", nargs="?", default="MovingDotNoFrameskip-v0")
    options = parser.parse_args()
    usual, _ = resolve({"env": Given(options.env, "ENV")})
    for factor in (1, 10):
        folder = options.out / f"growth-{factor}"
        sizes = [
            "--million_timesteps",
            usual.training.million_timesteps * factor,
            "--n_prefs",
            usual.labels.n_prefs * factor,
        ]
        # The ensemble's labels are a pool too. At the usual number it fills early in the long run.
        words = TRAIN, options.env, "--synthetic_prefs", *sizes, "--max_prefs", usual.labels.n_prefs
        result, samples = watched(folder, *words, "--log_dir", folder)
        tenths = " ".join(f"{samples[len(samples) * k // 10]:.0f}" for k in range(1, 10))
        print(
            f"{result['steps']:,} steps, {result['labels']:,} labels, {result['seconds']:.0f} s\n"
            f"  memory at each tenth of the time: {tenths} MB; peak {max(samples):.0f} MB\n"
            f"  disk: labels {disk(folder, '*.db'):.2f} MB, logs {disk(folder, '*.jsonl', 'tensorboard/*'):.2f} MB, "
            f"checkpoints {disk(folder, '*_checkpoints/*/*'):.2f} MB",
            flush=True,
        )


if __name__ == "__main__":
    main()
