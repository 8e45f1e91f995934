"""How long a training round is. It follows the count of changed labels alone, never how fast they came."""

import math

from rlhp.config.reward import RewardSettings

# Fewer changes than this share of a round of labels wait for more, since each training round has a fixed cost.
_LEAST_SHARE = 0.25
_ROUNDS_IN_A_FRESH_FIT = 5
_MANY_LABELS, _LEAST_EPOCHS = 3000, 5  # more labels than that need no more gradient steps, only to be seen a few times


class BatchBudget:
    def __init__(self, settings: RewardSettings, round_size: float | None) -> None:
        """round_size: the labels that earn `batches`. With no rounds, each earns as an initial one does."""
        self._settings = settings
        self.round_size = round_size or 1
        self._each = settings.batches / round_size if round_size else settings.n_initial_epochs / settings.batch_size

    def initial(self, labels: int) -> int:
        epochs = self._settings.n_initial_epochs
        shown = max(epochs * min(labels, _MANY_LABELS), min(epochs, _LEAST_EPOCHS) * labels)
        return math.ceil(shown / min(self._settings.batch_size, labels))

    def fresh_fit_of(self, labels: int) -> int:
        """A fit from fresh weights gets no less than a first one would."""
        return max(self.initial(labels), _ROUNDS_IN_A_FRESH_FIT * self._settings.batches)

    def is_due(self, changes: int, caught_up: bool) -> bool:
        return changes > 0 and (caught_up or changes >= _LEAST_SHARE * self.round_size)

    def earned(self, changes: int, labels: int) -> float:
        """A large import earns no more than fitting all the labels afresh would take."""
        return min(changes * self._each, self.fresh_fit_of(labels))
