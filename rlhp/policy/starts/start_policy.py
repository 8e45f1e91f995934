"""The user's own policy, which a run starts from."""

import inspect
from typing import Any

import numpy as np

from rlhp.core.errors import UsageError, located
from rlhp.core.spaces import at, nested
from rlhp.core.spec import EnvSpec
from rlhp.runtime import heartbeat

_WHAT_IT_IS = "It must be a function from one observation to an action, or have Stable-Baselines3's predict."


class StartPolicy:
    """An `Act`. It asks for one observation at a time, as the environment gave it.

    A model of Stable-Baselines3's that was trained under `VecNormalize` gets it normalised.
    """

    def __init__(self, name: str, policy: Any, spec: EnvSpec) -> None:
        self._name, self._spec = f"--start_policy {name}", spec
        self._predicts = hasattr(policy, "predict")
        self._function = policy.predict if self._predicts else policy
        if not callable(self._function):
            raise UsageError(f"{self._name} is a {type(policy).__name__}. {_WHAT_IT_IS}")
        self._takes = inspect.signature(self._function).parameters if self._predicts else {}
        self._normaliser = policy.get_vec_normalize_env() if hasattr(policy, "get_vec_normalize_env") else None

    def __call__(self, observations: np.ndarray, masks: np.ndarray | None) -> np.ndarray:
        layout, actions = self._spec.observations, []
        decoded = layout.decode(observations)
        for i in range(len(observations)):
            options: dict[str, Any] = {"deterministic": True, "action_masks": None if masks is None else masks[i]}
            observation = nested(layout.space, lambda path, _, i=i: at(decoded, path)[i])  # type: ignore[misc]
            try:
                if self._normaliser is not None:
                    observation = self._normaliser.normalize_obs(observation)
                action = self._function(observation, **{k: v for k, v in options.items() if k in self._takes})
            except Exception as error:
                raise UsageError(f"{self._name} failed: {located(error)}. {_WHAT_IT_IS}") from error
            actions.append(self._encoded(action))
            heartbeat.beat()
        return np.concatenate(actions)

    def _encoded(self, action: Any) -> np.ndarray:
        if self._predicts and isinstance(action, tuple):
            action = action[0]  # the second is a recurrent policy's state
        try:
            return self._spec.actions.checked([action.detach().cpu().numpy() if hasattr(action, "detach") else action])
        except (ValueError, TypeError, FloatingPointError) as error:
            space = self._spec.actions.space
            raise UsageError(f"{self._name} gave {str(action)[:60]}, which is no action of {space}.") from error
