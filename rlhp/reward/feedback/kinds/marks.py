"""A moment that was marked good is better than the unmarked ones around it, and one that was marked bad is worse."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rlhp.core.feedback import Feedback, Span
from rlhp.core.marks import GOOD, reach
from rlhp.reward.feedback.comparisons import Comparison

_CONTRASTS, _WORTH = 3, 1.5  # they share the marked moment, and so count for fewer labels than they are


def _moment(feedback: Feedback, fps: float, longest: int) -> Span:
    """The middle of what was marked, no longer than what there is to compare it with."""
    (start, stop), (marked, *beside) = reach(feedback.spans[0], fps), feedback.spans
    room = min(one.segment.length for one in beside) if beside else max(start, marked.segment.steps - stop, 1)
    spare = max(0, stop - start - min(room, longest))
    start = min(start + spare // 2, marked.segment.steps - 1)
    return Span(marked.segment, start, min(stop, start + min(room, longest)))


def _alike_in_length(moment: Span, around: tuple[int, int], beside: Sequence[Span]) -> Iterator[Span]:
    """The nearest in its own clip first, which differ from it in little else. around: all that was marked."""
    assert moment.stop is not None
    length, own = moment.stop - moment.start, moment.segment
    starts = [*range(around[0] - length, -1, -length), *range(around[1], own.steps - length + 1, length)]
    yield from (Span(own, start, start + length) for start in sorted(starts, key=lambda at: abs(at - moment.start)))
    for other in (span.segment for span in beside):
        starts = [min(moment.start, other.length - length), *range(0, other.length - length + 1, length)]
        yield from (Span(other, start, start + length) for start in dict.fromkeys(starts) if start < other.steps)


def with_contrasts(marks: Sequence[Feedback], fps: float, longest: int) -> list[Feedback]:
    """From marks as they are stored, to each one's moment and then what that is compared with.

    longest: the most steps of a moment, since a long span costs much to train on, and says no more.
    """
    marked, found = defaultdict(list), []
    for mark in marks:
        marked[mark.spans[0].segment, mark.answer].append(reach(mark.spans[0], fps))
    for mark in marks:
        moment = _moment(mark, fps, longest)
        others = [*_alike_in_length(moment, reach(mark.spans[0], fps), mark.spans[1:])]
        unmarked = [
            span
            for span in others
            if all(span.start >= stop or (span.stop or 0) <= start for start, stop in marked[span.segment, mark.answer])
        ]
        # Its own clip may have nothing of the usual behaviour, which would then seem as good as the moment.
        beside = [span for span in unmarked if span.segment is not moment.segment]
        unmarked = [*dict.fromkeys([*unmarked[:1], *beside[:1], *unmarked])]
        found.append(replace(mark, spans=(moment, *(unmarked[:_CONTRASTS] or others[:1]))))
    return found


def likelihood(feedback: Feedback, known: Sequence[Comparison]) -> list[Comparison]:
    """Of a mark `with_contrasts`."""
    moment, *others = feedback.spans
    target = float(feedback.answer == GOOD)
    return [Comparison(feedback, moment, other, target, min(1, _WORTH / len(others))) for other in others]
