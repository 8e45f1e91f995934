"""Stable-Baselines3's A2C on Pong at its fastest: one process, Nature CNN, 16 environments.

sb3_pong.py STEPS prints one JSON object.
"""

import json
import sys
import time

import ale_py  # noqa: F401 (registers the games)
import psutil
from stable_baselines3 import A2C
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import VecFrameStack

_WARM_UP_STEPS = 400

envs = VecFrameStack(make_atari_env("PongNoFrameskip-v4", n_envs=16, seed=0), 4)
model = A2C("CnnPolicy", envs, ent_coef=0.01, device="cpu", seed=0).learn(_WARM_UP_STEPS)
began = time.monotonic()
model.learn(int(sys.argv[1]), reset_num_timesteps=False)
rate = (model.num_timesteps - _WARM_UP_STEPS) / (time.monotonic() - began)
memory = psutil.Process().memory_full_info()
print(json.dumps({"steps_per_second": rate, "megabytes": round(getattr(memory, "pss", memory.rss) / 1e6)}))
