"""The labels that the ensemble trains on, kept in step with the database."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rlhp.core.labels import TARGETS, Label, are_nearly_all_ties
from rlhp.core.segments import Segment
from rlhp.reward.feedback.label_record import LabelRecord
from rlhp.reward.feedback.labellers import Answers
from rlhp.storage.database import Database

LATEST = 100  # labels, which show what is being skipped
_FIRST = 12
_GOLDEN_RATIO = 0.6180339887


@dataclass(frozen=True)
class Example:
    """One of a label's `pairs()`. target: the probability that left is the better one.

    weight: under 1 where one answer implies several pairs, since they are not independent.
    first_prediction: of the target, from before any training on the label. Only a headline has one.
    task_gap: left's task return less right's, only where the user asked to learn from that reward.
    instructions: the id of those that it was given under.
    """

    label_id: int
    left: Segment
    right: Segment
    target: float
    is_headline: bool = True
    labeller: str = ""
    weight: float = 1.0
    first_prediction: float | None = None
    task_gap: float = 0.0
    instructions: int = 0


def targets_of(examples: Sequence[Example]) -> np.ndarray:
    return np.array([example.target for example in examples])


def answers_of(examples: Sequence[Example], counts: np.ndarray | float = 1.0) -> Answers:
    weights = counts * np.array([example.weight for example in examples])
    return Answers(targets_of(examples), weights, np.array([example.labeller for example in examples]))


def task_gaps(examples: Sequence[Example]) -> np.ndarray:
    return np.array([example.task_gap for example in examples])


def sides(examples: Sequence[Example]) -> list[Segment]:
    """Every left segment, and then every right one."""
    return [example.left for example in examples] + [example.right for example in examples]


def accuracy(probabilities: np.ndarray, targets: np.ndarray) -> float:
    """On untied labels; NaN if nearly all are ties. A prediction of exactly one half scores a half."""
    untied = targets != 0.5
    agreement = np.sign(probabilities[untied] - 0.5) * np.sign(targets[untied] - 0.5)
    return (
        float(agreement.mean() + 1) / 2
        if untied.any() and not are_nearly_all_ties(untied.sum(), len(untied))
        else math.nan
    )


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


class Dataset:
    """unweighed: every label's examples. examples: as they count, without those that new instructions set aside.

    ruling: the latest instructions that have a label. shares: what a label counts for under each of the earlier ones.
    """

    def __init__(self, database: Database, max_labels: int | None, sees_task: bool = False) -> None:
        self._sees_task = sees_task
        self.task_rewards: dict[str, np.ndarray] = {}
        self._database = database
        self._max_labels = max_labels
        self.segments: dict[str, Segment] = {}
        self.unweighed: list[Example] = []
        self.examples: list[Example] = []
        self.ruling = 0
        self.shares: dict[int, float] = {}
        self.record = LabelRecord(0, {})

    def sync(self) -> None:
        """Reads the labels in force."""
        revision, labels = self._database.training_labels(self._max_labels)
        needed = dict.fromkeys(name for label in labels for name in label.clips)
        self.segments = {name: self.segments.get(name) or self._read(name) for name in needed}
        if self._sees_task:
            self.task_rewards = {name: own for name, own in self._database.true_rewards().items() if name in needed}
        self.unweighed = [example for label in labels for example in self._examples_of(label)]
        self.ruling = max((label.instructions for label in labels), default=0)
        self.record = LabelRecord.of(revision, labels, self._max_labels)
        self.weigh(self.shares)

    def weigh(self, shares: Mapping[int, float]) -> None:
        self.shares = dict(shares)
        counted = ((e, 1 if e.instructions == self.ruling else shares.get(e.instructions, 1)) for e in self.unweighed)
        self.examples = [e if share == 1 else replace(e, weight=share * e.weight) for e, share in counted if share]

    def _examples_of(self, label: Label) -> Iterator[Example]:
        pairs = label.pairs()
        weight = (len(label.clips) - 1) / len(pairs)
        for i, (left, right, choice) in enumerate(pairs):
            shown, first = (self.segments[left], self.segments[right]), None if i else label.first_prediction
            returns = [float(self.task_rewards[side].sum()) for side in (left, right) if side in self.task_rewards]
            gap = returns[0] - returns[1] if len(returns) == 2 else 0.0
            labeller = label.corrected_by or label.labeller
            yield Example(label.id, *shown, TARGETS[choice], i == 0, labeller, weight, first, gap, label.instructions)

    def skipped(self) -> list[tuple[Segment, Segment]]:
        """The headline pairs of the latest "can't tell" answers."""
        skips = [label for label in self._database.labels("newest", limit=LATEST) if label.choice == "skip"]
        return [(self._read(label.left), self._read(label.right)) for label in skips]

    def first_segments(self) -> list[Segment]:
        """Those of the first labels, which show how the run began."""
        return [self._read(name) for label in self._database.labels(limit=_FIRST) for name in label.clips]

    def close(self) -> None:
        self._database.close()

    def _read(self, name: str) -> Segment:
        return self._database.segment(name).deflated()
