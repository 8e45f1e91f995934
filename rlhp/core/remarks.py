"""What people say in words, and their verdicts on the agent."""

from dataclasses import dataclass
from typing import Literal

from rlhp.core.labels import Source

LONGEST_NOTE = 2000
NoteKind = Literal["wish", "note", "objection"]


@dataclass(frozen=True)
class Note:
    """kind: what is wanted at all, a remark on a query, or what is wrong with the agent. clips: what it is about."""

    id: int
    text: str
    kind: NoteKind
    labeller: str
    source: Source
    clips: tuple[str, ...]
    created: float
    policy_step: int


@dataclass(frozen=True)
class Verdict:
    """Whether the agent does what was meant. stage: the one whose episodes were shown, if any."""

    id: int
    accepted: bool
    labeller: str
    source: Source
    stage: int | None
    created: float
    policy_step: int
