"""How far labels given under earlier instructions count: only as far as they agree with those under the newest."""

from collections.abc import Generator, Sequence
from dataclasses import replace

import numpy as np

from rlhp.config.reward import RewardSettings
from rlhp.core.seeding import generator
from rlhp.reward.feedback.comparisons import Comparison, sides, targets_of, task_gaps
from rlhp.reward.feedback.dataset import Dataset
from rlhp.reward.feedback.labellers import Answers
from rlhp.reward.gradients.fitter import Fitter, predictions
from rlhp.reward.model.ensemble import Ensemble
from rlhp.reward.posterior.task_reward import infer_beside_task
from rlhp.reward.training.budget import BatchBudget
from rlhp.runtime.messages import Role, Status

_STEP, _LEAST_LABELS = 4, 3  # the shares that are tried fall by this factor, until they are worth so few labels
# New instructions often say the same in other words, so it takes evidence to leave the full share, and more to go on.
_NATS_TO_DOUBT, _NATS_A_STEP = 2.0, 0.5
# Queries are chosen for being hard, so a sound reward foresees only about two answers in three.
_NO_AGREEMENT, _FULL_AGREEMENT = 0.1, 0.35
_EXPECTED_AGREEMENT, _EXPECTATION_IN_LABELS = 0.5, 3


def agreement(p_left: np.ndarray, targets: np.ndarray) -> float:
    """From −1 to 1, where 0 is chance. Sure predictions count most, and ties not at all. Both: [label]."""
    products = (2 * p_left - 1) * (2 * targets - 1)
    expected = _EXPECTED_AGREEMENT * _EXPECTATION_IN_LABELS
    return float((products.sum() + expected) / (np.abs(products).sum() + _EXPECTATION_IN_LABELS))


def by_evidence(ensemble: Ensemble, comparisons: Sequence[Comparison], ruling: int) -> dict[int, float]:
    """The shares under which linear terms best predict each ruling label from all the others."""
    linear, terms = next(ensemble.summed_terms(sides(comparisons)))
    differences, prior = np.subtract(*np.split(terms, 2)), ensemble.prior(linear, comparisons)
    # As from one labeller, or the new answers could be explained away as a careless one's.
    answers = replace(Answers.of(comparisons), labellers=np.zeros(len(comparisons), str))
    under = np.array([one.instructions for one in comparisons])
    gaps, counts, shares = task_gaps(comparisons), (under == ruling).astype(float), {}
    for earlier in np.unique(under[under != ruling])[::-1].tolist():
        own, evidence = under == earlier, {}
        steps = max(0, int(np.log(own.sum() / _LEAST_LABELS) / np.log(_STEP)))
        for step, share in enumerate([*(float(_STEP) ** -step for step in range(steps + 1)), 0.0]):
            tried = replace(answers, weights=answers.weights * (counts + share * own))
            each = infer_beside_task(differences, gaps, tried, prior).evidence
            evidence[share] = (
                (each * answers.weights)[under == ruling].sum() - _NATS_TO_DOUBT * bool(step) - _NATS_A_STEP * step
            )
        shares[earlier] = max(evidence, key=evidence.__getitem__)
        counts += shares[earlier] * own
    return shares


class EarlierLabels:
    def __init__(self, ensemble: Ensemble, settings: RewardSettings, budget: BatchBudget, seed: int) -> None:
        self._ensemble, self._budget, self._seed = ensemble, budget, seed
        self._settings = settings.model_copy(update={"network": settings.network.model_copy(update={"members": 1})})
        self._rewards: dict[int, Ensemble] = {}

    def shares(self, dataset: Dataset) -> Generator[Status, None, dict[int, float]]:
        """What a label counts for, by the earlier instructions that it was given under."""
        groups: dict[int, list[Comparison]] = {}
        for one in dataset.unweighed:
            groups.setdefault(one.instructions, []).append(one)
        ruling = groups.pop(dataset.ruling)
        if groups and self._ensemble.members[0].linear:
            return by_evidence(self._ensemble, dataset.unweighed, dataset.ruling)
        shares = {}
        for earlier, comparisons in groups.items():
            if earlier not in self._rewards:
                self._rewards[earlier] = yield from self._fitted(comparisons)
            agrees = agreement(predictions(self._rewards[earlier], ruling)[0], targets_of(ruling))
            shares[earlier] = round(float(np.interp(agrees, [_NO_AGREEMENT, _FULL_AGREEMENT], [0, 1])), 1)
        return shares

    def _fitted(self, comparisons: Sequence[Comparison]) -> Generator[Status, None, Ensemble]:
        """A network that knows these labels alone. The ensemble itself has seen the new ones too."""
        rng, like = generator(self._seed, "earlier labels"), self._ensemble
        alone = Ensemble(like.spec, self._settings, like.segment_length, rng)
        alone.observe(sides(comparisons))
        total = self._budget.fresh_fit(self._budget.initial(len(comparisons)))
        batches = Fitter(alone, self._settings).descend(comparisons, np.ones((1, len(comparisons))), total, rng)
        for done, _ in enumerate(batches):
            yield Status(Role.REWARD, "weighs the earlier labels", True, count=done, total=total)
        return alone
