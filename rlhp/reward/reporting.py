"""What the reward component logs, and its news for the others."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from rlhp.reward.feedback.comparisons import Comparison, Predicted, accuracy, targets_of
from rlhp.reward.feedback.dataset import Dataset
from rlhp.runtime.logger import Logger
from rlhp.runtime.messages import Event, Message, Notice, Predictions


def _how_they_count(share: float) -> str:
    if not share:
        return "do not agree with the new ones so far, and are set aside. None is deleted"
    return "agree with the new ones so far, and count" if share == 1 else "agree in part so far, and count for less"


class Reporter:
    """Logs have the number of batches trained as their step. For a sum of terms, each fit is one."""

    def __init__(self, logger: Logger) -> None:
        self.logger = logger
        self._outbox: list[Message] = []

    def new_labels(self, comparisons: Sequence[Comparison], predicted: np.ndarray, step: int) -> None:
        """predicted: [label], P(left) from before any training on them."""
        first = {one.feedback.id: p for one, p in zip(comparisons, predicted.tolist(), strict=True) if one.is_headline}
        self._outbox.append(Predictions(first, {}))
        self.logger.log("new_label_accuracy", accuracy(predicted, targets_of(comparisons)), step)

    def earlier_labels(self, dataset: Dataset, before: Mapping[int, float]) -> None:
        """Says so when they come to count in full, in part or not at all. before: the shares until now."""
        for earlier, share in dataset.shares.items():
            if earlier not in before or _how_they_count(before[earlier]) != _how_they_count(share):
                n = sum(one.is_headline for one in dataset.unweighted if one.instructions == earlier)
                self._outbox.append(Notice(f"The {n:,} labels from earlier instructions {_how_they_count(share)}."))

    def round(self, predicted: Predicted, latest: np.ndarray, version: int, step: int, **others: float) -> None:
        """latest: [comparison], the new reward's P(left), or NaN."""
        labels = sum(one.is_headline for one in predicted.comparisons)
        accuracies = {"training_accuracy": predicted.accuracy(False), "held_out_accuracy": predicted.accuracy(True)}
        for name, value in {**accuracies, "labels": labels, **others}.items():
            self.logger.log(name, value, step)
        each = zip(predicted.comparisons, latest.tolist(), strict=True)
        self._outbox.append(
            Predictions({}, {one.feedback.id: p for one, p in each if one.is_headline and not math.isnan(p)})
        )
        self._outbox.append(Event("reward_update", {"version": version, "labels": labels}))

    def drain(self, inbox: Sequence[Message]) -> list[Message]:
        outbox, self._outbox = self._outbox, []
        return outbox + self.logger.drain(inbox)
