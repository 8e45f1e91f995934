"""Whether the labels still speak for what the policy does. No true reward comes in here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlhp.messages import Segment
from rlhp.reward.dataset import Example
from rlhp.reward.doubt import plausible_returns
from rlhp.reward.ensemble import Ensemble

_MOST_EXAMPLES = 200
_DRAWS = 32


@dataclass(frozen=True)
class Coverage:
    """Of the policy's present segments.

    distance: to the nearest labelled segment, over the same for labelled ones (medians, in the networks' inputs).
    overshoot: how far their median predicted return lies above the labelled ones' top tenth, in deviations.
    disagreement: the deviation of a return between plausible rewards, over the same for labelled segments.
    """

    distance: float
    overshoot: float
    disagreement: float


def measure(ensemble: Ensemble, examples: Sequence[Example], present: Sequence[Segment]) -> Coverage:
    examples = examples[-_MOST_EXAMPLES:]
    labelled = list({side.id: side for e in examples for side in (e.left, e.right)}.values())
    n, both = len(labelled), [*labelled, *present]

    places = ensemble.summaries(both)
    places = places / (places.std(0) + 1e-6)
    gaps = np.stack([np.linalg.norm(places[:n] - place, axis=1) for place in places])
    np.fill_diagonal(gaps, np.inf)
    nearest = gaps.min(1)

    returns = np.array([rewards.mean() for rewards in ensemble.segment_rewards(both)])
    overshoot = _ratio(np.median(returns[n:]) - np.quantile(returns[:n], 0.9), returns[:n].std())

    plausible = plausible_returns(ensemble, examples, both, _DRAWS, np.random.default_rng(0))
    spread = (plausible - plausible[:, :n].mean(1, keepdims=True)).std(0)
    return Coverage(
        _ratio(np.median(nearest[n:]), np.median(nearest[:n])), overshoot, _ratio(spread[n:].mean(), spread[:n].mean())
    )


def _ratio(value: float | np.floating, unit: float | np.floating) -> float:
    return float(value / max(unit, 1e-6))
