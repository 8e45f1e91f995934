"""Seconds for each thing that users call, on a run of the usual size and on one with ten times its labels and steps.

A row is a `command`, a `route` of `show_prefs`, or the name of a `call` below. A call handles a thousand steps, or ten
thousand. In a command, {run} is a copy of the run, {scratch} an empty folder, {n} a tenth of its labels, and {more} ten
more than it has. `before` is a command that comes first. A row with none of these is the training itself.
"""

import shutil
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import rlhp
from benchmarks.definitions import Figures, Row
from benchmarks.measures.commands import FailedError, line, output_of, serving, train
from benchmarks.quadruped import ANT

_LABELS, _MILLION_STEPS, _CALLED_STEPS = 100, 0.1, 1000

Work = Callable[[], object]


def _seconds(work: Work) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _steps(env: Any, count: int, act: Callable[[Any], Any] | None = None) -> list[np.ndarray]:
    """Observations, actions, outcomes, ends and beginnings."""
    rows, (seen, _), is_first = [], env.reset(seed=0), True
    env.action_space.seed(0)
    for _ in range(count):
        outcome, _, terminated, truncated, _ = env.step(action := act(seen) if act else env.action_space.sample())
        rows.append((seen, action, outcome, terminated, is_first))
        is_first = terminated or truncated
        seen = env.reset()[0] if is_first else outcome
    return [np.array(column) for column in zip(*rows, strict=True)]


def _call(name: str, folder: Path, count: int) -> Work:
    run = rlhp.load(folder)
    before, actions, after, ends, first = _steps(env := run.make_env(), count)
    calls: dict[str, Work] = {
        "load": lambda: rlhp.load(folder).agent(),
        "environment": lambda: _steps(env, count),
        "agent": lambda: _steps(env, count, run.agent()),
        "reward": lambda: run.reward(before, actions, after, ends, first=first),
        "LearnedReward": lambda: _steps(rlhp.LearnedReward(env, run), count),
    }
    return calls[name]


def _fetch(client: Any, route: str) -> None:
    if (status := client.send("GET", route)[0]) != 200:
        raise FailedError(f"{route} answered {status}.")


def _timed(row: Row, seed: int, out: Path, factor: int) -> float:
    size = "--n_prefs", factor * _LABELS, "--million_timesteps", factor * _MILLION_STEPS
    trained = train(out, "train", *row.words("task", seed), "--teacher", "crowd", *size, "--seed", seed)
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(shutil.copytree(trained.folder, Path(scratch, "run")))
        words = partial(row.words, seed=seed, run=run, scratch=scratch, more=factor * _LABELS + 10, n=factor * 10)
        if "before" in row.values:
            output_of(*line(*words("before")))
        if "command" in row.values:
            return _seconds(lambda: output_of(*line(*words("command"))))
        if "route" in row.values:
            with serving("show_prefs", run) as client:
                _fetch(client, "/api/settings")
                return _seconds(lambda: _fetch(client, row.values["route"]))
        if "call" in row.values:
            return _seconds(_call(row.values["call"], run, factor * _CALLED_STEPS))
    return trained.seconds


def at_two_sizes(row: Row, seed: int, out: Path) -> Figures:
    return {"usual": round(_timed(row, seed, out, 1), 4), "tenfold": round(_timed(row, seed, out, 10), 4)}


def first_pair(row: Row, seed: int, out: Path) -> Figures:
    """From the command until a person has both clips."""
    began, folder = time.perf_counter(), out / f"first-pair-{time.time_ns()}"
    with serving("train", *row.words("task", seed, ant=ANT), "--ui", "web", "--log_dir", folder) as client:
        for clip in next(client.queries("a script"))["clips"]:
            _fetch(client, clip)
        return {"usual": round(time.perf_counter() - began, 4)}
