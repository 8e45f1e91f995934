"""What to tell a user who gave something that is like a Gymnasium environment, and is none."""

from typing import Any

from gymnasium.vector import VectorEnv

OLD_API = (
    "Port it to Gymnasium, where reset(seed=, options=) returns (observation, info) and step returns five values, "
    "or wrap it in shimmy.GymV21CompatibilityV0."
)


def mend_for(thing: Any) -> str | None:
    """None if it is like no environment. It goes by what each library's classes have, so that none is imported."""
    if isinstance(thing, VectorEnv) or hasattr(thing, "step_async"):
        return (
            "It is a batch of environments, and rlhp makes its own batches. Give a function that makes one "
            "environment; or, to train with a learner of your own, wrap the batch in rlhp.PreferenceReward."
        )
    if hasattr(thing, "possible_agents") or type(thing).__module__.startswith("pettingzoo."):
        return (
            "It has several agents, as in PettingZoo, and rlhp teaches one. Write a gymnasium.Env around it that "
            "plays the other agents, or that joins their observations and actions."
        )
    if hasattr(thing, "observation_spec"):
        return "It has dm_env's API. Wrap it in shimmy.DmControlCompatibilityV0."
    return OLD_API if hasattr(thing, "step") else None
