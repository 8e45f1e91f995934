"""The learned reward of steps that are given as the environment knows them, for learners that are not rlhp's."""

from typing import Any

import numpy as np

from rlhp.config.settings import Settings
from rlhp.core.ends import with_absorbing_value
from rlhp.core.errors import refusing
from rlhp.core.seeding import generator
from rlhp.core.spec import EnvSpec
from rlhp.reward.model.base import RewardModel
from rlhp.reward.model.ensemble import Ensemble
from rlhp.reward.model.term_reward import TermReward


def new_ensemble(spec: EnvSpec, settings: Settings) -> RewardModel:
    parts = spec, settings.reward, settings.labels.segment_length
    if settings.has_term_reward:
        return TermReward(*parts)
    return Ensemble(*parts, generator(settings.run.seed, "reward weights"))


class Payer:
    """A step that really ends an episode also pays for the absorbing state after it. model: None pays nothing."""

    def __init__(self, spec: EnvSpec, model: RewardModel | None, gamma: float) -> None:
        self.spec, self.model, self._gamma = spec, model, gamma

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
        rewards = self.model.pay(before, actions, after, ends)
        if self.spec.hides_ends or not np.count_nonzero(ends):
            return rewards
        return np.asarray(with_absorbing_value(rewards, ends, self.model.absorbing_reward, self._gamma))
