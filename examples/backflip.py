"""Teaches Hopper to flip backwards, which its own reward knows nothing of. The judge is a script.

python examples/backflip.py RUN [--seed S] [--short]
"""

import argparse
from typing import Any

import numpy as np

import rlhp

HEIGHT, SPIN = 0, 7  # of the torso, in an observation; a backward turn has a negative spin
SECONDS_A_STEP = 0.008


def merit(segment: Any) -> float:
    """Turns backwards, and a little for keeping off the ground."""
    turns = -segment.observations[:, SPIN].sum() * SECONDS_A_STEP / (2 * np.pi)
    return float(turns + 0.5 * segment.observations[:, HEIGHT].mean())


def judge(left: Any, right: Any) -> str:
    return "left" if merit(left) > merit(right) else "right"


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--short", action="store_true", help="only show that it runs")
options = parser.parse_args()

budget: dict[str, Any] = {"test_mode": True} if options.short else {"n_prefs": 300, "million_timesteps": 0.8}
run = rlhp.train("Hopper-v5", teacher=judge, seed=options.seed, log_dir=options.run, **budget)

env = run.make_env()
for seed in range(5):
    observation = env.reset(seed=seed)[0]
    heights = []
    for _ in range(1000):
        observation = env.step(run.policy(observation))[0]
        heights.append(observation[HEIGHT])
    print(
        f"{-observation[1] / (2 * np.pi):.1f} backward turns in 8 s, the torso {np.mean(heights):.2f} m high on average"
    )
print(f"To see it: rlhp watch {options.run} --no_plot --video backflip.gif")
