"""The Python API, which `rlhp` exports."""

from rlhp.api.reward import LearnedReward
from rlhp.api.run import Run, load, train

__all__ = ["LearnedReward", "Run", "load", "train"]
