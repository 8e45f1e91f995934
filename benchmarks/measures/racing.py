"""rlhp and a peer on the same work, one after the other. `ours` and `theirs` are in the unit that the row names."""

import json
import sys
import time
import venv
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks.definitions import ROOT, Figures, Row
from benchmarks.measures.commands import output_of, train
from benchmarks.quadruped import ANT
from rlhp.config.run import EnvSettings
from rlhp.core.seeding import evaluation_seed
from rlhp.envs.describing import describe
from rlhp.envs.make import make_batch

_LABELS = 100
_ROBOTS, _ROBOT_STEPS = 32, 500


def _python_with(row: Row, out: Path) -> Path:
    """A peer gets an environment of its own, since it may pin another Gymnasium. It lies beside all sources' runs."""
    folder = out.parent / row.values["install"][0].partition("=")[0]
    if not (python := folder / "bin" / "python").exists():
        venv.create(folder, with_pip=True)
    output_of(python, "-m", "pip", "install", "-q", "torch==2.13.0", *row.values["install"])
    return python


def _peer(python: object, script: str, *words: object) -> dict[str, Any]:
    """The JSON on the last line that a script in `peers/` prints, and its seconds."""
    began, said = time.monotonic(), output_of(python, "-W", "ignore", ROOT / "benchmarks" / "peers" / script, *words)
    return {"seconds": time.monotonic() - began, **json.loads(said.splitlines()[-1])}


def _figures(ours: float, theirs: float, are_seconds: bool = False) -> Figures:
    ratio = theirs / ours if are_seconds else ours / theirs
    return {"ratio": round(ratio, 3), "ours": round(ours, 2), "theirs": round(theirs, 2)}


def imitation(row: Row, seed: int, out: Path) -> Figures:
    theirs = _peer(_python_with(row, out), "imitation_pendulum.py", seed, _LABELS, evaluation_seed(seed))
    ours = train(out, "train", "Pendulum-v1", "--synthetic_prefs", "--n_prefs", _LABELS, "--seed", seed)
    returns = {"return": round(ours.summary["true_return"], 1), "their_return": round(theirs["true_return"], 1)}
    return {**_figures(ours.seconds, theirs["seconds"], are_seconds=True), **returns}


def game(row: Row, seed: int, out: Path) -> Figures:
    """game, algo, steps: for both. flags: rlhp's."""
    name, steps = row.values["game"], row.values["steps"]
    theirs = _peer(_python_with(row, out), "sb3_game.py", name, row.values["algo"], steps, seed)
    brief = "--million_timesteps", steps / 1e6, "--eval_episodes", 1, "--stage_episodes", 0, "--no_video"
    ours = train(out, "train_policy_with_original_rewards", name, *row.words("flags", seed), *brief, "--seed", seed)
    return _figures(ours.summary["steps_per_second"], theirs["steps_per_second"])


def wrapper(row: Row, seed: int, out: Path) -> Figures:
    """threads: PyTorch's; 0 leaves them as they are."""
    words = sys.executable, "sb3_wrapped.py", seed, row.values["threads"]
    bare, wrapped = _peer(*words), _peer(*words, out / f"wrapped-{time.time_ns()}")
    return _figures(wrapped["seconds"], bare["seconds"], are_seconds=True)


def robot(row: Row, seed: int, out: Path) -> Figures:
    """A step is 0.05 s in both."""

    def rate(step: Callable[[np.ndarray], object]) -> float:
        actions = np.random.default_rng(seed).uniform(-1, 1, (_ROBOT_STEPS, _ROBOTS, 8)).astype(np.float32)
        began = time.perf_counter()
        for batch in actions:
            step(batch)
        return _ROBOT_STEPS * _ROBOTS / (time.perf_counter() - began)

    ours = make_batch(describe(EnvSettings.model_validate({"env": str(ANT)})), _ROBOTS, 0)
    theirs = gym.make_vec("Ant-v5", _ROBOTS, "sync")
    ours.reset(range(_ROBOTS))
    theirs.reset(seed=seed)
    return _figures(rate(ours.step), rate(theirs.step))
