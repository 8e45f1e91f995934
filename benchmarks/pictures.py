"""The general recipe for pictures, with its default settings. Each run's memory is watched, so Linux only.

A run that was cut short is resumed. A case is TASK:SEED, or TASK:SEED:true to train on the true reward.

python -m benchmarks.pictures OUT [CASE ...]
"""

import argparse
import json
from pathlib import Path

from benchmarks.common import TRAIN, start, summary
from benchmarks.growth import watched

# Each task's environment and flags, and then those for its labels.
TASKS = {
    "breakout": ("BreakoutNoFrameskip-v4", "--synthetic_prefs"),
    "breakout_marks": ("BreakoutNoFrameskip-v4", "--synthetic_prefs --synthetic_marks --n_prefs 320"),
    "enduro": ("EnduroNoFrameskip-v4", "--teacher examples.enduro:judge"),
    "pendulum": ("Pendulum-v1 --observe render", "--synthetic_prefs --n_prefs 200"),
    "pong": ("PongNoFrameskip-v4 --preset general", "--synthetic_prefs"),
    "scenery": ("benchmarks.scenery:Scenery-v0", "--synthetic_prefs"),
}


def run(out: Path, case: str) -> str:
    """A task that is not listed is a game's name, such as Qbert."""
    task, seed, *true = case.split(":")
    env, labelling = TASKS.get(task, (f"{task}NoFrameskip-v4", "--synthetic_prefs"))
    command = f"train_policy_with_original_rewards {env}" if true else f"{TRAIN} {env} {labelling}"
    folder = out / case.replace(":", "-")
    peak = folder / "peak_megabytes.txt"
    if not peak.exists():
        new = [*command.split(), "--seed", seed, "--log_dir", folder]
        peak.write_text(f"{max(watched(folder, *(['resume', folder] if folder.exists() else new))[1]):.0f}")
    result, random = summary(folder), json.loads(start("evaluate", folder, "--random", "--json").communicate()[0])
    return (
        f"{case}: {result['true_return']:.1f} (worst episode {result['evaluation']['min']:.0f}; random play "
        f"{random['mean']:.1f}) after {result['steps']:,} steps, {result['labels']:,} labels, "
        f"{result.get('marks', 0):,} marks and "
        f"{result['seconds'] / 60:.1f} minutes, in {peak.read_text()} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("cases", nargs="*", default=[f"{t}:{seed}" for t in TASKS for seed in (1, 2)], metavar="CASE")
    options = parser.parse_args()
    for case in options.cases:
        print(run(options.out.absolute(), case), flush=True)


if __name__ == "__main__":
    main()
