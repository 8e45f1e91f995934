"""The learned reward of steps that are given as the environment knows them, for learners that are not rlhp's."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rlhp.config.settings import Settings
from rlhp.core.ends import with_absorbing_value
from rlhp.core.errors import UsageError, refusing
from rlhp.core.seeding import generator
from rlhp.core.signals import Signal, by_key, finite_number, named_in
from rlhp.core.spaces import at
from rlhp.core.spec import EnvSpec
from rlhp.policy.memory.remembering import stored_slots
from rlhp.policy.memory.shown import Shown
from rlhp.reward.model.base import Info, RewardModel
from rlhp.reward.model.ensemble import Ensemble
from rlhp.reward.model.term_reward import TermReward
from rlhp.storage.run_folder import RunFolder
from rlhp.storage.terms import stored_terms
from rlhp.terms.memory import Memory
from rlhp.terms.signals import Signals
from rlhp.terms.slots import NO_SLOTS, Slots


def new_ensemble(spec: EnvSpec, settings: Settings) -> RewardModel:
    parts = spec, settings.reward, settings.labels.segment_length
    if settings.has_term_reward:
        return TermReward(*parts)
    return Ensemble(*parts, generator(settings.run.seed, "reward weights"))


def shown_slots(folder: RunFolder, model: RewardModel | None) -> Slots:
    """Where a wrapper shows the reward's memory. A user's learner finds it where it did before."""
    if not folder.has_own_learner:
        return _with_memory_of(model, Slots(model.memory.size if model else 0))
    saved = folder.policy_checkpoints.newest()
    if not (slots := stored_slots(saved.arrays if saved else {})).size:
        with folder.open_database() as database:
            own = Memory((term.formula for term in stored_terms(database) if term.is_own), 1.0)
        slots = Slots(folder.memory_room.slots or 0).holding(own.columns)
    return _with_memory_of(model, slots)


def _with_memory_of(model: RewardModel | None, slots: Slots) -> Slots:
    return slots.holding(model.memory.columns) if model and model.memory.size else slots


class Payer:
    """A step that really ends an episode also pays for the absorbing state after it.

    model: None pays nothing. slots: those of `shown_slots`.
    """

    def __init__(self, spec: EnvSpec, model: RewardModel | None, gamma: float, slots: Slots = NO_SLOTS) -> None:
        self.spec, self.model, self._gamma, self.slots = spec, model, gamma, slots

    def take(self, model: RewardModel) -> None:
        self.model, self.slots = model, _with_memory_of(model, self.slots)

    def split(self, observations: Any) -> tuple[Any, np.ndarray | None]:
        """The environment's own observations, and any memory that a wrapper has added to them."""
        return Shown(self.spec.observations.space, self.slots.size).split(observations)

    def __call__(
        self,
        observations: Any,
        actions: Any,
        next_observations: Any,
        terminated: Any = None,
        info: Any = None,
        first: Any = None,
    ) -> np.ndarray:
        layout = self.spec.observations
        with refusing(f"reward takes batches of {layout.space}, of {self.spec.actions.space}, and of the first again"):
            observations, shown = self.split(observations)
            before, after = layout.encode_batch(observations), layout.encode_batch(self.split(next_observations)[0])
            actions = self.spec.actions.checked(actions)
            ends, starts = (
                np.zeros(len(before), bool) if flags is None else np.ravel(flags).astype(bool)
                for flags in (terminated, first)
            )
            if len(sizes := dict.fromkeys(map(len, (before, actions, after, ends, starts)))) > 1:
                raise ValueError(f"these have {' and '.join(map(str, sizes))} rows")
        steps, memory = (before, actions, after, ends, self._named(info, len(before))), None
        if self.model and self.model.memory.size and len(before):
            if first is not None:
                memory = self._remembered(self.model.memory, *steps, starts)
            elif shown is not None:
                memory = shown.reshape(len(before), -1)[:, self.slots.of(self.model.memory.columns)].astype(float)
        return self.of_encoded(*steps, memory)

    def _remembered(
        self,
        memory: Memory,
        before: np.ndarray,
        actions: np.ndarray,
        after: np.ndarray,
        ends: np.ndarray,
        info: Info,
        first: np.ndarray,
    ) -> np.ndarray:
        """[step, size]: before each step of some episodes, which lie end to end."""
        follows = np.r_[False, (before[1:] == after[:-1]).all(1)]
        for step in np.flatnonzero(~(first | follows)):
            raise UsageError(f"Step {step} does not go on from the one before it, and is not marked as first.")
        named = {key: values[:, None] for key, values in info.items()}
        steps = Signals(self.spec).steps(before[:, None], actions[:, None], after[:, None], ends[:, None], named)
        return memory.along(steps._replace(first=first[:, None]))[0][:, 0]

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
        self,
        before: np.ndarray,
        actions: np.ndarray,
        after: np.ndarray,
        ends: np.ndarray,
        info: Info,
        memory: np.ndarray | None = None,
    ) -> np.ndarray:
        """memory: the model's rows before each step."""
        if self.model is None or not len(before):
            return np.zeros(len(before))
        rewards = self.model.pay(before, actions, after, ends, memory, info)
        if self.spec.hides_ends or not np.count_nonzero(ends):
            return rewards
        return np.asarray(with_absorbing_value(rewards, ends, self.model.absorbing_reward, self._gamma))
