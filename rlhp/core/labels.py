"""Queries and their answers."""

import itertools
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

MAX_QUERY_SIZE = 6

Choice = Literal["left", "right", "equal", "neither", "skip"]
Source = Literal["human", "synthetic", "model", "imported"]
Action = Literal["corrected", "withdrawn", "restored"]

_CLEAR_PREFERENCE = 0.25  # how far from even the ensemble must be to dispute "equal"
TARGETS = {"left": 1.0, "right": 0.0, "equal": 0.5, "neither": 0.5}  # the chance that left is better, by each answer
NEITHERS_IN_A_ROW = 3  # show that nothing so far is what is wanted


@dataclass(frozen=True)
class BestWorst:
    """Positions among a query's clips, from 0."""

    best: int
    worst: int

    def __str__(self) -> str:
        """With the numbers that a person sees, which count from 1."""
        return f"clip {self.best + 1} is best, {self.worst + 1} is worst"


Answer = Choice | BestWorst
Clip = TypeVar("Clip")


def kind_of(answer: Answer) -> str:
    """The kind of feedback that an answer to a query is."""
    if isinstance(answer, BestWorst):
        return "best_and_worst"
    return "neither" if answer == "neither" else "pairs"


def end_in_neithers(answers: Sequence[Answer | str]) -> bool:
    """answers: in order."""
    return [answer for answer in answers if answer != "skip"][-NEITHERS_IN_A_ROW:] == ["neither"] * NEITHERS_IN_A_ROW


def implied_pairs(clips: Sequence[Clip], answer: Answer) -> list[tuple[Clip, Clip, Choice]]:
    """As (left, right, choice), where left is the clip that was shown earlier.

    Of K clips, the best beats the worst and each other one, which each beat the worst: 2K − 3 pairs.
    `equal`, `neither` and `skip` hold between neighbours: K − 1.
    """
    if not isinstance(answer, BestWorst):
        return [(left, right, answer) for left, right in itertools.pairwise(clips)]
    best, worst = answer.best, answer.worst
    middle = [i for i in range(len(clips)) if i not in (best, worst)]
    wins = [(best, worst), *((best, i) for i in middle), *((i, worst) for i in middle)]
    return [(clips[a], clips[b], "left") if a < b else (clips[b], clips[a], "right") for a, b in wins]


class AnswerError(ValueError):
    """The answer does not fit its query."""


def checked(answer: Answer, size: int) -> Answer:
    """The answer as it is stored for a query of `size` clips: for a pair, always a choice."""
    if not isinstance(answer, BestWorst):
        if size > 2 and answer in ("left", "right"):
            raise AnswerError(f"This query has {size} clips, so {answer!r} is no answer. Give best and worst.")
        return answer
    for name, position in (("best", answer.best), ("worst", answer.worst)):
        if not 0 <= position < size:
            raise AnswerError(f"{name} is {position}, and this query's clips are 0 to {size - 1}.")
    if answer.best == answer.worst:
        raise AnswerError("best and worst are the same clip. If all are alike, give the choice 'equal'.")
    return answer if size > 2 else "left" if answer.best == 0 else "right"


@dataclass(frozen=True)
class Query:
    """clips: segments' ids, in the order in which they are shown. `left` and `right` are the first two."""

    id: int
    clips: tuple[str, ...]
    repeat_of: int | None

    @property
    def left(self) -> str:
        return self.clips[0]

    @property
    def right(self) -> str:
        return self.clips[1]


