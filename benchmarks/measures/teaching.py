"""A run that learns from labels, and its score.

task: the environment and its flags, where {ant} is Gymnasium's ant.xml.
teaching: the flags for labels. python: another environment's, in the checkout.
score: `baseline`, against the same learner on the true reward with the same seed and steps; `known`, against the
returns below or a written controller's; or a `module:function` of the row's name and the run's folder.
audit: the audit's outcome is recorded too. labels: a file for `import_prefs`, in --folder, to learn from.
"""

import pkgutil
import sys
from pathlib import Path
from statistics import fmean

from benchmarks import own_wishes, vague_wishes
from benchmarks.definitions import ROOT, Figures, Row
from benchmarks.measures.commands import FailedError, Trained, as_json, line, output_of, train
from benchmarks.quadruped import ANT
from rlhp.core.seeding import evaluation_seed
from rlhp.envs import moving_dot

_WISHES = own_wishes.WISHES | vague_wishes.WISHES
# Of random play, and the best: PPO's on the true reward, or for Errand and Battery a written controller's.
_RETURNS = {
    "Circle": (-57, 110),
    "Escort": (-69, -12),
    "Detour": (-114, -27),
    "Errand": (-64, 75),
    "Clock": (-181, -10),
    "Handstand": (26, 171),
    "Scissors": (39, 645),
    "Wave": (-171, 341),
    "Beat": (33, 154),
    "Battery": (-54, -40),
}


def _known_returns(row: Row, run: Trained) -> tuple[float, ...]:
    if run.summary["env"] == moving_dot.ID:
        first = evaluation_seed(run.summary["seed"])
        return 0, fmean(moving_dot.best_return(first + i) for i in range(run.summary["evaluation"]["episodes"]))
    if row.name in _WISHES:
        return tuple(own_wishes.mean_return(_WISHES[row.name], at_random) for at_random in (True, False))
    return _RETURNS[row.name]


def _imported(name: str, task: list[str], out: Path) -> list[object]:
    """The flags that train on that file's labels."""
    if not (files := [path for folder in sys.path if (path := Path(folder, name)).is_file()]):
        raise FailedError(f"--folder has no {name}.")
    labels = train(out, "gather_initial_prefs", *task, "--synthetic_prefs", "--n_initial_prefs", 0).folder
    output_of(*line("import_prefs", labels, files[0]))  # a second time adds nothing
    return ["--load_prefs_dir", labels]


def taught(row: Row, seed: int, out: Path) -> Figures:
    task = [*row.words("task", seed, ant=ANT), "--seed", str(seed)]
    python = ROOT / row.values["python"] if "python" in row.values else None
    loading = _imported(row.values["labels"], task, out) if "labels" in row.values else []
    run = train(out, "train", *task, *row.words("teaching", seed), *loading, python=python)
    summary, how = run.summary, row.values.get("score")
    figures = {
        "return": summary["true_return"],
        "success": summary["evaluation"]["success_rate"],
        "labels": summary["labels"],
        "ties": summary["answer_rates"]["equal"],
        "steps": summary["steps"],
        "minutes": run.seconds / 60,
        "megabytes": run.megabytes if row.is_alone else None,  # runs share their libraries' pages
    }
    if how == "baseline":
        same = "--million_timesteps", summary["steps"] / 1e6, "--no_video"
        best = train(out, "train_policy_with_original_rewards", *task, *same).summary["true_return"]
        figures["true_return"], random = best, as_json("evaluate", run.folder, "--random")["mean"]
    elif how == "known":
        random, best = _known_returns(row, run)
    if how in ("baseline", "known"):
        figures["score"] = (summary["true_return"] - random) / (best - random)
    elif how:
        figures["score"] = pkgutil.resolve_name(how)(row.name, run.folder)
    found: Figures = {name: round(value, 4) for name, value in figures.items() if value is not None}
    return found | ({"audit": as_json("audit", run.folder)["outcome"]} if row.values.get("audit") else {})
