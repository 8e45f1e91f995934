"""Doing one run of a benchmark, in the calling process."""

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from rlhp.analysis.benchmark.folder import Result
from rlhp.analysis.benchmark.plan import MODES, Run
from rlhp.config.settings import Settings
from rlhp.core.seeding import evaluation_seed, generator
from rlhp.envs.acting import random_policy
from rlhp.envs.describing import describe
from rlhp.envs.trial import tried_out
from rlhp.policy.evaluation import scoring
from rlhp.runs import wiring
from rlhp.runs.job import Job
from rlhp.runs.output.summary import versions
from rlhp.runs.running.execution import execute
from rlhp.runs.setup.new import new_run
from rlhp.runs.setup.resume import resumed_run
from rlhp.runtime import machine
from rlhp.runtime.component import finish
from rlhp.runtime.messages import Role
from rlhp.runtime.signals import Heard
from rlhp.runtime.supervisor import Display
from rlhp.storage.files import read_json
from rlhp.storage.metrics import Curves
from rlhp.storage.run_folder import RunFolder
from rlhp.storage.settings_file import Given

_CURVE_POINTS = 40
_RETURN, _RATE, _ACCURACY = "policy/true_return_mean", "policy/steps_per_second", "reward/new_label_accuracy"


def perform(run: Run, path: Path, display: Display, heard: Heard) -> Result:
    """Starts the run in the folder `path`, or resumes it there."""
    result = _play_randomly(run) if run.kind == "random" else _train(run, RunFolder(path), display, heard)
    return result | {"hardware": machine.hardware()}


def _play_randomly(run: Run) -> Result:
    settings, started = Settings.from_flat(run.settings), time.monotonic()
    spec, seed = tried_out(describe(settings.env)), evaluation_seed(settings.run.seed)
    act = random_policy(spec, generator(seed, "evaluation"))
    scores = finish(scoring.evaluate(spec, act, settings.training.eval_episodes, seed, settings.acting.max_n_noops))
    return {
        "status": "finished",
        "true_return": scores.mean,
        "evaluation": asdict(scores),
        "seconds": round(time.monotonic() - started, 2),
        "versions": versions(),
    }


def _train(run: Run, folder: RunFolder, display: Display, heard: Heard) -> Result:
    given = {name: Given(value, "The benchmark") for name, value in (run.settings | {"log_dir": folder.path}).items()}
    opening: AbstractContextManager[Job | None]
    if (folder.path / "run.json").exists():
        opening = resumed_run(folder.path, {}, display.warn)
    else:
        opening = new_run(
            MODES[run.kind], given, ["rlhp", "benchmark"], lambda text: None
        )  # the plan has warned already
    with opening as job:
        if job is not None and job.settings.run.lockstep:  # before the clock starts: only a worker's first run pays
            wiring.load_backend(Role.POLICY, job)
        summary = read_json(folder.summary) if job is None else execute(job, display, heard, time.monotonic())[1]
    return summary | _curves(folder)


def _curves(folder: RunFolder) -> dict[str, Any]:
    """`curve` has (steps, seconds of training, return) rows, and `accuracy` a value for each training round."""
    points = Curves(folder.metrics, (_RETURN, _RATE, _ACCURACY)).read()
    rated = [point for point in points[_RATE] if point[1] > 0]  # a log at the very first update has no rate yet
    curve: Sequence[Sequence[float]] = []
    if points[_RETURN] and rated:
        steps, returns = np.array(points[_RETURN]).T
        timed, rates = np.array(rated).T
        seconds = np.cumsum(np.diff(timed, prepend=0) / rates)  # unlike the clock, this leaves out stops
        rows = np.stack([steps, np.interp(steps, [0, *timed], [0, *seconds]), returns], 1)
        curve = [part.mean(0).tolist() for part in np.array_split(rows, min(len(rows), _CURVE_POINTS))]
    return {"curve": curve, "accuracy": [value for _, value in points[_ACCURACY]]}
