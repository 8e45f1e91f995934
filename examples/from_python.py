"""Teaches the boat of own_env.py to keep just east of the buoy, from Python, and sails it.

python examples/from_python.py [RUN]
"""

import sys
from typing import Any

import gymnasium as gym
import numpy as np
from own_env import Pond

import rlhp


def make_pond(render_mode: str | None = None) -> gym.Env[Any, Any]:
    return gym.wrappers.TimeLimit(Pond(render_mode), 50)


def judge(left: Any, right: Any) -> str:
    a, b = (np.linalg.norm(side.observations["to_buoy"] - (-0.3, 0), axis=1).mean() for side in (left, right))
    return "equal" if abs(a - b) < 0.005 else "left" if a < b else "right"


def report(event: dict[str, Any]) -> None:
    if event["event"] == "phase":
        print(f"The run is now {event['phase']}.")


folder = sys.argv[1] if sys.argv[1:] else None
run = rlhp.train(make_pond, teacher=judge, n_prefs=60, million_timesteps=0.06, callback=report, log_dir=folder)

env, agent = run.make_env(), run.agent()
observation = env.reset(seed=1)[0]
for _ in range(50):
    observation = env.step(agent(observation))[0]
print("The boat ends {:.2f} east and {:.2f} north of the buoy.".format(*-observation["to_buoy"]))
