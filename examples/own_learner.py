"""Stable-Baselines3's PPO or SAC learns Pendulum, while rlhp learns its reward from labels on its episodes.

pip install stable-baselines3
python examples/own_learner.py RUN [--algo ppo|sac] [--seed S] [--steps N] [--person] [--true_reward]
"""

import argparse
import time
from typing import Any

import gymnasium as gym
import torch
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import rlhp

ENV, STEPS = "Pendulum-v1", {"ppo": 100_000, "sac": 10_000}


class Relabel(BaseCallback):
    """Pays the whole replay buffer again whenever there is a new ensemble."""

    def __init__(self, env: rlhp.PreferenceReward) -> None:
        super().__init__()
        self.env, self.version = env, 0

    def _on_step(self) -> bool:
        buffer = self.model.replay_buffer
        if self.version != self.env.version:
            self.version, held = self.env.version, (slice(buffer.size()), 0)
            actions = self.model.policy.unscale_action(buffer.actions[held])  # it stores them between −1 and 1
            terminated = buffer.dones[held] * (1 - buffer.timeouts[held])
            buffer.rewards[held] = self.env.reward(
                buffer.observations[held], actions, buffer.next_observations[held], terminated
            )
        return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--algo", choices=STEPS, default="sac")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--person", action="store_true", help="label it yourself, in place of a synthetic teacher")
    parser.add_argument("--true_reward", action="store_true", help="leave rlhp out, to compare the time")
    options = parser.parse_args()
    steps, began = options.steps or STEPS[options.algo], time.monotonic()
    torch.set_num_threads(1)  # the networks are small

    env: Any = gym.make(ENV)
    if not options.true_reward:
        env = rlhp.PreferenceReward(
            env, steps, n_prefs=100, synthetic_prefs=not options.person, seed=options.seed, log_dir=options.run
        )
    if options.algo == "sac":
        model = SAC("MlpPolicy", env, learning_rate=1e-3, seed=options.seed, device="cpu")
        model.learn(steps, None if options.true_reward else Relabel(env))
    else:
        tuned = {"n_steps": 1024, "gamma": 0.9, "learning_rate": 1e-3, "use_sde": True, "sde_sample_freq": 4}
        model = PPO("MlpPolicy", env, seed=options.seed, device="cpu", **tuned).learn(steps)
    env.close()
    seconds = time.monotonic() - began

    mean, _ = evaluate_policy(model, make_vec_env(ENV, n_envs=20, seed=1000), n_eval_episodes=100)
    print(f"True return of the policy: {mean:.0f}, after {seconds:.0f} s")


if __name__ == "__main__":
    main()
