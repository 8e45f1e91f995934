"""Steps a second on an environment that sleeps 5 ms a step, with no worker process and with four.

python -m benchmarks.workers OUT
"""

import argparse
import time
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.classic_control import PendulumEnv

from benchmarks.common import TRAIN, run_once


class Sleepy(PendulumEnv):
    def step(self, u: Any) -> Any:
        time.sleep(0.005)
        return super().step(u)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    words = [TRAIN, "benchmarks.workers:Sleepy-v0", "--synthetic_prefs", "--million_timesteps", 0.016, "--no_video"]
    words += ["--n_prefs", 40, "--n_rounds", 3, "--eval_episodes", 4]
    none, four = (run_once(out / f"workers-{n}", *words, "--n_workers", n) for n in (0, 4))
    for name in ("steps_per_second", "seconds"):
        print(f"{name}: {none[name]:.0f} with no worker, and {four[name]:.0f} with four")
    print(f"{four['steps_per_second'] / none['steps_per_second']:.2f} times as many steps a second")


if __name__ == "__main__":
    main()
else:
    gym.register("Sleepy-v0", f"{__name__}:Sleepy", max_episode_steps=200)
