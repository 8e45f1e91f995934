"""A mark says that a moment of a clip was good, or that it was bad."""

import math
from dataclasses import dataclass

from rlhp.core.feedback import Span
from rlhp.core.labels import AnswerError, Change, Source
from rlhp.core.segments import Segment

KIND, GOOD, BAD = "marks", "good", "bad"
_REACTION_SECONDS = 0.6  # a key is pressed up to so long after what it is about
_PAST_THE_END = 0.25  # seconds. A player's clock may run a little over


@dataclass(frozen=True)
class Mark:
    """As it is stored. id: one of the labels' numbers. clip: a segment's id. start, end: in seconds."""

    id: int
    clip: str
    start: float
    end: float
    good: bool
    labeller: str
    source: Source
    created: float
    policy_step: int
    loaded: bool
    withdrawn: bool
    changes: tuple[Change, ...]

    @property
    def answer(self) -> str:
        return GOOD if self.good else BAD


def marked_span(segment: Segment, start: float, end: float, fps: float) -> Span:
    """The steps that a clip shows between those seconds, one at least. It begins at a real step."""
    if not 0 <= start <= end:
        raise AnswerError(f"A mark begins at 0 s or later, and ends after that. This is from {start:g} to {end:g}.")
    if end > (seconds := segment.length / fps) + _PAST_THE_END:
        raise AnswerError(f"This clip lasts {seconds:.3g} s, and the mark ends at {end:g} s.")
    first = min(math.floor(round(start * fps, 3)), segment.steps - 1)
    return Span(segment, first, min(max(math.ceil(round(end * fps, 3)), first + 1), segment.length))


def reach(marked: Span, fps: float) -> tuple[int, int]:
    """The first step that a mark may be about, and the one after its last."""
    return max(0, marked.start - math.ceil(_REACTION_SECONDS * fps)), marked.stop or marked.segment.length
