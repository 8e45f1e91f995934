"""The learned reward of steps that are given as the environment knows them, for learners that are not rlhp's."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rlhp.config.settings import Settings
from rlhp.core.ends import with_absorbing_value
from rlhp.core.errors import refusing
from rlhp.core.seeding import generator
from rlhp.core.signals import Signal, by_key, finite_number, named_in
from rlhp.core.spaces import at
from rlhp.core.spec import EnvSpec
from rlhp.reward.model.base import Info, RewardModel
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

    def __call__(
        self, observations: Any, actions: Any, next_observations: Any, terminated: Any = None, info: Any = None
    ) -> np.ndarray:
        layout = self.spec.observations
        with refusing(f"reward takes batches of {layout.space}, of {self.spec.actions.space}, and of the first again"):
            before, after = layout.encode_batch(observations), layout.encode_batch(next_observations)
            actions = self.spec.actions.checked(actions)
            ends = np.zeros(len(before), bool) if terminated is None else np.ravel(terminated).astype(bool)
            if len(sizes := dict.fromkeys(map(len, (before, actions, after, ends)))) > 1:
                raise ValueError(f"these have {' and '.join(map(str, sizes))} rows")
        return self.of_encoded(before, actions, after, ends, self._named(info, len(before)))

    def _named(self, info: Any, n: int) -> Info:
        """info: a list of each step's, or a dict of arrays."""
        if not (keys := self.spec.info_keys):
            return {}
        with refusing(f"This reward reads info.{keys[0]}, so give info: a list of each step's, or a dict of arrays"):
            if isinstance(info, Mapping):
                named = {key: np.array([*map(finite_number, at(info, Signal.of_info(key).path))]) for key in keys}
            elif info is not None and all(isinstance(one, Mapping) for one in info):
                named = by_key((named_in(one, keys) for one in info), keys)
            else:
                raise ValueError(f"it is {info!r:.60}")
            if sizes := {len(values) for values in named.values()} - {n}:
                raise ValueError(f"it has {sizes.pop()} rows, and the steps are {n}")
        return named

    def of_encoded(
        self, before: np.ndarray, actions: np.ndarray, after: np.ndarray, ends: np.ndarray, info: Info
    ) -> np.ndarray:
        if self.model is None or not len(before):
            return np.zeros(len(before))
        rewards = self.model.pay(before, actions, after, ends, info=info)
        if self.spec.hides_ends or not np.count_nonzero(ends):
            return rewards
        return np.asarray(with_absorbing_value(rewards, ends, self.model.absorbing_reward, self._gamma))
