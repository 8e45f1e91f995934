"""The part of the answers that the task's own reward explains, so that only the rest need be learned.

A labeller is taken to judge by gain × the task's return + the learned return. The gain is one more linear weight.
"""

import numpy as np

from rlhp.reward.feedback.labellers import Answers
from rlhp.reward.posterior.priors import NO_OPTIONS, TASK, task_scale
from rlhp.reward.posterior.search import search
from rlhp.runtime.component import finish


def gain_alone(gaps: np.ndarray, answers: Answers) -> float:
    """For a reward that has no terms to infer beside it. gaps: [label], which are all 0 in most runs."""
    if not gaps.any():
        return 0.0
    x = gaps[None] / task_scale(gaps)
    posterior = finish(search(x, answers, np.abs(x[0]), [TASK], NO_OPTIONS, 0, np.random.default_rng(0)))
    return max(0.0, float(posterior.means.mean() / posterior.noise / task_scale(gaps)))
