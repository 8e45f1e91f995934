"""Teaches MovingDot goals drawn at random, with `examples/teach_from_videos.py --crowd`, and measures where it ends.

python -m benchmarks.goals OUT [--seeds S ...]
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.common import ROOT, TRAIN, finish, link_of, start, summary
from examples.teach_from_videos import goal_at
from rlhp.core.seeding import evaluation_seed
from rlhp.envs.make import make_env
from rlhp.envs.moving_dot import MovingDot
from rlhp.runs.stored.run import StoredRun

EPISODES = 50


def final_distances(folder: Path, goal: str) -> np.ndarray:
    """Pixels from the goal after each of some whole episodes from fresh starts."""
    run = StoredRun(folder, print)
    settings, spec = run.settings, run.spec
    envs = [make_env(spec) for _ in range(EPISODES)]
    observations = [env.reset(seed=evaluation_seed(settings.run.seed) + i)[0] for i, env in enumerate(envs)]
    for _ in range(spec.max_episode_steps or 0):
        actions = run.policy.act(np.array(observations), None).actions
        observations = [env.step(action)[0] for env, action in zip(envs, actions, strict=True)]
    dots = [env.unwrapped for env in envs if isinstance(env.unwrapped, MovingDot)]
    return goal_at(goal)(np.array([dot.x for dot in dots]), np.array([dot.y for dot in dots]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(10))
    options = parser.parse_args()
    for seed in options.seeds:
        folder, goal = (
            options.out / f"goal-{seed}",
            "{},{}".format(*np.random.default_rng(seed).integers(2, [159, 209])),
        )
        if not folder.exists():
            run = start(TRAIN, "--ui", "web", "--seed", seed, "--log_dir", folder)
            script = [sys.executable, str(ROOT / "examples" / "teach_from_videos.py"), link_of(run), "--crowd"]
            subprocess.run([*script, "--goal", goal, "--seed", str(seed)], check=True, stdout=subprocess.DEVNULL)
            finish(run, folder)
        result, distances = summary(folder), final_distances(folder, goal)
        print(
            f"seed {seed}, goal {goal}: ends {distances.mean():.1f} px away (at most {distances.max():.1f}), "
            f"{result['labels']} labels, {result['seconds']:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
