"""Trains Walker2d on labels that people gave, through `import_prefs` and with no other label.

python -m benchmarks.people_gaits OUT FILE [--seeds 0 1 2] [--steps 1000000] [--SETTING ...]

The 150 labels are from "Preference Transformer" (Kim et al. 2023), as github.com/jhejna/inverse-preference-learning
stores them, and the credit is those authors' and their labellers'. They are not here. FILE holds them with their
segments, as an .npz that `import_prefs` reads. Other flags go to the training command.
"""

import argparse
import subprocess
from pathlib import Path

from benchmarks.common import TRAIN, command, run_once
from benchmarks.scoring import FailedRunError, measure

ENV, GOAL = "Walker2d-v5", 1800


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("out", type=Path)
    parser.add_argument("file", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(3))
    parser.add_argument("--steps", type=int, default=1_000_000)
    options, flags = parser.parse_known_args()
    if not options.file.is_file():
        parser.error(f"There is no file {options.file}.")

    labels = options.out.resolve() / "labels"
    run_once(labels, "gather_initial_prefs", ENV, "--synthetic_prefs", "--n_initial_prefs", 0)
    if subprocess.call(command("import_prefs", labels, options.file)):  # a second time adds nothing
        raise SystemExit("The labels were not imported.")
    words = TRAIN, ENV, "--load_prefs_dir", labels, "--n_prefs", 0, "--million_timesteps", options.steps / 1e6, *flags
    successes = 0
    for seed in options.seeds:
        try:
            run = measure(options.out, f"walker-{seed}", *words, "--seed", seed)
        except FailedRunError as error:
            raise SystemExit(str(error)) from None
        successes += run.true_return >= GOAL
        print(
            f"seed {seed}: return {run.true_return:.0f}, {run.seconds:.0f} s, {run.cpu_seconds:.0f} s of CPU",
            flush=True,
        )
    print(f"{successes} of {len(options.seeds)} return {GOAL:,} or more.")


if __name__ == "__main__":
    main()
