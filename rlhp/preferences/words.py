"""What a person has said in a run, as a prompt for a model, and the way back for the terms that it answers with."""

from collections.abc import Iterator, Sequence

from rlhp.config.preferences import VAGUE_INSTRUCTIONS
from rlhp.core.labels import NEITHERS_IN_A_ROW
from rlhp.core.segments import Segment
from rlhp.core.spec import EnvSpec
from rlhp.envs.signal_ranges import SignalRange
from rlhp.language import proposals
from rlhp.language.prompts import Remark, for_terms
from rlhp.language.scene import Scene
from rlhp.preferences.query_queue import QueryQueue
from rlhp.storage.database import Database
from rlhp.storage.terms import stored_terms
from rlhp.terms.given import GivenTerm, Weighed
from rlhp.terms.room import Room

_RANGES = "signal_ranges"  # a key of the database's state, so that the same words make the same prompt
_MOST_NOTES, _MOST_CLIPS, _SURVEYED = 5, 4, 64
_LATEST_LABELS = 20


def wish_in(database: Database, instructions: str) -> str:
    """What the person wants, if they have said."""
    return (database.wish() or instructions).strip().removeprefix(VAGUE_INSTRUCTIONS).strip()


class Words:
    def __init__(self, queue: QueryQueue, spec: EnvSpec, instructions: str, room: Room) -> None:
        self._queue, self._database, self._spec = queue, queue.database, spec
        self.instructions, self.room = instructions, room

    @property
    def wish(self) -> str:
        return wish_in(self._database, self.instructions)

    def survey(self, segments: Sequence[Segment]) -> None:
        """Of an untrained agent. Only the first count."""
        if self._database.state(_RANGES) is None:
            ranges = Scene.seen_in(self._spec, segments[:_SURVEYED]).ranges
            self._database.set_state(_RANGES, [*ranges.values()])

    def scene(self) -> Scene | None:
        """None until there are segments."""
        if rows := self._database.state(_RANGES):
            return Scene(self._spec, [SignalRange(*row) for row in rows])
        names = {name: None for label in self._database.labels(limit=_SURVEYED // 2) for name in label.clips}
        return Scene.seen_in(self._spec, [*map(self._database.segment, names)]) if names else None

    def prompt(self, scene: Scene, in_use: Sequence[Weighed], is_unexplained: bool = False) -> str:
        remarks, room = [], _MOST_CLIPS
        for remark in self._remarks(is_unexplained):
            remarks.append(remark if len(remark.clips) <= room else Remark(remark.text))
            room -= len(remarks[-1].clips)
        return for_terms(scene, self.wish, in_use, remarks[::-1])

    def _remarks(self, is_unexplained: bool) -> Iterator[Remark]:
        """The most pressing first."""
        segment, latest = self._database.segment, self._database.labels("newest", limit=_LATEST_LABELS)
        for note in [note for note in self._database.notes() if note.kind != "wish"][::-1][:_MOST_NOTES]:
            names = ("Left", "Right") if len(note.clips) == 2 else [f"Clip {i + 1}" for i in range(len(note.clips))]
            said = "The person watched the agent, and objects" if note.kind == "objection" else "The person remarks"
            yield Remark(f"{said}: {note.text}", [*zip(names, map(segment, note.clips), strict=True)])
        if self._queue.is_lost:
            clips = next(label.clips for label in latest if label.choice == "neither")
            text = f"The person has said {NEITHERS_IN_A_ROW} times in a row that no clip is what they want, as here."
            yield Remark(text, [("One", segment(clips[0])), ("Another", segment(clips[1]))])
        picks = [label for label in latest if label.choice in ("left", "right") and is_unexplained]
        for label in picks[: _MOST_CLIPS // 2]:
            better, worse = (label.left, label.right)[:: 1 if label.choice == "left" else -1]
            text = "The reward does not explain the person's choices, such as this one."
            yield Remark(text, [("Preferred", segment(better)), ("Rejected", segment(worse))])

    def staying(self, in_use: Sequence[Weighed]) -> list[GivenTerm]:
        return proposals.staying(stored_terms(self._database), in_use if self._queue.counts.trainable else ())

    def adopt(self, proposed: Sequence[GivenTerm], in_use: Sequence[Weighed]) -> None:
        self._queue.edit_terms(lambda _: proposals.adopted(self.staying(in_use), proposed, self.room))