@dataclass(frozen=True)
class Preference:
    """An answer about some clips. `left`, `right` and `choice` are its headline pair, the first of `pairs()`."""

    clips: tuple[str, ...]
    answer: Answer

    def pairs(self) -> list[tuple[str, str, Choice]]:
        return implied_pairs(self.clips, self.answer)

    @property
    def left(self) -> str:
        return self.pairs()[0][0]

    @property
    def right(self) -> str:
        return self.pairs()[0][1]

    @property
    def choice(self) -> Choice:
        return self.pairs()[0][2]

    @property
    def best(self) -> int | None:
        """A position in `clips`. None for a pair, a tie or a skip."""
        return self.answer.best if isinstance(self.answer, BestWorst) else None

    @property
    def worst(self) -> int | None:
        return self.answer.worst if isinstance(self.answer, BestWorst) else None

    def answer_for(self, clips: Sequence[str]) -> Answer:
        """The same answer, to these same clips in another order."""
        if tuple(clips) == self.clips:
            return self.answer
        if isinstance(self.answer, BestWorst):
            return BestWorst(clips.index(self.clips[self.answer.best]), clips.index(self.clips[self.answer.worst]))
        return opposite(self.answer)


class Instructions(NamedTuple):
    """What labels are asked for under. teacher: a script's name, or `person`, since a script has a mind of its own."""

    text: str
    teacher: str


@dataclass(frozen=True)
class Change:
    """labeller: who made it, if they gave a name. old_answer: the label's, until then."""

    action: Action
    labeller: str | None
    created: float
    old_answer: Answer


def is_disputed(choice: Choice, p_left: float | None) -> bool:
    if p_left is None or choice in ("neither", "skip"):
        return False
    return abs(p_left - TARGETS[choice]) > (_CLEAR_PREFERENCE if choice == "equal" else 0.5)


@dataclass(frozen=True)
class Label(Preference):
    """One piece of feedback as it is stored, with its history.

    query: the one that it answers, or 0 if it answers none. bounds: (start, stop) of its span in each of the clips.
    The predictions are the ensemble's P(left) for the headline pair: before it trained on it, and most lately.
    instructions: the id of those that its present answer was given under. Later ones have higher ids. Up to 0,
        their words are not known.
    """

    id: int
    query: int
    repeat_of: int | None
    labeller: str
    source: Source
    created: float
    seconds: float | None
    policy_step: int
    loaded: bool
    first_prediction: float | None
    latest_prediction: float | None
    instructions: int = 0
    withdrawn: bool = False
    changes: tuple[Change, ...] = ()
    kind: str = "pairs"
    bounds: tuple[tuple[int, int | None], ...] = ()

    @property
    def digests(self) -> tuple[int, int]:
        """Of its clips, and of its answer. Checkpoints hold them, so their spelling cannot change."""
        answer = f"best {self.best}, worst {self.worst}" if isinstance(self.answer, BestWorst) else self.answer
        return zlib.crc32(" ".join(self.clips).encode()), zlib.crc32(answer.encode())

    @property
    def _corrections(self) -> list[Change]:
        return [change for change in self.changes if change.action == "corrected"]

    @property
    def answers(self) -> list[Answer]:
        """Each that it has had, from the first to the present one."""
        return [*(change.old_answer for change in self._corrections), self.answer]

    @property
    def own_answer(self) -> Answer:
        """The latest that its own labeller gave."""
        names = [self.labeller, *(change.labeller for change in self._corrections)]
        return [answer for answer, name in zip(self.answers, names, strict=True) if name == self.labeller][-1]

    @property
    def corrected_by(self) -> str | None:
        """Whose the present answer is, if not its labeller's. Empty if they gave no name."""
        return None if self.answer == self.own_answer else self._corrections[-1].labeller or ""


@dataclass(frozen=True)
class Counts:
    """Of labels in force. `new` leaves out those loaded from another run, `trainable` the skips.

    Only `trainable` includes the `marks`.
    """

    revision: int
    labels: int
    new: int
    trainable: int
    marks: int = 0


_OPPOSITE: dict[Choice, Choice] = {"left": "right", "right": "left"}


def opposite(choice: Choice) -> Choice:
    return _OPPOSITE.get(choice, choice)


def are_nearly_all_ties(sided: int, labels: int) -> bool:
    """Whether so few of the labels took a side that an accuracy on those says nothing of the reward."""
    return sided < min(20, labels / 4)
