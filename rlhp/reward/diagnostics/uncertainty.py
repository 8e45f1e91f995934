"""Returns under the rewards that the labels leave plausible, for choosing queries and for measuring coverage."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlhp.core.answer_model import AnswerModel
from rlhp.core.segments import Segment
from rlhp.reward.feedback.comparisons import Comparison, sides, task_gaps
from rlhp.reward.feedback.dataset import LATEST, Dataset
from rlhp.reward.feedback.labellers import Answers
from rlhp.reward.model.ensemble import Ensemble
from rlhp.reward.posterior.expectation_propagation import Posterior
from rlhp.reward.posterior.task_reward import infer_beside_task
from rlhp.runtime.messages import AskedPairs, Scores


class Returns(NamedTuple):
    """fitted: [member, segment]. drawn: [member × draw, segment], or the same for members with no posterior."""

    fitted: np.ndarray
    drawn: np.ndarray


def plausible_returns(
    ensemble: Ensemble,
    comparisons: Sequence[Comparison],
    segments: Sequence[Segment],
    draws: int,
    rng: np.random.Generator,
) -> Returns:
    fitted = ensemble.returns(segments)
    if not (ensemble.members[0].linear and comparisons and draws):
        return Returns(fitted, fitted)
    drawn = [
        fitted.mean(0) + (terms @ posterior.shifts(draws, rng)[: terms.shape[1]]).T
        for posterior, (_, terms) in zip(
            _posteriors(ensemble, comparisons), ensemble.summed_terms(segments), strict=True
        )
    ]
    return Returns(fitted, np.concatenate(drawn))


def _posteriors(ensemble: Ensemble, comparisons: Sequence[Comparison]) -> list[Posterior]:
    """Each member's. Choosing queries, scoring stages and watching for drift share them, until the ensemble changes."""
    if not (ensemble.inferred and ensemble.inferred[0] is comparisons):
        posteriors: list[Posterior] = []
        for (linear, terms), member in zip(ensemble.summed_terms(sides(comparisons)), ensemble.members, strict=True):
            if posteriors and member.shares_terms:
                posteriors.append(posteriors[0])
            else:
                differences, prior = np.subtract(*np.split(terms, 2)), ensemble.prior(linear, comparisons)
                posteriors.append(
                    infer_beside_task(differences, task_gaps(comparisons), Answers.of(comparisons), prior)
                )
        ensemble.inferred = comparisons, posteriors
    return ensemble.inferred[1]


def scores(
    ensemble: Ensemble,
    dataset: Dataset,
    segments: Sequence[Segment],
    labeller: AnswerModel,
    draws: int,
    rng: np.random.Generator,
) -> Scores:
    """All that is needed to choose queries among the segments."""
    returns, asked = plausible_returns(ensemble, dataset.comparisons, segments, draws, rng).drawn, None
    if skipped := dataset.skipped():
        headlines = [(one.left.steps, one.right.steps) for one in dataset.comparisons if one.is_headline]
        pairs = [*skipped, *headlines[::-1][: LATEST - len(skipped)]]
        both = ensemble.returns([side for pair in pairs for side in pair]).mean(0).reshape(-1, 2).T
        asked = AskedPairs(both, np.arange(len(pairs)) < len(skipped))
    return Scores(returns, labeller, asked, ensemble.task_gain)
