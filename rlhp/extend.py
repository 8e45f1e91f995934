"""What plug-ins build on. docs/extending.md shows how."""

from rlhp.config.learners import LearnerSettings, OffPolicySettings
from rlhp.config.reward import RewardNetworkSettings
from rlhp.config.section import setting
from rlhp.policy.learners.interface import Decision, Learner
from rlhp.reward.networks.base import RewardNet

__all__ = [
    "Decision",
    "Learner",
    "LearnerSettings",
    "OffPolicySettings",
    "RewardNet",
    "RewardNetworkSettings",
    "setting",
]
