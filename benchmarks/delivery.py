"""Learns a driving task from labels that people gave, through `import_prefs` and with no setting made for it.

python -m benchmarks.delivery OUT FOLDER [--labels 200 600 1793] [--seeds 0 1 2]

The labels are the Privileged-Control group of the study "Influencing Human Preferences to Conform to Different
Preference Models" (github.com/Stephanehk/InfluencingHumanPrefs), and the credit is its authors' and their
participants'. They have no licence, so they are not here. FOLDER holds them as labels.csv, with a row for each side's
start (`left_row`, `left_column`) and moves (`left_moves`, of U, D, L and R) and the `choice`; and the task as
delivery.py, which registers Delivery-v0 and resets to `options["start"]`.
"""

import argparse
import csv
import os
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np

from benchmarks.common import TRAIN, run_once, start

ENV, MOVES, LENGTH = "delivery:Delivery-v0", "UDLR", 3
RANDOM_RETURN, BEST_RETURN = -56.1, 41.5


def arrays(rows: list[dict[str, str]]) -> dict[str, np.ndarray]:
    """By replaying each side's moves."""
    env, sides = gym.make(ENV), [(row, side) for side in ("left", "right") for row in rows]
    observations, actions = [], np.zeros((len(sides), LENGTH), int)
    for i, (row, side) in enumerate(sides):
        moves = [MOVES.index(move) for move in row[f"{side}_moves"]]
        seen = [env.reset(options={"start": (int(row[f"{side}_row"]), int(row[f"{side}_column"]))})[0]]
        seen += [env.step(move)[0] for move in moves]
        observations.append(seen + seen[-1:] * (LENGTH - len(moves)))
        actions[i, : len(moves)] = moves
    return {
        **{f"observations.{key}": np.array([[o[key] for o in seen] for seen in observations]) for key in seen[0]},
        "actions": actions,
        "steps": np.array([len(row[f"{side}_moves"]) for row, side in sides]),
        "length": np.full(len(sides), LENGTH),
        "left": np.arange(len(rows)),
        "right": np.arange(len(rows)) + len(rows),
        "choice": np.array([row["choice"] for row in rows]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--labels", type=int, nargs="+", default=[200, 600, 1793])
    parser.add_argument("--seeds", type=int, nargs="+", default=range(3))
    options = parser.parse_args()
    sys.path.append(str(options.folder))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(options.folder)]))
    with (options.folder / "labels.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))

    for count in options.labels:
        for seed in options.seeds:
            labels = options.out / f"labels-{count}-{seed}"
            if not labels.exists():
                run_once(labels, "gather_initial_prefs", ENV, "--synthetic_prefs", "--n_initial_prefs", 0)
                chosen = np.random.default_rng(seed).permutation(len(rows))[:count]
                np.savez(labels / "people.npz", allow_pickle=False, **arrays([rows[i] for i in chosen]))
                if start("import_prefs", labels, labels / "people.npz").wait():
                    raise SystemExit("The labels were not imported.")
            flags = "--load_prefs_dir", labels, "--n_prefs", 0, "--seed", seed, "--lockstep"
            result = run_once(options.out / f"run-{count}-{seed}", TRAIN, ENV, *flags)["true_return"]
            score = (result - RANDOM_RETURN) / (BEST_RETURN - RANDOM_RETURN)
            print(f"{count} labels, seed {seed}: return {result:.1f}, score {score:.2f}", flush=True)


if __name__ == "__main__":
    main()
