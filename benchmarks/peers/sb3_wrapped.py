"""Stable-Baselines3's PPO on Pendulum, with its default settings: bare, or with RUN through `PreferenceReward`.

sb3_wrapped.py SEED THREADS [RUN] prints one JSON object. Its seconds leave out the imports.
"""

import json
import sys
import time
from typing import Any

import gymnasium as gym
import torch
from stable_baselines3 import PPO

import rlhp

STEPS, LABELS = 100_000, 100

if __name__ == "__main__":
    seed, threads, *run = int(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:]
    torch.set_num_threads(threads or torch.get_num_threads())
    began = time.monotonic()
    env: Any = gym.make("Pendulum-v1")
    if run:
        env = rlhp.PreferenceReward(env, STEPS, synthetic_prefs=True, n_prefs=LABELS, seed=seed, log_dir=run[0])
    PPO("MlpPolicy", env, seed=seed, device="cpu").learn(STEPS)
    env.close()
    print(json.dumps({"seconds": time.monotonic() - began}))
