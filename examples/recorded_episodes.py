"""Records Pendulum episodes of mixed quality, learns a reward from labels on those alone, and trains a policy on it.

pip install 'rlhp[minari]'
python examples/recorded_episodes.py DIR [--seed S] [--short]
"""

import argparse
import os
import subprocess
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import minari
import numpy as np
from minari.data_collector import EpisodeBuffer
from start_policy import swing_up


def episode(env: gym.Env[Any, Any], act: Callable[[Any], Any], seed: int) -> EpisodeBuffer:
    """With its seed, so that rlhp can replay it for clips."""
    observations, rows, ended = [env.reset(seed=seed)[0]], [], False
    while not ended:
        action = np.asarray(act(observations[-1]), env.action_space.dtype)
        observation, reward, terminated, truncated, _ = env.step(action)
        observations.append(observation)
        rows.append((action, reward, terminated, truncated))
        ended = terminated or truncated
    columns = dict(
        zip(("actions", "rewards", "terminations", "truncations"), map(np.array, zip(*rows, strict=True)), strict=True)
    )
    return EpisodeBuffer(seed=seed, observations=np.array(observations), **columns)


def save(folder: Path, name: str, env: gym.Env[Any, Any], episodes: list[EpisodeBuffer]) -> Path:
    os.environ["MINARI_DATASETS_PATH"] = str(folder.absolute())
    with warnings.catch_warnings(action="ignore"):  # it asks for an author, a link and so on
        minari.create_dataset_from_buffers(name, episodes, env)
    return folder / name


def rlhp(*words: object) -> None:
    subprocess.run([sys.executable, "-m", "rlhp", *map(str, words)], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--short", action="store_true", help="only show that it runs")
    options = parser.parse_args()
    folder, env, rng = options.folder, gym.make("Pendulum-v1"), np.random.default_rng(options.seed)

    def of_skill(skill: float) -> Callable[[Any], Any]:
        return lambda observation: swing_up(observation) if rng.random() < skill else rng.uniform(-2, 2, 1)

    episodes = [episode(env, of_skill(skill), int(rng.integers(2**31))) for skill in np.linspace(0, 1, 50)]
    returns = [float(np.sum(one.rewards)) for one in episodes]
    print(f"Recorded 50 episodes, with returns from {min(returns):.0f} to {max(returns):.0f}.")
    dataset = save(folder, "pendulum-mixed-v0", env, episodes)

    labels, reward, common = (
        folder / "labels",
        folder / "reward",
        ["--seed", options.seed, *["--test_mode"] * options.short],
    )
    rlhp(
        "gather_initial_prefs",
        "--dataset",
        dataset,
        "--synthetic_prefs",
        "--n_initial_prefs",
        100,
        "--log_dir",
        labels,
        *common,
    )
    rlhp("pretrain_reward_predictor", "Pendulum-v1", "--load_prefs_dir", labels, "--log_dir", reward, *common)
    rlhp(
        "train",
        "Pendulum-v1",
        "--load_reward_predictor_ckpt_dir",
        reward,
        "--n_prefs",
        0,
        "--log_dir",
        folder / "policy",
        *common,
    )


if __name__ == "__main__":
    main()
