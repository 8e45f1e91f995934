"""What plug-ins build on: learners for --algo, and reward networks for --reward_network. See docs/extending.md."""

from rlhp.config.learners import LearnerSettings, OffPolicySettings, OnPolicySettings
from rlhp.config.reward import RewardNetworkSettings
from rlhp.config.section import setting
from rlhp.core.spec import EnvSpec
from rlhp.core.transitions import Transitions, flattened
from rlhp.networks.backends import Array, Backend, Weights
from rlhp.networks.network import Layer, Network, Training
from rlhp.networks.optimisers import Adam
from rlhp.policy.learners.interface import Decision, Learner, Policy
from rlhp.policy.learners.on_policy import FIGURES, Batch, OnPolicyLearner
from rlhp.policy.rewards.sources import RewardSource
from rlhp.reward.networks.base import RewardNet, Steps

__all__ = [
    "FIGURES",
    "Adam",
    "Array",
    "Backend",
    "Batch",
    "Decision",
    "EnvSpec",
    "Layer",
    "Learner",
    "LearnerSettings",
    "Network",
    "OffPolicySettings",
    "OnPolicyLearner",
    "OnPolicySettings",
    "Policy",
    "RewardNet",
    "RewardNetworkSettings",
    "RewardSource",
    "Steps",
    "Training",
    "Transitions",
    "Weights",
    "flattened",
    "setting",
]
