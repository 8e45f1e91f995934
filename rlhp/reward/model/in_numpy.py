from rlhp.reward.model.ensemble import Ensemble as RewardModel

__all__ = ["RewardModel"]
