"""What the end of an episode is worth.

An episode that really ends goes on for ever in an *absorbing state*, whose reward is learned like any other. Without
it, the mere sign of the reward would decide whether an agent seeks the end or shuns it. A time limit is no such end.
"""

from typing import Any

_MOST_DEVIATIONS = 10


def absorbing_value(reward: float, gamma: float) -> float:
    """The value of the absorbing state, which pays `reward` at every step: r / (1 − γ)."""
    return reward / (1 - gamma)


def with_absorbing_value(rewards: Any, ends: Any, absorbing: float, gamma: float) -> Any:
    """A step that ends its episode also pays for all that follows, γ r / (1 − γ). rewards, ends: of one shape."""
    return rewards + ends * (gamma * absorbing_value(absorbing, gamma))


def least_deviation(absorbing: Any, mean: Any) -> Any:
    """The least that rewards may be divided by. Where steps hardly differ, a rare end would else dwarf them all."""
    return abs(absorbing - mean) / _MOST_DEVIATIONS


def ending_gain(horizon: float, clip_steps: float) -> float:
    """What the reward of a good ending is multiplied by.

    An end happens once, and any other clip can be repeated over the policy's horizon. So a good ending is paid as if
    its clip were repeated too, or a loop that labellers like less than the goal would pay more. A bad ending is paid
    once. Magnified, it would keep the policy too far from danger ever to find a good one.
    """
    return max(1.0, horizon / clip_steps)
