"""Whether `explain` finds the input that a teacher judges by, and where its heat maps lie.

python -m benchmarks.explain OUT [--seed S] [--pictures RUN ...]
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import rlhp
from rlhp.analysis.explain.explanation import Explanation
from rlhp.analysis.reports import explained
from rlhp.runs.stored.run import StoredRun

# An environment, the input's index, and how good each of its values is.
TEACHERS: list[tuple[str, int, Callable[[np.ndarray], np.ndarray]]] = [
    ("Pendulum-v1", 2, lambda speed: speed),
    ("Pendulum-v1", 3, lambda torque: -abs(torque - 1)),
    ("CartPole-v1", 0, lambda place: -abs(place - 0.5)),
    ("LunarLander-v3", 4, lambda angle: -abs(angle)),
    ("HalfCheetah-v5", 5, lambda thigh: thigh),
]
_NEAR = 5  # pixels
_PADDLES = (8, 9, 10, 73, 74, 75)  # Pong's columns


def judging_by(index: int, merit: Callable[[np.ndarray], np.ndarray]) -> Callable[[Any, Any], str]:
    def score(side: Any) -> float:
        return float(merit(np.column_stack([side.observations, side.actions])[:, index]).mean())

    return lambda left, right: "left" if score(left) > score(right) else "right"


def explanation_of(folder: Path) -> Explanation:
    run = StoredRun(folder, print)
    with run.folder.open_database() as database:
        return explained(run, database)


def heat(folder: Path) -> None:
    """The dot is all that is lit. The ball is all that is brighter than the court, outside the paddles' columns."""
    distances = []
    for one in explanation_of(folder).heat_maps:
        grey = one.frame[..., 0].astype(int)
        lit = grey > np.median(grey) + 10
        if np.median(grey):
            lit[:14], lit[77:], lit[:, _PADDLES] = False, False, False
        rows, columns = np.nonzero(lit)
        distances.append(np.hypot(columns - one.peak[0], rows - one.peak[1]).min(initial=np.inf))
    print(f"{folder.name}: {sum(d <= _NEAR for d in distances)} of {len(distances)} peaks, at {np.round(distances)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pictures", type=Path, nargs="*", help="runs of MovingDot or Pong, instead")
    options = parser.parse_args()
    for path in options.pictures or ():
        heat(path)
    for env, judged, how in () if options.pictures else TEACHERS:
        if not (path := options.out / f"{env}-{judged}-{options.seed}").exists():
            sizes: dict[str, Any] = {"n_prefs": 80, "n_rounds": 6, "million_timesteps": 0.03, "eval_episodes": 1}
            rlhp.train(
                env,
                teacher=judging_by(judged, how),
                seed=options.seed,
                lockstep=True,
                video=False,
                log_dir=path,
                **sizes,
            )
        found = explanation_of(path)
        print(f"{env}, input {judged}: first is {found.influences[0].input.index}. {found.summary}", flush=True)
