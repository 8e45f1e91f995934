"""The feedback that the ensemble trains on, kept in step with the database."""

from collections.abc import Mapping, Sequence

import numpy as np

from rlhp.core import belief, marks
from rlhp.core.feedback import Feedback, Span
from rlhp.core.labels import Label, end_in_neithers
from rlhp.core.segments import Segment
from rlhp.reward.feedback.comparisons import Comparison
from rlhp.reward.feedback.kinds import likelihood
from rlhp.reward.feedback.kinds.marks import with_contrasts
from rlhp.reward.feedback.label_record import LabelRecord
from rlhp.storage.database import FPS, Database
from rlhp.terms.given import TERMS, GivenTerm, from_stored

LATEST = 100  # labels, which show what is being skipped
_FIRST = 12
_LONGEST_MARK, _LEAST_STEPS_OF_A_MARK = 3, 25  # seconds, and what that is never cut below


class Dataset:
    """unweighted: those of every label. comparisons: as they count, without those that new instructions set aside.

    current_instructions: the latest that have a label. shares: what a label counts for under each earlier one.
    terms: the user's own, and their edits to the reward. checkers: the people who label beside a model.
    """

    def __init__(self, database: Database, max_labels: int | None, sees_task: bool = False) -> None:
        self._sees_task = sees_task
        self.task_rewards: dict[Segment, np.ndarray] = {}
        self._database = database
        self._max_labels = max_labels
        self.segments: dict[str, Segment] = {}
        self.unweighted: list[Comparison] = []
        self.comparisons: list[Comparison] = []
        self.current_instructions = 0
        self.shares: dict[int, float] = {}
        self.record = LabelRecord(0, {})
        self.checkers: set[str] = set()
        self.terms: tuple[GivenTerm, ...] = ()

    def sync(self) -> None:
        """Reads the labels in force."""
        revision, labels = self._database.training_labels(self._max_labels)
        needed = dict.fromkeys(name for label in labels for name in label.clips)
        self.segments = {name: self.segments.get(name) or self._read(name) for name in needed}
        if self._sees_task:
            known = self._database.true_rewards().items()
            self.task_rewards = {self.segments[name]: rewards for name, rewards in known if name in needed}
        self.unweighted, believed = [], belief.weights(labels)
        for feedback in self._in_order_of_need(labels):
            for i, one in enumerate(likelihood(feedback, self.unweighted)):
                is_headline, gap = i == 0 and feedback.kind != marks.KIND, self._task_gap(one.left, one.right)
                if weight := one.weight * believed.get(feedback.id, 1.0):
                    self.unweighted.append(one._replace(weight=weight, is_headline=is_headline, task_gap=gap))
        self.unweighted.sort(key=lambda one: one.feedback.id)
        self.checkers = {label.labeller for label in labels if label.source == "human" and believed}
        self.current_instructions = max((label.instructions for label in labels), default=0)
        self.record = LabelRecord.of(revision, labels, self._max_labels)
        self.terms = from_stored(self._database.state(TERMS) or ())
        self.weigh(self.shares)

    def weigh(self, shares: Mapping[int, float]) -> None:
        self.shares, in_force = dict(shares), {**shares, self.current_instructions: 1}
        counted = ((one, in_force.get(one.instructions, 1)) for one in self.unweighted)
        self.comparisons = [one._replace(weight=share * one.weight) for one, share in counted if share]

    def _in_order_of_need(self, labels: Sequence[Label]) -> list[Feedback]:
        """What "neither" means depends on all the picks, and what a mark means on the other marks."""
        every = [self._feedback(label) for label in labels]
        marked = [one for one in every if one.kind == marks.KIND]
        if marked:
            fps = self._database.state(FPS)
            marked = with_contrasts(marked, fps, max(_LEAST_STEPS_OF_A_MARK, round(_LONGEST_MARK * fps)))
        return sorted((one for one in every if one.kind != marks.KIND), key=lambda one: one.kind == "neither") + marked

    def _feedback(self, label: Label) -> Feedback:
        """A corrected answer is that of whoever corrected it."""
        spans = tuple(Span(self.segments[name], *own) for name, own in zip(label.clips, label.bounds, strict=True))
        labeller = label.corrected_by or label.labeller
        return Feedback(label.kind, spans, label.answer, labeller, label.instructions, label.id, label.first_prediction)

    def _task_gap(self, *spans: Span) -> float:
        if any(span.segment not in self.task_rewards for span in spans):
            return 0.0
        left, right = (float(self.task_rewards[span.segment][span.start : span.stop].sum()) for span in spans)
        return left - right

    @property
    def is_lost(self) -> bool:
        """Whether the latest answers all say that no clip is what is wanted."""
        return end_in_neithers([one.feedback.answer for one in self.comparisons if one.is_headline])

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
