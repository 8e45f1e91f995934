"""Stable-Baselines3 trains a new Pendulum policy from scratch, on a reward that rlhp has learned.

pip install stable-baselines3
python examples/stable_baselines.py RUN [--steps N]

If RUN holds no run yet, one is made there first, with a synthetic teacher.
"""

import argparse
from pathlib import Path

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

import rlhp

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run", type=Path)
parser.add_argument("--steps", type=int, default=100_000)
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()

if options.run.exists():
    run = rlhp.load(options.run)
else:
    run = rlhp.train("Pendulum-v1", synthetic_prefs=True, n_prefs=100, seed=options.seed, log_dir=options.run)

torch.set_num_threads(1)  # the network is small
learned = make_vec_env(lambda: rlhp.LearnedReward(run.make_env(), run), n_envs=8, seed=options.seed)
settings = {"n_steps": 256, "batch_size": 256, "gamma": 0.95, "learning_rate": 2e-3, "seed": options.seed}
model = PPO("MlpPolicy", VecNormalize(learned, norm_obs=False, gamma=0.95), device="cpu", **settings)
model.learn(options.steps)

# The wrapper shows the policy any memory that it has learned to use. The monitors below it give the true return.
scored = rlhp.LearnedReward(make_vec_env(run.make_env, n_envs=10, seed=1000), run)
mean, _ = evaluate_policy(model, scored, n_eval_episodes=100)
print(f"True return of the new policy: {mean:.0f}")
