"""One training round's batches, and the figures that they leave."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from rlhp.reward.feedback.comparisons import Comparison, Predicted
from rlhp.reward.fitter import predictions
from rlhp.reward.gradients.network_fitter import NetworkFitter

_BATCHES_BETWEEN_L2_CHANGES = 25
_GOLDEN_RATIO = 0.6180339887
_LOSS_RATIOS = 1.1, 1.5
_L2_FACTOR = 1.5
_LEAST_L2, _MOST_L2, _MOST_L2_GROWTH = 1e-6, 1.0, 100


def adjusted_l2(l2: float, training_loss: float, held_out_loss: float, first_l2: float = 0.0) -> float:
    """The paper keeps the held-out loss between 1.1 and 1.5 times the training loss. Its bounds follow `first_l2`."""
    if held_out_loss > _LOSS_RATIOS[1] * training_loss:
        return min(max(l2 * _L2_FACTOR, _LEAST_L2), max(_MOST_L2, _MOST_L2_GROWTH * first_l2))
    if held_out_loss < _LOSS_RATIOS[0] * training_loss:
        return min(l2, max(l2 / _L2_FACTOR, _LEAST_L2))
    return l2


def trained_by(label_ids: list[int], members: int, holdout: float) -> np.ndarray:
    """[member, label]: False where a member never trains on a label. Members hold out different labels.

    It depends on the id alone, so it holds for good, through withdrawals and restarts.
    """
    places = (np.array(label_ids) * _GOLDEN_RATIO + np.arange(members)[:, None] / members) % 1
    return places >= holdout


def bootstrap_counts(label_ids: list[int], members: int, seed: int) -> np.ndarray:
    """[member, label]: how often each member's bootstrap sample holds a label; never, for 1/e of them.

    Poisson counts are the bootstrap of a data set that keeps growing. They too hold for good.
    """
    return np.array([np.random.default_rng([seed, label_id]).poisson(1, members) for label_id in label_ids]).T


class TrainingRound:
    """counts: [member, label], how much each label counts for each member; 0 where it is held out.

    probabilities: [member, label], the latest P(left); NaN for labels that no batch has held.
    unlogged: the training loss of each batch since the last log.
    """

    def __init__(self, fitter: NetworkFitter, comparisons: Sequence[Comparison], seed: int) -> None:
        self._fitter = fitter
        self._settings = settings = fitter.ensemble.settings
        self.comparisons = comparisons
        ids, members = [one.feedback.id for one in comparisons], fitter.ensemble.size
        self.counts = (
            bootstrap_counts(ids, members, seed) if settings.bootstrap else trained_by(ids, members, settings.holdout)
        )
        self._losses, self.probabilities = np.full((2, *self.counts.shape), np.nan)
        self.unlogged: list[float] = []

    def fit(self, first: int, total: int, batches_before: int, rng: np.random.Generator) -> Iterator[int]:
        """Yields the round's count after each batch. batches_before: of the whole run."""
        fitter, settings = self._fitter, self._settings
        l2_interval = max(_BATCHES_BETWEEN_L2_CHANGES, len(self.comparisons) // settings.batch_size)
        for done, batch in enumerate(fitter.fit(self.comparisons, self.counts, total, rng, first), 1):
            self._losses[:, batch.rows], self.probabilities[:, batch.rows] = batch.losses, batch.probabilities
            if (trained := self.counts[:, batch.rows] > 0).any():
                self.unlogged.append(float(batch.losses[trained].mean()))
            if settings.adaptive_l2 and (batches_before + done) % l2_interval == 0:
                fitter.l2 = adjusted_l2(fitter.l2, self._loss(held_out=False), self._loss(held_out=True), settings.l2)
            yield first + done

    def predict_afresh(self) -> None:
        """Call once the weights have changed by other means than the round's steps."""
        self.probabilities = predictions(self._fitter.ensemble, self.comparisons)

    def _loss(self, held_out: bool) -> float:
        losses = self._losses[((self.counts == 0) == held_out) & ~np.isnan(self._losses)]
        return float(losses.mean()) if len(losses) else math.nan

    @property
    def predicted(self) -> Predicted:
        return Predicted(self.comparisons, self.probabilities, self.counts == 0)
