"""A reward that can be read: a weighted sum of terms."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rlhp.config.reward import RewardSettings
from rlhp.core.checkpoint import part, prefixed
from rlhp.core.errors import UsageError
from rlhp.core.segments import Segment
from rlhp.core.spec import EnvSpec
from rlhp.networks.backends import NUMPY
from rlhp.reward.model.base import Info, RewardModel
from rlhp.reward.model.clips import batches, live_steps, step_weights
from rlhp.reward.model.fit import Draws, Fit
from rlhp.reward.model.from_sparse import from_sparse
from rlhp.terms.evaluation import Evaluator
from rlhp.terms.memory import Memory
from rlhp.terms.signals import Signals


class TermReward(RewardModel):
    def __init__(self, spec: EnvSpec, settings: RewardSettings, segment_length: int) -> None:
        super().__init__(spec, settings, segment_length, 1)
        self.signals = Signals(spec)
        self.fit = Fit()

    def take(self, fit: Fit) -> None:
        self.fit, self.memory = fit, Memory((term.formula for term in fit.terms), self.spec.fps)

    @property
    def scale(self) -> float:
        return self.fit.sharpness

    def summed(self, evaluator: Evaluator, xp: Any = np) -> Any:
        """[time, n]: the reward before normalising."""
        total = xp.zeros_like(evaluator.steps.actions[..., 0])
        with np.errstate(all="ignore"):
            for term in self.fit.terms:
                total = total + xp.minimum(xp.maximum(evaluator(term.formula), term.least), term.most) * term.weight
        return total

    def pay(
        self,
        before: np.ndarray,
        actions: np.ndarray,
        after: np.ndarray,
        ends: np.ndarray,
        memory: np.ndarray | None = None,
        info: Info | None = None,
    ) -> np.ndarray:
        if self.memory.size and memory is None:
            remembered = next(iter(self.memory.columns)).text(self.signals.names)
            raise UsageError(
                f"This reward remembers {remembered}, so it cannot pay loose steps. Give `reward` whole episodes in "
                "order, with first= true for each one's first step. Or wrap the environment in LearnedReward."
            )
        named = {key: values[None] for key, values in (info or {}).items()}
        steps = self.signals.steps(before[None], actions[None], after[None], ends[None], named)
        evaluator = Evaluator(steps, self.spec.fps, self.memory.states(memory))
        return np.asarray(self.normaliser.paid(NUMPY, self.summed(evaluator), ends if ends.any() else None))

    def step_rewards(self, segments: Sequence[Segment]) -> list[np.ndarray]:
        each = []
        for some, evaluator in batches(self.signals, segments, [term.formula for term in self.fit.terms]):
            rewards = np.where(live_steps(some), self.summed(evaluator), self.fit.absorbing)
            each += [own[None, : segment.length] for own, segment in zip(rewards.T, some, strict=True)]
        return each

    def returns(self, segments: Sequence[Segment]) -> np.ndarray:
        """With the terms that are not paid, and credit for progress."""
        terms = [*self.fit.terms, *self.fit.unpaid]
        weights, least, most = np.array([(term.weight, term.least, term.most) for term in terms]).reshape(-1, 3).T
        mean = Draws([term.formula for term in terms], weights[None], np.array([self.fit.absorbing]), least, most)
        return self._returns(mean, segments, self.fit.progress)

    def drawn_returns(self, segments: Sequence[Segment], as_judged: bool = True) -> np.ndarray:
        if not self.fit.draws:
            return self.paid_returns(segments)
        return self._returns(self.fit.draws, segments, self.fit.progress * as_judged)

    def _returns(self, draws: Draws, segments: Sequence[Segment], progress: float) -> np.ndarray:
        each = []
        for some, evaluator in batches(self.signals, segments, draws.formulas):
            weights = step_weights(some, progress)
            live, values = weights * live_steps(some), evaluator.stacked(draws.formulas, (draws.least, draws.most))
            absorbed = np.outer(draws.absorbing, (weights - live).sum(0))
            each.append(draws.weights @ np.einsum("ktn,tn->kn", values, live) + absorbed)
        return np.asarray(self.fit.sharpness * np.concatenate(each, 1))

    def _absorbing(self) -> np.ndarray:
        return np.array([self.fit.absorbing])

    def _usual(self, segments: Sequence[Segment]) -> Sequence[Segment]:
        return segments

    def arrays(self) -> dict[str, np.ndarray]:
        return self.fit.arrays() | prefixed("normaliser", self.normaliser.arrays())

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        if sparse := part("sparse", arrays):
            fit, normaliser = from_sparse(sparse, self.signals, self.segment_length)
        else:
            fit, normaliser = Fit.stored(arrays), part("normaliser", arrays)
        self.take(fit)
        self.normaliser = self.normaliser.loaded(normaliser)
