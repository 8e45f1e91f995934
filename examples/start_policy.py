"""A hand-written controller swings Pendulum up. A script's labels then teach it to hold a lean.

python examples/start_policy.py RUN [--seed S] [--short]
"""

import argparse
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

import rlhp

LEAN = 0.3  # radians. The motor can hold 0.41


def swing_up(observation: np.ndarray) -> np.ndarray:
    """Pumps in energy until the pole is near the top, and then balances it."""
    cosine, sine, speed = observation
    if cosine > 0.85:
        return np.clip([-10 * np.arctan2(sine, cosine) - 2 * speed], -2, 2)
    missing_energy = 15 * (1 - cosine) - speed**2 / 2
    return np.clip([missing_energy * np.copysign(1, speed)], -2, 2)


def angles(observations: np.ndarray) -> np.ndarray:
    return np.arctan2(observations[..., 1], observations[..., 0])


def judge(left: Any, right: Any) -> str:
    a, b = (np.abs(angles(side.observations) - LEAN).mean() for side in (left, right))
    return "left" if a < b else "right"


def report(name: str, act: Callable[[np.ndarray], np.ndarray]) -> None:
    envs = gym.make_vec("Pendulum-v1", 50)
    seen = [envs.reset(seed=1000)[0]]
    for _ in range(199):
        seen.append(envs.step(act(seen[-1]))[0])
    last = angles(np.array(seen[-50:]))
    is_up = np.abs(last).max(0) < 0.6
    print(f"{name} swings up in {is_up.sum()} of 50 episodes, and ends at {np.median(last):.2f} radians")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--short", action="store_true", help="only show that it runs")
    options = parser.parse_args()

    length: dict[str, Any] = {"test_mode": True} if options.short else {"n_prefs": 60, "million_timesteps": 0.015}
    run = rlhp.train(
        "Pendulum-v1", start_policy=swing_up, teacher=judge, seed=options.seed, log_dir=options.run, **length
    )
    report("The controller", lambda observations: np.array([swing_up(seen) for seen in observations]))
    report("The taught policy", run.act)


if __name__ == "__main__":
    main()
