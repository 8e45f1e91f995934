"""Fits a weighted sum of terms: its weights are set to their posterior's mean, and draws from that show its doubt."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple, TypeVar

import numpy as np

from rlhp.core.answer_model import p_left, preference_loss
from rlhp.core.feedback import Feedback
from rlhp.core.segments import Segment
from rlhp.networks.backends import NUMPY, Weights
from rlhp.networks.moments import Moments
from rlhp.reward.feedback.comparisons import Comparison, sides, targets_of, task_gaps
from rlhp.reward.feedback.dataset import Dataset
from rlhp.reward.feedback.labellers import Answers
from rlhp.reward.fitter import Batch, Fitter, Returns, differences, predictions
from rlhp.reward.model.ensemble import Ensemble
from rlhp.reward.networks.terms import TermSum
from rlhp.reward.posterior.expectation_propagation import Posterior
from rlhp.reward.posterior.sparse_prior import SparsePrior
from rlhp.reward.posterior.task_reward import infer_beside_task
from rlhp.reward.posterior.term_prior import term_prior
from rlhp.runtime.messages import Status

_STEP, _LEAST_LABELS = 4, 3  # the shares that are tried fall by this factor, until they are worth so few labels
# New instructions often say the same in other words, so it takes evidence to leave the full share, and more to go on.
_NATS_TO_DOUBT, _NATS_A_STEP = 2.0, 0.5
T = TypeVar("T")


def input_gradients(labelled: Sequence[Segment], residuals: np.ndarray, moments: Moments) -> np.ndarray:
    """[member, input]: the loss's largest slope in a new weight on an input, its square or its change.

    labelled: every left segment, and then every right one. residuals: [member, label], target less P(left).
    """

    def summed_terms(segment: Segment) -> np.ndarray:
        x = moments.standardise(segment.observations)
        return np.stack([x[1:].sum(0), (x[1:] ** 2 - 1).sum(0) * 0.5**0.5, x[-1] - x[0]])

    left, right = np.split(np.stack([summed_terms(segment) for segment in labelled]), 2)
    return np.asarray(np.abs(np.tensordot(residuals, left - right, 1)).max(1))


def screened(network: TermSum, member: Weights, gradients: np.ndarray) -> Weights:
    """The less used half of a member's inputs make way for the most promising others, which start with no weight."""
    read = network.read(member).copy()
    idle, kept = np.split(np.argsort(network.use(member)), [len(read) // 2])
    promise = np.where(np.isin(np.arange(len(gradients)), read[kept]), -1, gradients)
    read[idle] = np.argsort(-promise)[: len(idle)]
    return network.without(member, idle) | {"inputs": read}


class Regression(NamedTuple):
    """differences: [comparison, weight], the left summed terms less the right. gaps: the same of the task's reward."""

    differences: np.ndarray
    gaps: np.ndarray
    prior: SparsePrior

    def posterior(self, answers: Answers) -> Posterior:
        return infer_beside_task(self.differences, self.gaps, answers, self.prior)


class TermFitter(Fitter):
    def __init__(self, ensemble: Ensemble, implied: Sequence[Feedback] = ()) -> None:
        super().__init__(ensemble, implied)
        assert isinstance(ensemble.network, TermSum)
        self._terms = ensemble.network
        self._inferred: tuple[Sequence[Comparison], Sequence[Weights], list[Posterior]] | None = None

    def _for_each_member(self, function: Callable[[Weights], T]) -> list[T]:
        """Of the members' terms. It is called only once, where those are the same."""
        members = self.ensemble.members
        return [function(members[0])] * len(members) if self._terms.members_share_terms else [*map(function, members)]

    def _summed_terms(self, member: Weights, segments: Sequence[Segment]) -> np.ndarray:
        """[segment, weight]"""
        return np.concatenate([self._terms.summed_terms(member, inputs) for inputs in self.ensemble.batches(segments)])

    def regression(self, member: Weights, comparisons: Sequence[Comparison]) -> Regression:
        segments = sides(comparisons)
        length = fmean(segment.length for segment in segments)  # imported ones may have another than the run's own
        left, right = np.split(self._summed_terms(member, segments), 2)
        return Regression(
            left - right, task_gaps(comparisons), term_prior(self._terms, self._terms.read(member), length)
        )

    def _fit(
        self, comparisons: Sequence[Comparison], counts: np.ndarray, batches: range, rng: np.random.Generator
    ) -> Iterator[Batch]:
        """Inference takes all the comparisons at once."""
        self._screen(comparisons, counts)
        self._infer(comparisons, counts)
        found = differences(self.ensemble, comparisons)
        yield Batch(np.arange(len(comparisons)), preference_loss(NUMPY, found, targets_of(comparisons)), p_left(found))

    def _screen(self, comparisons: Sequence[Comparison], counts: np.ndarray) -> None:
        """Where members read only some of the inputs, they exchange some for more promising ones."""
        if self._terms.selects_inputs:
            ensemble = self.ensemble
            residuals = counts * (targets_of(comparisons) - predictions(ensemble, comparisons))
            gradients = input_gradients(sides(comparisons), residuals, ensemble.inputs.moments)
            ensemble.members = [screened(self._terms, *own) for own in zip(ensemble.members, gradients, strict=True)]

    def _infer(self, comparisons: Sequence[Comparison], counts: np.ndarray) -> np.ndarray:
        """Sets the terms' weights, and judges the labellers. Returns what each comparison then counts for."""
        ensemble, answers = self.ensemble, Answers.of(comparisons)
        regressions = self._for_each_member(lambda member: self.regression(member, comparisons))
        posteriors = [own.posterior(answers.counted(count)) for own, count in zip(regressions, counts, strict=True)]
        means, gains = np.split(np.array([own.mean for own in posteriors]), [len(regressions[0].prior.units)], 1)
        inferred = (self._terms.with_values(mean / ensemble.scale) for mean in means)
        ensemble.members = [{**member, **new} for member, new in zip(ensemble.members, inferred, strict=True)]
        ensemble.task_gain = max(0.0, float(gains.sum()) / ensemble.size)
        return self._judge_labellers(comparisons, [posterior.verdict for posterior in posteriors])

    @property
    def evidence(self) -> float:
        return self.verdict.evidence

    def plausible_returns(
        self,
        comparisons: Sequence[Comparison],
        segments: Sequence[Segment],
        rng: np.random.Generator,
        draws: int | None = None,
    ) -> Returns:
        fitted, draws = self.ensemble.returns(segments), self._terms.settings.n_draws if draws is None else draws
        if not (comparisons and draws):
            return Returns(fitted, fitted)
        summed = self._for_each_member(lambda member: self._summed_terms(member, segments))
        shifts = [
            (terms @ posterior.shifts(draws, rng)[: terms.shape[1]]).T
            for terms, posterior in zip(summed, self._posteriors(comparisons), strict=True)
        ]
        return Returns(fitted, fitted.mean(0) + np.concatenate(shifts))

    def _posteriors(self, comparisons: Sequence[Comparison]) -> list[Posterior]:
        """From all the comparisons. Choosing queries, scoring stages and watching for drift share them."""
        members = self.ensemble.members
        if not (self._inferred and self._inferred[0] is comparisons and self._inferred[1] is members):
            answers = Answers.of(comparisons)
            posteriors = self._for_each_member(lambda member: self.regression(member, comparisons).posterior(answers))
            self._inferred = comparisons, members, posteriors
        return self._inferred[2]

    def earlier_shares(
        self, dataset: Dataset, batches: Callable[[int], int], seed: int
    ) -> Generator[Status, None, dict[int, float]]:
        """Those under which each current label is best predicted from all the others."""
        yield from ()  # it is too quick to need a pause
        under = np.array([one.instructions for one in dataset.unweighted])
        if (rules := under == dataset.current_instructions).all():
            return {}
        regression = self.regression(self.ensemble.members[0], dataset.unweighted)
        # As from one labeller, or the new answers could be explained away as a careless one's.
        answers = replace(Answers.of(dataset.unweighted), labellers=np.zeros(len(under), str))
        counts, shares = rules.astype(float), {}
        for earlier in np.unique(under[~rules])[::-1].tolist():
            own, evidence = under == earlier, {}
            steps = max(0, int(np.log(own.sum() / _LEAST_LABELS) / np.log(_STEP)))
            for step, share in enumerate([*(float(_STEP) ** -step for step in range(steps + 1)), 0.0]):
                each = regression.posterior(answers.counted(counts + share * own)).evidence * answers.weights
                evidence[share] = each[rules].sum() - _NATS_TO_DOUBT * bool(step) - _NATS_A_STEP * step
            shares[earlier] = max(evidence, key=evidence.__getitem__)
            counts += shares[earlier] * own
        return shares
