"""Processor time and peak memory of importing many synthetic labels into a run of 40, and of resuming it. Linux only.

python -m benchmarks.many_labels OUT [COUNT …]
"""

import argparse
import os
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np

from benchmarks.common import start
from rlhp.storage.run_folder import RunFolder

_STEPS = 20


def random_play(count: int) -> dict[str, np.ndarray]:
    """So many labels on Pendulum by its own reward, as `import_prefs` reads them. No two share a segment."""
    envs, rng = gym.make_vec("Pendulum-v1", 100), np.random.default_rng(0)
    observations, actions, returns = [], [], []
    for seed in range(0, 2 * count, envs.num_envs):
        seen, taken = [envs.reset(seed=seed)[0]], rng.uniform(-2, 2, (_STEPS, envs.num_envs, 1)).astype(np.float32)
        outcomes, rewards, *_ = zip(*map(envs.step, taken), strict=True)
        observations.append(np.stack([*seen, *outcomes], 1))
        actions.append(taken.swapaxes(0, 1))
        returns.append(np.sum(rewards, 0))
    left, right, paid = np.arange(count), count + np.arange(count), np.concatenate(returns)
    return {
        "observations": np.concatenate(observations),
        "actions": np.concatenate(actions),
        **dict.fromkeys(("steps", "length"), np.full(len(paid), _STEPS)),
        "left": left,
        "right": right,
        "choice": np.where(paid[left] > paid[right], "left", "right"),
        "source": np.full(count, "synthetic"),
    }


def cost(*words: object) -> str:
    _, status, usage = os.wait4(start(*words).pid, 0)
    if status:
        raise SystemExit(f"{words[0]} failed.")
    return f"{words[0]} {usage.ru_utime + usage.ru_stime:.0f} s, {usage.ru_maxrss / 1000:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("counts", nargs="*", type=int, default=[5000, 10_000, 20_000])
    options = parser.parse_args()
    flags = "--synthetic_prefs", "--n_prefs", 40, "--million_timesteps", 0.04, "--lockstep", "--no_video"
    print(cost("train", "Pendulum-v1", *flags, "--log_dir", options.out / "own"), flush=True)
    for count in options.counts:
        folder, file = shutil.copytree(options.out / "own", options.out / str(count)), options.out / f"{count}.npz"
        np.savez(file, allow_pickle=False, **random_play(count))
        costs = [cost("import_prefs", folder, file), cost("resume", folder), cost("audit", folder)]
        checkpoint = RunFolder(folder).reward_checkpoints.newest()
        trained = len(checkpoint.arrays["labels"]) if checkpoint else 0
        print(f"{count:,} imported, {trained:,} trained on: {'; '.join(costs)}", flush=True)


if __name__ == "__main__":
    main()
