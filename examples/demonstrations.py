"""Five demonstrations start MountainCar, where random play never reaches the flag. The labels are synthetic.

pip install 'rlhp[minari]'
python examples/demonstrations.py DIR [--seed S] [--labels N] [--without] [--short]
"""

import argparse
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from recorded_episodes import episode, save

import rlhp

ENV = "MountainCar-v0"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--labels", type=int, default=50)
    parser.add_argument("--without", action="store_true", help="leave the demonstrations out, for comparison")
    parser.add_argument("--short", action="store_true", help="only show that it runs")
    options = parser.parse_args()
    env, rng = gym.make(ENV), np.random.default_rng(options.seed)

    def rock(observation: np.ndarray) -> int:
        """Pushes the way that the car is going, and slips one time in five."""
        return int(rng.integers(3)) if rng.random() < 0.2 else 2 * int(observation[1] > 0)

    settings: dict[str, Any] = (
        {"test_mode": True} if options.short else {"n_prefs": options.labels, "million_timesteps": 0.2}
    )
    if not options.without:
        episodes = [episode(env, rock, int(rng.integers(2**31))) for _ in range(5)]
        print(f"The demonstrations return {np.mean([np.sum(one.rewards) for one in episodes]):.0f} on average.")
        settings["demonstrations"] = save(options.folder, "mountain-car-shown-v0", env, episodes)
    rlhp.train(ENV, synthetic_prefs=True, seed=options.seed, log_dir=options.folder / "run", **settings)


if __name__ == "__main__":
    main()
