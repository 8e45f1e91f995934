"""New instructions after 60 synthetic labels on Pendulum: to the opposite, and in other words.

python -m benchmarks.change_of_mind OUT [SEED …]
"""

import argparse
import shutil
from pathlib import Path
from typing import Any

import numpy as np

import rlhp
from benchmarks.common import run_once
from rlhp.storage.run_folder import RunFolder

_SIZES: dict[str, Any] = {"n_prefs": 60, "million_timesteps": 0.06, "lockstep": True, "video": False}


def correlation(run: rlhp.Run) -> float:
    """Of the learned reward with the true one, over random play."""
    env, steps = run.make_env(), []
    env.action_space.seed(0)
    for seed in range(100):
        seen = env.reset(seed=seed)[0]
        for _ in range(20):
            outcome, paid, *_ = env.step(action := env.action_space.sample())
            steps.append((seen, action, outcome, paid))
            seen = outcome
    before, actions, after, true = map(np.array, zip(*steps, strict=True))
    return float(np.corrcoef(run.reward(before, actions, after, first=np.arange(len(true)) % 20 == 0), true)[0, 1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("seeds", nargs="*", type=int, default=range(5))
    options = parser.parse_args()
    for seed in options.seeds:
        out = options.out / str(seed)
        run = rlhp.train("Pendulum-v1", teacher="inverted", seed=seed, log_dir=out / "opposite", **_SIZES)
        before = run.summary["true_return"]
        run = run.resume(teacher="oracle", instructions="Up, and not down.", n_prefs=100)
        print(f"Seed {seed}, the opposite: a return of {before:.0f}, and then {run.summary['true_return']:.0f}")

        run = rlhp.train("Pendulum-v1", teacher="crowd", seed=seed, log_dir=out / "reworded", **_SIZES)
        run = run.resume(instructions="Up.", n_prefs=70, million_timesteps=0.08)
        shares = dict(RunFolder(run.path).reward_checkpoints.progress()["shares"]).values()
        with RunFolder(shutil.copytree(run.path, out / "alone")).open_database() as database:
            database.set_withdrawn(range(1, 61), True)
        run_once(
            out / "new", "pretrain_reward_predictor", "Pendulum-v1", "--load_prefs_dir", out / "alone", "--lockstep"
        )
        alone = rlhp.load(out / "new")
        print(
            f"Seed {seed}, reworded: a share of {max(shares):g}; the reward's correlation is {correlation(run):.2f}, "
            f"and {correlation(alone):.2f} from the 10 new labels alone",
            flush=True,
        )


if __name__ == "__main__":
    main()
