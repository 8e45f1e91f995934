"""The Python API, which `rlhp` exports."""

from rlhp.api.agent import Agent
from rlhp.api.live import Live, start
from rlhp.api.preference_reward import PreferenceReward
from rlhp.api.reward import LearnedReward
from rlhp.api.run import Run, load, train
from rlhp.core.words import hashed_words
from rlhp.envs.mujoco.scene import SceneSignals

__all__ = [
    "Agent",
    "LearnedReward",
    "Live",
    "PreferenceReward",
    "Run",
    "SceneSignals",
    "hashed_words",
    "load",
    "start",
    "train",
]
