"""Feedback: whatever a teacher has said about some steps. `reward/feedback/kinds/` says what each kind means."""

from dataclasses import dataclass
from functools import cached_property

from rlhp.core.labels import Answer
from rlhp.core.segments import Segment


@dataclass(frozen=True)
class Span:
    """The steps of a segment from `start` up to `stop`. With no `stop`, they go on to the segment's end."""

    segment: Segment
    start: int = 0
    stop: int | None = None

    @cached_property
    def steps(self) -> Segment:
        """As a segment of their own."""
        is_whole = not self.start and self.stop is None
        return self.segment if is_whole else self.segment.cut(self.start, self.stop).deflated()


@dataclass(frozen=True)
class Feedback:
    """kind: the name of its file. spans: what it is about. answer: what was said, which the kind interprets.

    instructions: the id of those that it was given under. id: of its row in the database, or 0 if it has none.
    first_prediction: the ensemble's P(left) for its first comparison, from before any training on it.
    """

    kind: str
    spans: tuple[Span, ...]
    answer: Answer | str
    labeller: str
    instructions: int = 0
    id: int = 0
    first_prediction: float | None = None
