"""Steps a second on an environment that sleeps 5 ms a step, and 100 ms at one step in fifty.

python -m benchmarks.actors OUT
"""

import argparse
import time
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.classic_control import PendulumEnv

from benchmarks.common import TRAIN, run_once

# Each case's flags, and its steps in millions.
CASES = {
    "1 actor": ("--n_actors 1", 0.01),
    "8 actors": ("--n_actors 8", 0.04),
    "8 workers": ("--n_workers 8", 0.02),
}


class Sleepy(PendulumEnv):
    def step(self, u: Any) -> Any:
        time.sleep(0.1 if self.np_random.random() < 1 / 50 else 0.005)
        return super().step(u)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--algo", default="ppo")
    options = parser.parse_args()
    words = [TRAIN, "benchmarks.actors:Sleepy-v0", "--synthetic_prefs", "--algo", options.algo, "--no_video"]
    words += ["--n_prefs", 40, "--n_rounds", 3, "--eval_episodes", 4]
    rates = {}
    for case, (flags, steps) in CASES.items():
        folder = options.out / f"{options.algo}-{case.replace(' ', '-')}"
        rates[case] = run_once(folder, *words, *flags.split(), "--million_timesteps", steps)["steps_per_second"]
        print(f"{case}: {rates[case]:.0f} steps a second, {rates[case] / rates['1 actor']:.1f} times one actor's")


if __name__ == "__main__":
    main()
else:
    gym.register("Sleepy-v0", f"{__name__}:Sleepy", max_episode_steps=200)
