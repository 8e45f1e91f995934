"""The learned reward of steps that are given as the environment knows them, for learners that are not rlhp's."""

from typing import Any

import numpy as np

from rlhp.config.settings import Settings
from rlhp.core.errors import refusing
from rlhp.core.spec import EnvSpec
from rlhp.reward.model import in_numpy
from rlhp.reward.model.in_numpy import NumpyEnsemble, RewardModel


def needs_tensorflow(spec: EnvSpec, settings: Settings) -> bool:
    return spec.is_image or settings.reward.network.kind not in in_numpy.NETWORKS


def new_reward_model(spec: EnvSpec, settings: Settings) -> RewardModel:
    if not needs_tensorflow(spec, settings):
        return NumpyEnsemble(spec, settings.reward)
    from rlhp.runs.wiring.reward import new_ensemble

    return new_ensemble(spec, settings)


class Payer:
    """A step that really ends an episode also pays for the absorbing state after it, γ r / (1 − γ).

    Without that, the reward's mere sign would decide whether an agent seeks the end or shuns it.
    model: None pays nothing.
    """

    def __init__(self, spec: EnvSpec, model: RewardModel | None, gamma: float) -> None:
        self.spec, self.model = spec, model
        self._horizon = 0.0 if spec.hides_ends else gamma / (1 - gamma)

    def __call__(self, observations: Any, actions: Any, next_observations: Any, terminated: Any = None) -> np.ndarray:
        layout = self.spec.observations
        with refusing(f"reward takes batches of {layout.space}, of {self.spec.actions.space}, and of the first again"):
            before, after = layout.encode_batch(observations), layout.encode_batch(next_observations)
            actions = self.spec.actions.checked(actions)
            ends = np.zeros(len(before), bool) if terminated is None else np.ravel(terminated).astype(bool)
            if len(sizes := dict.fromkeys(map(len, (before, actions, after, ends)))) > 1:
                raise ValueError(f"these have {' and '.join(map(str, sizes))} rows")
        return self.of_encoded(before, actions, after, ends)

    def of_encoded(self, before: np.ndarray, actions: np.ndarray, after: np.ndarray, ends: np.ndarray) -> np.ndarray:
        if self.model is None or not len(before):
            return np.zeros(len(before))
        rewards = self.model.rewards(before[None], actions[None], after[None], ends[None])[0]
        return np.asarray(rewards + ends * self._horizon * self.model.absorbing_reward if ends.any() else rewards)
