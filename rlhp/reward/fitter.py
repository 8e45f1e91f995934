"""What the two ways of fitting a reward share: terms under a posterior, and networks under gradients."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from rlhp.core.answer_model import AnswerModel, p_left
from rlhp.core.feedback import Feedback
from rlhp.core.segments import Segment
from rlhp.reward.feedback.comparisons import Comparison, sides, task_gaps
from rlhp.reward.feedback.dataset import LATEST, Dataset
from rlhp.reward.feedback.kinds import likelihood
from rlhp.reward.feedback.labellers import Answers, LabellerFit, from_predictions
from rlhp.reward.feedback.likeness import new_endings, rejections
from rlhp.reward.model.base import RewardModel
from rlhp.runtime.messages import AskedPairs, Scores, Status


class Returns(NamedTuple):
    """fitted: [member, segment]. drawn: [plausible reward, segment]."""

    fitted: np.ndarray
    drawn: np.ndarray


def differences(ensemble: RewardModel, comparisons: Sequence[Comparison]) -> np.ndarray:
    """[member, comparison]: the left return less the right, with any part of the task's that labellers go by."""
    left, right = np.split(ensemble.returns(sides(comparisons)), 2, 1)
    return np.asarray(left - right + ensemble.task_gain * task_gaps(comparisons))


def predictions(ensemble: RewardModel, comparisons: Sequence[Comparison]) -> np.ndarray:
    """[member, comparison]: P(left)."""
    return np.asarray(p_left(differences(ensemble, comparisons)))


class Fitter(ABC):
    """Fits a reward to feedback, and says what that leaves in doubt. `fitters.fitter_for` gives the right one.

    implied: feedback that is no label, such as demonstrations. It is fitted beside the labels, and is in no figure.
    verdict: on the labellers, from the latest fit.
    """

    def __init__(self, ensemble: RewardModel, implied: Sequence[Feedback] = ()) -> None:
        self.ensemble, self.implied = ensemble, implied
        self.verdict = LabellerFit({}, 0.0)

    def implied_beside(self, labelled: Sequence[Comparison]) -> list[Comparison]:
        return [one for feedback in self.implied for one in likelihood(feedback, labelled)]

    @property
    def evidence(self) -> float | None:
        """In nats, that the reward predicts answers that it has not seen. None if the fit itself cannot show that."""
        return None

    def sees_luck(self, segments: Sequence[Segment]) -> bool:
        """Whether they show anything that the agent cannot change."""
        return False

    def plausible_returns(
        self,
        comparisons: Sequence[Comparison],
        segments: Sequence[Segment],
        rng: np.random.Generator,
        draws: int | None = None,
        as_judged: bool = True,
    ) -> Returns:
        """Under the rewards that the comparisons leave plausible. With no posterior, those are the members.

        draws: from any posterior. as_judged: with any credit for progress, which is not paid.
        """
        fitted = self.ensemble.returns(segments)
        return Returns(fitted, fitted)

    @abstractmethod
    def earlier_shares(
        self, dataset: Dataset, batches: Callable[[int], int], seed: int
    ) -> Generator[Status, None, dict[int, float]]:
        """What a label counts for under each of the earlier instructions: as far as they agree with the current.

        batches: how many a fit from fresh weights gets, for so many comparisons.
        """

    def _judge_labellers(self, comparisons: Sequence[Comparison], inferred: LabellerFit | None = None) -> np.ndarray:
        """Sets the verdict, and returns what each comparison then counts for in a loss. inferred: by a posterior."""
        answers = Answers.of(comparisons)
        # These speak for the whole network, but each is from fewer labels.
        foreseen = from_predictions(np.array([one.first_prediction for one in comparisons], float), answers)
        verdict = inferred or foreseen
        verdict = max(verdict, foreseen, key=attrgetter("evidence")) if foreseen.models else verdict
        others = {feedback.labeller for feedback in self.implied}
        self.verdict = LabellerFit(
            {name: own for name, own in verdict.models.items() if name not in others}, verdict.evidence
        )
        return np.asarray(answers.weights * verdict.trust(answers.labellers))


def query_scores(
    fitter: Fitter, dataset: Dataset, segments: Sequence[Segment], labeller: AnswerModel, rng: np.random.Generator
) -> Scores:
    """What the preference process needs to choose queries among the segments."""
    ensemble, returns, asked = fitter.ensemble, fitter.plausible_returns(dataset.comparisons, segments, rng).drawn, None
    if skipped := dataset.skipped():
        headlines = [(one.left.steps, one.right.steps) for one in dataset.comparisons if one.is_headline]
        pairs = [*skipped, *headlines[::-1][: LATEST - len(skipped)]]
        both = ensemble.returns([side for pair in pairs for side in pair]).mean(0).reshape(-1, 2).T
        asked = AskedPairs(both, np.arange(len(pairs)) < len(skipped))
    return Scores(
        returns,
        labeller,
        asked,
        ensemble.task_gain,
        rejections=rejections(segments, dataset.comparisons),
        has_luck=fitter.sees_luck(segments),
        new_endings=tuple(new_endings(segments, dataset.comparisons)),
    )
