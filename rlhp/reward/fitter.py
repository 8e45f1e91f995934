"""What the two ways of fitting a reward share: terms under a posterior, and networks under gradients."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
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
from rlhp.reward.model.ensemble import Ensemble
from rlhp.runtime.messages import AskedPairs, Scores, Status


class Batch(NamedTuple):
    """rows: [comparison], which it held. losses, probabilities: [member, comparison], from before its step."""

    rows: np.ndarray
    losses: np.ndarray
    probabilities: np.ndarray


class Returns(NamedTuple):
    """fitted: [member, segment]. drawn: [plausible reward, segment]."""

    fitted: np.ndarray
    drawn: np.ndarray


def differences(ensemble: Ensemble, comparisons: Sequence[Comparison]) -> np.ndarray:
    """[member, comparison]: the left return less the right, with any part of the task's that labellers go by."""
    left, right = np.split(ensemble.returns(sides(comparisons)), 2, 1)
    return np.asarray(left - right + ensemble.task_gain * task_gaps(comparisons))


def predictions(ensemble: Ensemble, comparisons: Sequence[Comparison]) -> np.ndarray:
    """[member, comparison]: P(left)."""
    return np.asarray(p_left(differences(ensemble, comparisons)))


class Fitter(ABC):
    """Fits an ensemble to feedback, and says what that leaves in doubt. `fitters.fitter_for` gives the right one.

    implied: feedback that is no label, such as demonstrations. It is fitted beside the labels, and is in no figure.
    verdict: on the labellers, from the latest fit. l2, optimiser: the state of any gradient descent.
    keeps_units: a fit must start from the weights as they are, and give no unit fresh ones.
    """

    def __init__(self, ensemble: Ensemble, implied: Sequence[Feedback] = ()) -> None:
        self.ensemble, self.implied = ensemble, implied
        self.verdict = LabellerFit({}, 0.0)
        self.l2 = ensemble.settings.l2
        self.optimiser: dict[str, np.ndarray] = {}
        self.keeps_units = False

    def fit(
        self, labelled: Sequence[Comparison], counts: np.ndarray, total: int, rng: np.random.Generator, first: int = 0
    ) -> Iterator[Batch]:
        """A training round, whose batches go from `first` to `total`. counts: [member, comparison], 0 if held out."""
        implied = self.implied_beside(labelled)
        counts = np.pad(counts, [(0, 0), (0, len(implied))], constant_values=1)
        for batch in self._fit([*labelled, *implied], counts, range(first, total), rng):
            yield Batch(*(array[..., batch.rows < len(labelled)] for array in batch))

    def implied_beside(self, labelled: Sequence[Comparison]) -> list[Comparison]:
        return [one for feedback in self.implied for one in likelihood(feedback, labelled)]

    @abstractmethod
    def _fit(
        self, comparisons: Sequence[Comparison], counts: np.ndarray, batches: range, rng: np.random.Generator
    ) -> Iterator[Batch]: ...

    def read_weights(self) -> None:  # noqa: B027
        """In the middle of a fit, brings the ensemble and `optimiser` up to the latest batch."""

    @property
    def evidence(self) -> float | None:
        """In nats, that the reward predicts answers that it has not seen. None if the fit itself cannot show that."""
        return None

    def plausible_returns(
        self,
        comparisons: Sequence[Comparison],
        segments: Sequence[Segment],
        rng: np.random.Generator,
        draws: int | None = None,
    ) -> Returns:
        """Under the rewards that the comparisons leave plausible. With no posterior, those are the members.

        draws: for each member, from any posterior.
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

    def _judge_labellers(self, comparisons: Sequence[Comparison], inferred: Sequence[LabellerFit] = ()) -> np.ndarray:
        """Sets the verdict, and returns what each comparison then counts for in a loss. inferred: by posteriors."""
        answers = Answers.of(comparisons)
        # These speak for the whole network, but each is from fewer labels.
        foreseen = from_predictions(np.array([one.first_prediction for one in comparisons], float), answers)
        verdict = LabellerFit.averaged(inferred) if inferred else foreseen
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
    return Scores(returns, labeller, asked, ensemble.task_gain)
