"""HalfCheetah keeps its own reward for running, and a script's labels add a style: a level back.

python examples/task_reward.py DIR [--seed S] [--short]

It trains on the task's reward alone too, for comparison. Each run's folder in DIR has a policy.mp4.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import rlhp

ENV, PITCH, STEPS = "HalfCheetah-v5", 1, 0.4


def tilt(observations: np.ndarray) -> float:
    """Of the back, in degrees, on average."""
    return float(np.degrees(np.abs(observations[..., PITCH]).mean()))


def judge(left: Any, right: Any) -> str:
    return "left" if tilt(left.observations) < tilt(right.observations) else "right"


def report(name: str, run: rlhp.Run) -> None:
    envs, agents = gym.vector.SyncVectorEnv([run.make_env] * 5), [run.agent() for _ in range(5)]
    seen = [envs.reset(seed=1000)[0]]
    for _ in range(999):
        actions = [agent(observation) for agent, observation in zip(agents, seen[-1], strict=True)]
        seen.append(envs.step(np.array(actions))[0])
    print(f"{name}: a return of {run.summary['true_return']:.0f}, with the back {tilt(np.array(seen)):.1f}° off level")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--short", action="store_true", help="only show that it runs")
    options = parser.parse_args()

    length: dict[str, Any] = (
        {"test_mode": True, "video": False}
        if options.short
        else {"n_prefs": 50, "million_timesteps": STEPS, "label_span": 0.8}
    )
    styled = rlhp.train(
        ENV, task_reward_weight=1, teacher=judge, seed=options.seed, log_dir=options.folder / "styled", **length
    )
    plain = options.folder / "plain"
    flags = [
        "--seed",
        str(options.seed),
        "--log_dir",
        str(plain),
        *(["--test_mode", "--no_video"] if options.short else [f"--million_timesteps={STEPS}"]),
    ]
    subprocess.run([sys.executable, "-m", "rlhp", "train_policy_with_original_rewards", ENV, *flags], check=True)
    report("With the task's reward alone", rlhp.load(plain))
    report("With the labels too", styled)


if __name__ == "__main__":
    main()
