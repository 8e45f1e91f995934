"""imitation's preference comparisons on Pendulum, with its tuned settings. Runs in imitation's own environment.

python imitation_pendulum.py SEED LABELS FIRST_EVALUATION_SEED
"""

import json
import sys
import tempfile

import gymnasium as gym
import numpy as np
from imitation.algorithms import preference_comparisons as comparisons
from imitation.policies.base import FeedForward32Policy, NormalizeFeaturesExtractor
from imitation.rewards.reward_nets import BasicRewardNet
from imitation.util import logger
from imitation.util.networks import RunningNorm
from imitation.util.util import make_vec_env
from stable_baselines3 import PPO

ENV = "Pendulum-v1"
EPISODES = 100


def train(seed: int, labels: int, logs: str) -> PPO:
    rng = np.random.default_rng(seed)
    log = logger.configure(logs, [])
    envs = make_vec_env(ENV, rng=rng, n_envs=8)
    agent = PPO(
        FeedForward32Policy,
        envs,
        policy_kwargs={
            "features_extractor_class": NormalizeFeaturesExtractor,
            "features_extractor_kwargs": {"normalize_class": RunningNorm},
        },
        seed=seed,
        n_steps=256,
        batch_size=64,
        n_epochs=10,
        learning_rate=2e-3,
        clip_range=0.1,
        ent_coef=0.01,
        gamma=0.97,
        gae_lambda=0.95,
    )
    reward = BasicRewardNet(envs.observation_space, envs.action_space, normalize_input_layer=RunningNorm)
    shared = {"rng": rng, "custom_logger": log}
    model, loss = comparisons.PreferenceModel(reward), comparisons.CrossEntropyRewardLoss()
    comparisons.PreferenceComparisons(
        comparisons.AgentTrainer(agent, reward, envs, exploration_frac=0.05, **shared),
        reward,
        num_iterations=60,
        fragmenter=comparisons.RandomFragmenter(warning_threshold=0, **shared),
        preference_gatherer=comparisons.SyntheticGatherer(**shared),
        reward_trainer=comparisons.BasicRewardTrainer(model, loss, epochs=3, **shared),
        fragment_length=100,
        transition_oversampling=1,
        initial_comparison_frac=0.1,
        initial_epoch_multiplier=4,
        query_schedule="hyperbolic",
        custom_logger=log,
    ).train(total_timesteps=50_000, total_comparisons=labels)
    return agent


def evaluate(agent: PPO, first_seed: int) -> float:
    """From the starts that rlhp is scored on, and in one batch, as rlhp does it."""
    envs = gym.vector.SyncVectorEnv([lambda: gym.make(ENV)] * EPISODES)
    observations, total = envs.reset(seed=first_seed)[0], 0.0
    for _ in range(200):
        observations, rewards, *_ = envs.step(agent.predict(observations, deterministic=True)[0])
        total += float(np.mean(rewards))
    return total


if __name__ == "__main__":
    seed, labels, first_seed = map(int, sys.argv[1:])
    with tempfile.TemporaryDirectory() as logs:
        print(json.dumps({"true_return": evaluate(train(seed, labels, logs), first_seed)}))
