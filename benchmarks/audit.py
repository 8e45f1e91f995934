"""How often `audit` is right, by the true return, and how many flipped labels it finds.

python -m benchmarks.audit OUT
"""

import argparse
import json
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import TRAIN, finished_runs, run_once, start
from rlhp.core.labels import opposite
from rlhp.core.seeding import evaluation_seed
from rlhp.envs.moving_dot import best_return
from rlhp.storage.database import Database

HEALTHY_SCORE = 0.8
# Of random play, and of training on the true reward. MovingDot's best is worked out.
RETURNS = {
    "Pendulum-v1": (-1252, -151),
    "CartPole-v1": (22, 500),
    "HalfCheetah-v5": (-285, 4881),
    "Hopper-v5": (-50, 1858),
}


def audit(folder: Path) -> dict[str, Any]:
    return dict(json.loads(start("audit", folder, "--json").communicate()[0]))


def verdicts(out: Path) -> None:
    outcomes: dict[bool, Counter[str]] = {True: Counter(), False: Counter()}
    for name, folder, result in finished_runs("audit.toml", out):
        if not (stored := folder / "verdict.json").exists():
            stored.write_text(json.dumps(audit(folder)))
        found, starts = json.loads(stored.read_text()), range(first := evaluation_seed(result["seed"]), first + 100)
        random, skilled = RETURNS.get(result["env"]) or (0, np.mean([best_return(seed) for seed in starts]))
        score = (result["true_return"] - random) / (skilled - random)
        outcomes[bool(score >= HEALTHY_SCORE)][found["outcome"]] += 1
        print(f"{name}: score {score:.2f}. {found['verdict'][:100]}", flush=True)
    print(f"Succeeded: {dict(outcomes[True])}\nFailed: {dict(outcomes[False])}")


def flips(out: Path, seed: int) -> None:
    """A tenth of an oracle's 200 labels are flipped after the run."""
    folder = out / f"unflipped-{seed}"
    run_once(
        folder, TRAIN, "Pendulum-v1", "--synthetic_prefs", "--n_prefs", 200, "--seed", seed, "--lockstep", "--no_video"
    )
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(folder, Path(scratch, "run")))
        flipped = set(np.random.default_rng(seed).choice(range(1, 201), 20, replace=False).tolist())
        with Database(copy / "preferences.db") as database:
            for label_id in flipped:
                database.correct(label_id, opposite(database.label(label_id).choice))
        found = flipped & {dispute["id"] for dispute in audit(copy)["disputed"]}
    print(f"Seed {seed}: {len(found)} of the 20 most disputed labels are flipped ones", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    results = parser.parse_args().out.absolute()
    verdicts(results)
    for number in range(3):
        flips(results, number)
