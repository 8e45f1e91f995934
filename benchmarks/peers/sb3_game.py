"""Stable-Baselines3 on a game at its fastest, with the Nature CNN and 16 environments.

sb3_game.py GAME a2c|ppo STEPS SEED prints one JSON object.
"""

import json
import os
import sys
import time

from stable_baselines3 import A2C, PPO
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack

_FEW_CORES = 4  # on which one process is the faster

if __name__ == "__main__":
    game, algo, steps, seed = *sys.argv[1:3], int(sys.argv[3]), int(sys.argv[4])
    batch = DummyVecEnv if len(os.sched_getaffinity(0)) < _FEW_CORES else SubprocVecEnv
    envs = VecFrameStack(make_atari_env(f"ale_py:{game}", n_envs=16, seed=seed, vec_env_cls=batch), 4)
    learner, options = (A2C, {}) if algo == "a2c" else (PPO, {"n_steps": 128, "batch_size": 256, "n_epochs": 3})
    model = learner("CnnPolicy", envs, ent_coef=0.01, seed=seed, **options).learn(400)  # to warm up
    began, before = time.monotonic(), model.num_timesteps
    model.learn(steps, reset_num_timesteps=False)
    print(json.dumps({"steps_per_second": (model.num_timesteps - before) / (time.monotonic() - began)}))
