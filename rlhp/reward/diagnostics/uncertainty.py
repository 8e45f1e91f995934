"""What the preference process needs to know of the reward's doubts, to choose queries."""

from collections.abc import Sequence

import numpy as np

from rlhp.core.answer_model import AnswerModel
from rlhp.core.segments import Segment
from rlhp.reward.feedback.dataset import LATEST, Dataset
from rlhp.reward.fitter import Fitter
from rlhp.runtime.messages import AskedPairs, Scores


def query_scores(
    fitter: Fitter, dataset: Dataset, segments: Sequence[Segment], labeller: AnswerModel, rng: np.random.Generator
) -> Scores:
    ensemble, returns, asked = fitter.ensemble, fitter.plausible_returns(dataset.comparisons, segments, rng).drawn, None
    if skipped := dataset.skipped():
        headlines = [(one.left.steps, one.right.steps) for one in dataset.comparisons if one.is_headline]
        pairs = [*skipped, *headlines[::-1][: LATEST - len(skipped)]]
        both = ensemble.returns([side for pair in pairs for side in pair]).mean(0).reshape(-1, 2).T
        asked = AskedPairs(both, np.arange(len(pairs)) < len(skipped))
    return Scores(returns, labeller, asked, ensemble.task_gain)
