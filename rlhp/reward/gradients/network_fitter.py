"""Fits networks by gradient descent on the preference loss. Only the members' disagreement shows what is in doubt."""

from collections.abc import Callable, Generator, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rlhp.core.errors import RunError
from rlhp.core.feedback import Feedback
from rlhp.core.seeding import generator
from rlhp.reward.feedback.comparisons import Comparison, sides, targets_of, task_gaps
from rlhp.reward.feedback.dataset import Dataset
from rlhp.reward.feedback.labellers import Answers
from rlhp.reward.fitter import Fitter, predictions
from rlhp.reward.gradients.descent import Descent
from rlhp.reward.model.ensemble import Ensemble
from rlhp.reward.posterior.task_reward import gain_alone
from rlhp.runtime.messages import Role, Status

# Inputs up to this size are prepared once for a round. Larger ones, such as pictures, are for each batch.
_PREPARED_BYTES = 64 << 20
# Queries are chosen for being hard, so a sound reward foresees only about two answers in three.
_NO_AGREEMENT, _FULL_AGREEMENT = 0.1, 0.35
_EXPECTED_AGREEMENT, _EXPECTATION_IN_LABELS = 0.5, 3


class Batch(NamedTuple):
    """rows: [comparison], which it held. losses, probabilities: [member, comparison], from before its step."""

    rows: np.ndarray
    losses: np.ndarray
    probabilities: np.ndarray


def agreement(p_left: np.ndarray, targets: np.ndarray) -> float:
    """From −1 to 1, where 0 is chance. Sure predictions count most, and ties not at all. Both: [comparison]."""
    products = (2 * p_left - 1) * (2 * targets - 1)
    expected = _EXPECTED_AGREEMENT * _EXPECTATION_IN_LABELS
    return float((products.sum() + expected) / (np.abs(products).sum() + _EXPECTATION_IN_LABELS))


class NetworkFitter(Fitter):
    """Members share each batch. They differ in their first weights and in how they count each comparison.

    l2, optimiser: the state of the gradient descent.
    """

    ensemble: Ensemble

    def __init__(self, ensemble: Ensemble, implied: Sequence[Feedback] = ()) -> None:
        super().__init__(ensemble, implied)
        self.l2 = ensemble.settings.l2
        self.optimiser: dict[str, np.ndarray] = {}
        self._is_descending = False
        self._earlier_rewards: dict[int, Ensemble] = {}

    @cached_property
    def _descent(self) -> Descent:
        return Descent(self.ensemble)

    def fit(
        self, labelled: Sequence[Comparison], counts: np.ndarray, total: int, rng: np.random.Generator, first: int = 0
    ) -> Iterator[Batch]:
        """A training round, whose batches go from `first` to `total`. counts: [member, comparison], 0 if held out."""
        comparisons = [*labelled, *self.implied_beside(labelled)]
        counts = np.pad(counts, [(0, 0), (0, len(comparisons) - len(labelled))], constant_values=1)
        self.ensemble.task_gain = gain_alone(task_gaps(comparisons), Answers.of(comparisons))
        for batch in self._descend(comparisons, counts * self._judge_labellers(comparisons), range(first, total), rng):
            yield Batch(*(array[..., batch.rows < len(labelled)] for array in batch))

    def _descend(
        self, comparisons: Sequence[Comparison], counts: np.ndarray, batches: range, rng: np.random.Generator
    ) -> Iterator[Batch]:
        """A step for each batch.

        The learning rate falls to zero in each round, so that the policy never gets weights in mid-swing.
        """
        ensemble, settings, n, segments = self.ensemble, self.ensemble.settings, len(comparisons), sides(comparisons)
        targets, offsets = targets_of(comparisons), ensemble.task_gain * task_gaps(comparisons)
        is_small = len(segments) * segments[0].observations.size * 4 <= _PREPARED_BYTES
        prepared = ensemble.inputs.of_segments(segments) if is_small else None
        size, order = min(settings.batch_size, n), np.zeros(0, int)
        self._descent.load(ensemble.members, self.optimiser)
        self._is_descending, seed = True, int(rng.integers(1 << 30))
        for done in batches:
            if len(order) < size:
                order = np.concatenate([order, rng.permutation(n)])
            rows, order = order[:size], order[size:]
            both = np.concatenate([rows, rows + n])
            inputs = prepared.take(both) if prepared else ensemble.inputs.of_segments([segments[i] for i in both])
            rate = settings.learning_rate * (1 - done / batches.stop)
            others = targets[rows], offsets[rows], counts[:, rows], rate, np.full(ensemble.size, self.l2)
            losses, probabilities = np.asarray(
                self._descent.step(inputs, seed + done * ensemble.size, *map(np.float32, others))
            )
            if not np.isfinite(losses).all():
                raise RunError("The ensemble's loss became NaN or infinite. Lower --reward_predictor_learning_rate.")
            yield Batch(rows, losses, probabilities)
        self.read_weights()
        self._is_descending = False

    def read_weights(self) -> None:
        """In the middle of a fit, brings the ensemble and `optimiser` up to the latest batch."""
        if self._is_descending:
            self.ensemble.members, self.optimiser = self._descent.read()

    def earlier_shares(
        self, dataset: Dataset, batches: Callable[[int], int], seed: int
    ) -> Generator[Status, None, dict[int, float]]:
        """By how well a network that knows only those labels predicts the current ones, which the ensemble has seen."""
        groups: dict[int, list[Comparison]] = {}
        for one in dataset.unweighted:
            groups.setdefault(one.instructions, []).append(one)
        current, shares = groups.pop(dataset.current_instructions), {}
        for earlier, own in groups.items():
            if earlier not in self._earlier_rewards:
                rng, total = generator(seed, "earlier labels"), batches(len(own))
                alone = self.ensemble.untrained_copy(sides(own), rng, members=1)
                for done, _ in enumerate(NetworkFitter(alone).fit(own, np.ones((1, len(own))), total, rng)):
                    yield Status(Role.REWARD, "weighs the earlier labels", True, count=done, total=total)
                self._earlier_rewards[earlier] = alone
            agrees = agreement(predictions(self._earlier_rewards[earlier], current)[0], targets_of(current))
            shares[earlier] = round(float(np.interp(agrees, [_NO_AGREEMENT, _FULL_AGREEMENT], [0, 1])), 1)
        return shares
