"""Teaches wishes, which no single observed number measures, with the crowd teacher and default settings.

python -m benchmarks.wishes OUT [--folder FOLDER] [--wishes NAME ...] [--given WHAT] [--seeds S ...] [--SETTING ...]

The wishes are those of own_wishes.py and vague_wishes.py, and with FOLDER the ten that its wishes.py registers.
What is given:

  nothing   150 labels
  terms     40 labels, and the wish's file in benchmarks/terms, whose first guesses are off. Only the ten have one
  guesses   those terms, and no label
  words     25 labels, and the terms in benchmarks/answers. A model wrote them, from what `rlhp suggest` printed for
            the wish's sentence. The ten have some, and so do those of vague_wishes.py
  words_alone, labels_alone   the same with no label, and with no terms
  wrong_words                 150 labels, and the answer for another wish with the same signals
  gait      50 labels, and the twelve terms of gait.py alone. The wish is Hopper or Walker2d, with weights drawn from
            the seed. It is scored against training on the true reward, with the same steps and default settings
  truth     the true reward, as a control

Other flags go to the training command. A run that has finished in OUT with the same command is not repeated, even if
rlhp has changed since.
"""

import argparse
import json
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import own_wishes, vague_wishes
from benchmarks.audit import audit
from benchmarks.common import ROOT, TRAIN
from benchmarks.scoring import FailedRunError, Returns, Scored, measure, random_return, table

ON_TRUTH = "train_policy_with_original_rewards"
TERMS, ANSWERS = ROOT / "benchmarks" / "terms", ROOT / "benchmarks" / "answers"
OWN = own_wishes.WISHES | vague_wishes.WISHES
MISTAKEN_FOR = {"Circle": "Errand", "Errand": "Circle", "Escort": "Circle", "Detour": "Escort", "Beat": "Ferry"}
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
BODIES = "Hopper", "Walker2d"
LABELS = {"nothing": 150, "terms": 40, "guesses": 0, "gait": 50, "truth": None}
LABELS |= {"words": 25, "words_alone": 0, "labels_alone": 25, "wrong_words": 150}
USUAL_STEPS, STEPS = 250_000, {"Handstand": 500_000, "Scissors": 500_000} | dict.fromkeys(BODIES, 600_000)
SUCCESS, GAIT_SUCCESS = 0.8, 0.9


def environment(name: str, seed: int) -> list[str]:
    if name in BODIES:
        return [f"{name}-v5", "--wrapper", f"benchmarks.gait:Gait={json.dumps({'seed': seed})}"]
    return [f"{'wishes' if name in FOLDER_WISHES else OWN[name].__module__}:{name}-v0"]


def teaching(name: str, given: str) -> list[object]:
    if given == "truth":
        return []
    file = TERMS / f"{name.lower()}.toml"
    if "words" in given:
        file = ANSWERS / f"{(MISTAKEN_FOR[name] if given == 'wrong_words' else name).lower()}.txt"
    terms = [] if given in ("nothing", "labels_alone") else ["--terms", file]
    return ["--teacher", "crowd", "--n_prefs", LABELS[given], *terms, *["--only_terms"] * (given == "gait")]


def run_wish(name: str, seed: int, options: argparse.Namespace, flags: list[str]) -> Scored:
    given, steps = options.given, options.steps or STEPS.get(name, USUAL_STEPS)
    task = [*environment(name, seed), "--million_timesteps", steps / 1e6, "--seed", seed]
    mode = ON_TRUTH if given == "truth" else TRAIN
    run = measure(options.out, f"{name}-{given}-{seed}", mode, *task, *teaching(name, given), *flags)
    if name in BODIES:
        best = measure(options.references or options.out, f"{name}-reference-{seed}", ON_TRUTH, *task, "--no_video")
        returns = Returns(random_return(best.folder), best.true_return)
    elif name in FOLDER_WISHES:
        returns = FOLDER_WISHES[name]
    else:
        returns = Returns(*(own_wishes.mean_return(OWN[name], at_random) for at_random in (True, False)))
    score = returns.score(run.true_return)
    print(
        f"{run.folder}: return {run.true_return:.1f} (random {returns.random:.1f}, best {returns.best:.1f}), "
        f"score {score:.2f}, {run.seconds:.0f} s, {run.cpu_seconds:.0f} s of CPU",
        flush=True,
    )
    return Scored(run, score)


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    """Its own, and the flags for the training command."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("out", type=Path)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--wishes", nargs="+", metavar="NAME")
    parser.add_argument("--given", choices=LABELS, default="nothing")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--steps", type=int, help=f"by default {USUAL_STEPS:,}, and more for bodies that fall")
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    parser.add_argument("--audit", action="store_true", help="also count what the audit says of the runs")
    parser.add_argument("--references", type=Path, help="keeps the gait's runs on the true reward; by default OUT")
    options, flags = parser.parse_known_args()
    if options.folder and not (options.folder / "wishes.py").is_file():
        parser.error(f"{options.folder} has no wishes.py.")
    if options.given in ("terms", "guesses", "wrong_words") and not options.folder:
        parser.error(f"--given {options.given} is for the wishes of --folder.")
    usual = list(FOLDER_WISHES if options.folder else own_wishes.WISHES)
    possible = [*usual, *OWN] if options.given in ("nothing", "truth") else usual
    if options.given in ("words", "words_alone", "labels_alone"):
        usual = possible = [*(FOLDER_WISHES if options.folder else ()), *vague_wishes.WISHES]
    if options.given == "wrong_words":
        usual = possible = list(MISTAKEN_FOR)
    if options.given == "gait":
        usual, possible = [BODIES[0]], list(BODIES)
    options.wishes = options.wishes or usual
    if unknown := set(options.wishes) - set(possible):
        parser.error(f"With these flags, the wishes are {', '.join(dict.fromkeys(possible))}, and not {min(unknown)}.")
    return options, flags


def main() -> None:
    options, flags = parse_arguments()
    paths = ROOT, options.folder, os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(str(path) for path in paths if path)

    def attempt(job: tuple[str, int]) -> Scored | None:
        try:
            return run_wish(*job, options, flags)
        except FailedRunError as error:
            print(error, flush=True)
            return None

    jobs = dict.fromkeys((name, seed) for seed in options.seeds for name in options.wishes)
    with ThreadPoolExecutor(options.jobs) as pool:
        results = dict(zip(jobs, pool.map(attempt, jobs), strict=True))
    tasks = {name: [results[name, seed] for seed in options.seeds] for name in options.wishes}
    print(table(tasks, GAIT_SUCCESS if options.given == "gait" else SUCCESS))
    if options.audit:
        outcomes = Counter((one.score >= SUCCESS, audit(one.run.folder)["outcome"]) for one in results.values() if one)
        for (succeeded, outcome), count in sorted(outcomes.items()):
            print(f"{'Succeeded' if succeeded else 'Failed'}, and the audit says {outcome}: {count}")
    raise SystemExit(None in results.values())


if __name__ == "__main__":
    main()
