"""Teaches wishes, which no single observed number measures, with the crowd teacher and default settings.

python -m benchmarks.wishes OUT [--folder FOLDER] [--wishes NAME ...] [--given WHAT] [--seeds S ...] [--SETTING ...]

FOLDER holds wishes.py, which registers the ten of `FOLDER_WISHES`. Other flags go to the training command. A run
that has finished in OUT with the same command is not repeated, even if rlhp has changed since.

--given nothing    150 labels
        terms      40 labels, and the terms in benchmarks/terms, whose first guesses are off
        guesses    those terms and no label
        truth      the true reward, as a control
"""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.common import ROOT, TRAIN
from benchmarks.scoring import FailedRunError, Returns, Scored, measure, table

TERMS = ROOT / "benchmarks" / "terms"
FOLDER_WISHES = {  # the best is PPO's on the true reward, or for Errand and Battery a hand-written controller's
    "Circle": Returns(-57, 110),
    "Escort": Returns(-69, -12),
    "Detour": Returns(-114, -27),
    "Errand": Returns(-64, 75),
    "Clock": Returns(-181, -10),
    "Handstand": Returns(26, 171),
    "Scissors": Returns(39, 645),
    "Wave": Returns(-171, 341),
    "Beat": Returns(33, 154),
    "Battery": Returns(-54, -40),
}
LABELS = {"nothing": 150, "terms": 40, "guesses": 0, "truth": 0}
USUAL_STEPS, STEPS = 250_000, {"Handstand": 500_000, "Scissors": 500_000}
SUCCESS = 0.8


def run_wish(name: str, seed: int, options: argparse.Namespace, flags: list[str]) -> Scored:
    given, steps = options.given, options.steps or STEPS.get(name, USUAL_STEPS)
    words: list[object] = [TRAIN, f"wishes:{name}-v0", "--teacher", "crowd", "--n_prefs", LABELS[given]]
    if given == "truth":
        words = ["train_policy_with_original_rewards", words[1]]
    elif given != "nothing":
        words += ["--terms", TERMS / f"{name.lower()}.toml"]
    run = measure(
        options.out, f"{name}-{given}-{seed}", *words, "--million_timesteps", steps / 1e6, "--seed", seed, *flags
    )
    return Scored(run, FOLDER_WISHES[name].score(run.true_return))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("out", type=Path)
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--wishes", nargs="+", choices=FOLDER_WISHES, default=list(FOLDER_WISHES), metavar="NAME")
    parser.add_argument("--given", choices=LABELS, default="nothing")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--steps", type=int)
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    options, flags = parser.parse_known_args()
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(options.folder), os.environ.get("PYTHONPATH")]))

    def attempt(job: tuple[str, int]) -> Scored | None:
        try:
            result = run_wish(*job, options, flags)
        except FailedRunError as error:
            print(error, flush=True)
            return None
        print(f"{result.run.folder}: return {result.run.true_return:.1f}, score {result.score:.2f}", flush=True)
        return result

    jobs = [(name, seed) for seed in options.seeds for name in options.wishes]
    with ThreadPoolExecutor(options.jobs) as pool:
        results = dict(zip(jobs, pool.map(attempt, jobs), strict=True))
    print(
        table(
            {n: [results[n, s] for s in options.seeds] for n in options.wishes}, dict.fromkeys(options.wishes, SUCCESS)
        )
    )


if __name__ == "__main__":
    main()
