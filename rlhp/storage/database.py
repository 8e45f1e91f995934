"""`preferences.db`: every label, and every change to one. A change is on disk when its call returns.

A label is one piece of `Feedback`, of any kind. Most answer a query, and only those are listed and counted.
"""

import json
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from rlhp.core import marks
from rlhp.core.feedback import Feedback, Span
from rlhp.core.labels import (
    Action,
    Answer,
    BestWorst,
    Change,
    Counts,
    Instructions,
    Label,
    Preference,
    Source,
    checked,
    kind_of,
)
from rlhp.storage.query_tables import EXPORTED, QueryTables
from rlhp.storage.sqlite_file import ConflictError, NotFoundError
from rlhp.storage.word_tables import WordTables

Standing = Literal["in_force", "withdrawn", "all"]
FPS = "fps"  # a key of the state, once there is a mark: the steps in a second of a clip

_CHANGES = """(SELECT json_group_array(json_array(id, action, labeller, created, old_choice, old_best, old_worst))
    FROM changes WHERE label = labels.id)"""
_SPANS = "(SELECT json_group_array(json_array(position, segment, start, stop)) FROM spans WHERE label = labels.id)"
_SELECT_LABELS = f"""
    SELECT kind, {_SPANS}, choice, best, worst, {_CHANGES}, withdrawn, labels.id, coalesce(query, 0), repeat_of,
           labeller, source, created, seconds, policy_step, loaded, first_prediction, latest_prediction, instructions
    FROM labels LEFT JOIN queries ON queries.id = query"""
_PRESENT = "(SELECT coalesce(max(id), 0) FROM instructions)"
_COPIED = "labeller", "source", "created", "seconds", "policy_step"
_STANDINGS = {"in_force": "NOT withdrawn", "withdrawn": "withdrawn", "all": "1"}
_DISPUTE = """abs(latest_prediction - CASE choice
    WHEN 'left' THEN 1 WHEN 'right' THEN 0 WHEN 'equal' THEN 0.5 WHEN 'best_worst' THEN best < worst END)"""
_ORDERS = {"oldest": "labels.id", "newest": "labels.id DESC", "disputed": f"{_DISPUTE} DESC, labels.id DESC"}


def _columns(answer: Answer | str) -> tuple[str, int | None, int | None]:
    """choice, best and worst."""
    return ("best_worst", answer.best, answer.worst) if isinstance(answer, BestWorst) else (answer, None, None)


def _answer(choice: Any, best: int, worst: int) -> Answer:
    answer: Answer = BestWorst(best, worst) if choice == "best_worst" else choice
    return answer


def _label(
    kind: str, spans: str, choice: Any, best: int, worst: int, changes: str, withdrawn: int, *rest: Any
) -> Label:
    made = (Change(action, by, at, _answer(*old)) for _, action, by, at, *old in sorted(json.loads(changes)))
    _, clips, starts, stops = zip(*sorted(json.loads(spans)), strict=True)
    own: dict[str, Any] = {"withdrawn": bool(withdrawn), "changes": tuple(made), "kind": kind}
    own["bounds"] = tuple(zip(starts, stops, strict=True))
    return Label(clips, _answer(choice, best, worst), *rest, **own)


class Database(QueryTables, WordTables):
    def _raise_revision(self) -> None:
        self.set_state("revision", self.state("revision") + 1)

    def counts(self) -> Counts:
        row = self._rows(
            """SELECT (SELECT value FROM state WHERE key = 'revision'), count(query), total(query AND NOT loaded),
                      total(choice != 'skip'), total(query IS NULL)
               FROM labels WHERE NOT withdrawn AND (query IS NOT NULL OR kind = ?)""",
            marks.KIND,
        )[0]
        return Counts(*map(int, row))

    def labels_since_first_of(self, labeller: str) -> tuple[int, int]:
        """How many are that one's, and how many are others'."""
        own, others = self._rows(
            """SELECT total(labeller = ?1), total(labeller != ?1) FROM labels WHERE NOT withdrawn AND query IS NOT NULL
               AND id >= (SELECT min(id) FROM labels WHERE labeller = ?1 AND NOT loaded)""",
            labeller,
        )[0]
        return int(own), int(others)

    def instructions(self) -> dict[int, Instructions]:
        """By id. The present ones are last."""
        return {row[0]: Instructions(*row[1:]) for row in self._rows("SELECT * FROM instructions ORDER BY id")}

    def instruct(self, instructions: Instructions) -> int:
        """Makes these the present ones, and returns their id. Labels that they had before are theirs again."""
        with self.transaction():
            known = {known: number for number, known in self.instructions().items()}
            if (before := known.get(instructions)) and before == max(known.values()):
                return before
            # Answers to queries that were sent elsewhere may come back later, and were given under what those showed.
            exported = [(query,) for query in self.state(EXPORTED) or ()]
            self._sql.executemany(f"INSERT OR IGNORE INTO exported_under VALUES (?, {_PRESENT})", exported)
            number = self._insert("INSERT INTO instructions VALUES (NULL, ?, ?)", *instructions)
            for table in ("labels", "exported_under"):
                self._rows(f"UPDATE {table} SET instructions = ? WHERE instructions = ?", number, before)
            self._rows("DELETE FROM instructions WHERE id = ?", before)
            return number

    def date_back(self, label_id: int, changes: int) -> None:
        """For an imported label that its own run's instructions had overruled, so many changes ago."""
        with self.transaction():
            self._rows("UPDATE labels SET instructions = ? WHERE id = ?", -changes, label_id)

    def awaits_first_label(self, instructions: Instructions) -> bool:
        """Whether the newest label was given under other ones."""
        known = self.instructions()
        return any(known.get(label.instructions) != instructions for label in self.labels("newest", limit=1))

    def add_label(
        self,
        query_id: int,
        answer: Answer,
        labeller: str,
        source: Source,
        step: int,
        seconds: float | None = None,
        loaded: bool = False,
    ) -> tuple[int, bool]:
        """The label's id, and whether it is new. The same answer again is not stored again."""
        with self.transaction():
            answer = checked(answer, len(clips := self.query(query_id).clips))
            for given in self._labels("AND query = ? AND labeller = ?", query_id, labeller):
                if given.answer != answer:
                    raise ConflictError(f"Query {query_id} already has the answer '{given.answer}' from this labeller.")
                return given.id, False
            spans = [(clip, 0, None) for clip in clips]
            row = {"query": query_id, "labeller": labeller, "source": source, "policy_step": step, "seconds": seconds}
            return self._add(kind_of(answer), spans, answer, **row, loaded=loaded), True

    def add_feedback(self, feedback: Feedback, source: Source, step: int, loaded: bool = False) -> int:
        """For feedback that answers no query, about segments that are stored. Returns its label's id."""
        spans = [(span.segment.id, span.start, span.stop) for span in feedback.spans]
        with self.transaction():
            row = {"labeller": feedback.labeller, "source": source, "policy_step": step, "loaded": loaded}
            return self._add(feedback.kind, spans, feedback.answer, **row)

    def add_mark(
        self,
        spans: Sequence[Span],
        fps: float,
        good: bool,
        labeller: str,
        source: Source,
        step: int,
        loaded: bool = False,
    ) -> tuple[int, bool]:
        """Its id, and whether it is new. spans: what was marked, and then the clips that were shown beside it."""
        answer, marked = marks.GOOD if good else marks.BAD, spans[0]
        same = "AND kind = ? AND labeller = ? AND choice = ? AND labels.id IN"
        same += " (SELECT label FROM spans WHERE position = 0 AND segment = ? AND start = ? AND stop = ?)"
        with self.transaction():
            values = marks.KIND, labeller, answer, marked.segment.id, marked.start, marked.stop
            for given in self._labels(same, *values, standing="all" if loaded else "in_force"):
                return given.id, False
            self.set_state(FPS, fps)
            return self.add_feedback(Feedback(marks.KIND, tuple(spans), answer, labeller), source, step, loaded), True

    def marked_spans(self) -> list[Label]:
        """The marks in force, with their bounds in steps, and the clips beside them."""
        return self._labels("AND kind = ? ORDER BY labels.id", marks.KIND)

    def marks(self, standing: Standing = "in_force", mark_id: int | None = None) -> list[marks.Mark]:
        """The oldest first."""
        fps, clauses = self.state(FPS), "AND kind = ? AND labels.id = coalesce(?, labels.id) ORDER BY labels.id"
        return [
            marks.Mark(
                one.id,
                one.clips[0],
                round(one.bounds[0][0] / fps, 6),
                round((one.bounds[0][1] or 0) / fps, 6),
                str(one.answer) == marks.GOOD,
                one.labeller,
                one.source,
                one.created,
                one.policy_step,
                bool(one.loaded),
                one.withdrawn,
                one.changes,
            )
            for one in self._labels(clauses, marks.KIND, mark_id, standing=standing)
        ]

    def _add(self, kind: str, spans: Iterable[tuple[str, int, int | None]], answer: Answer | str, **row: Any) -> int:
        """spans: (segment, start, stop). row: other columns. By default it is new, under its query's instructions."""
        shown = f"SELECT coalesce((SELECT instructions FROM exported_under WHERE query = ?), {_PRESENT})"
        row = {"kind": kind, "created": time.time(), "instructions": self._rows(shown, row.get("query"))[0][0]} | row
        row |= zip(("choice", "best", "worst"), _columns(answer), strict=True)
        label_id = self._insert(
            f"INSERT INTO labels ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", *row.values()
        )
        for position, span in enumerate(spans):
            self._insert("INSERT INTO spans VALUES (?, ?, ?, ?, ?)", label_id, position, *span)
        self._raise_revision()
        return label_id

    def _note(self, label_id: int, change: Change) -> None:
        row = label_id, change.action, change.labeller, change.created, *_columns(change.old_answer)
        self._insert("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", *row)

    def _change(self, label: Label, action: Action, by: str | None, columns: str, *values: Any) -> None:
        self._rows(f"UPDATE labels SET {columns} WHERE id = ?", *values, label.id)
        self._note(label.id, Change(action, by, time.time(), label.answer))
        self._raise_revision()

    def correct(self, label_id: int, answer: Answer, by: str | None = None) -> Label:
        """It then stands under the present instructions. The predictions go if the headline pair becomes another."""
        with self.transaction():
            old = self.label(label_id)
            new = Preference(old.clips, checked(answer, len(old.clips)) if old.query else answer)
            if new.answer != old.answer:
                is_same_pair = [pair[:2] for pair in new.pairs()[:1]] == [pair[:2] for pair in old.pairs()[:1]]
                forgotten = "" if is_same_pair else ", first_prediction = NULL, latest_prediction = NULL"
                columns = f"kind = ?, choice = ?, best = ?, worst = ?, instructions = {_PRESENT}{forgotten}"
                kind = kind_of(new.answer) if old.query else old.kind
                self._change(old, "corrected", by, columns, kind, *_columns(new.answer))
            return self.label(label_id)

    def rename_labeller(self, label_ids: Iterable[int], name: str) -> None:
        """A label keeps its old name if its query has an answer under the new one already."""
        with self.transaction():
            self._sql.executemany(
                "UPDATE OR IGNORE labels SET labeller = ? WHERE id = ?", [(name, i) for i in label_ids]
            )
            self._raise_revision()

    def withdraw(self, label_id: int, by: str | None = None) -> Label:
        """The row stays, out of force, so that its id is never used again."""
        with self.transaction():
            self._change(self.label(label_id), "withdrawn", by, "withdrawn = 1")
            return self.label(label_id, "all")

    def set_withdrawn(self, label_ids: Iterable[int], withdrawn: bool, by: str | None = None) -> list[Label]:
        """Returns those that changed. One whose labeller has answered its query again cannot be restored."""
        changed = []
        with self.transaction():
            for label_id in label_ids:
                if (label := self.label(label_id, "all")).withdrawn == withdrawn:
                    continue
                if not withdrawn and self._labels("AND query = ? AND labeller = ?", label.query, label.labeller):
                    continue
                self._change(label, "withdrawn" if withdrawn else "restored", by, "withdrawn = ?", withdrawn)
                changed.append(self.label(label_id, "all"))
        return changed

    def _labels(self, clauses: str, *values: Any, standing: Standing = "in_force") -> list[Label]:
        return [_label(*row) for row in self._rows(f"{_SELECT_LABELS} WHERE {_STANDINGS[standing]} {clauses}", *values)]

    def label(self, label_id: int, standing: Standing = "in_force") -> Label:
        if not (found := self._labels("AND labels.id = ?", label_id, standing=standing)):
            raise NotFoundError(f"There is no label {label_id}{', or it was withdrawn' * (standing == 'in_force')}.")
        return found[0]

    def labels(
        self, order: str = "oldest", offset: int = 0, limit: int = -1, standing: Standing = "in_force"
    ) -> list[Label]:
        return self._labels(
            f"AND query IS NOT NULL ORDER BY {_ORDERS[order]} LIMIT ? OFFSET ?", limit, offset, standing=standing
        )

    def training_labels(self, limit: int | None) -> tuple[int, Sequence[Label]]:
        """The revision, and the latest labels of every kind that are not skips, oldest first."""
        revision = int(self.state("revision"))  # read first: the labels may then be newer, never older
        return revision, self._labels("AND choice != 'skip' ORDER BY labels.id DESC LIMIT ?", limit or -1)[::-1]

    def add_predictions(self, first: Mapping[int, float], latest: Mapping[int, float]) -> None:
        with self.transaction():
            self._sql.executemany(
                "UPDATE labels SET first_prediction = ? WHERE id = ? AND first_prediction IS NULL",
                [(p, label_id) for label_id, p in first.items()],
            )
            self._sql.executemany(
                "UPDATE labels SET latest_prediction = ? WHERE id = ?",
                [(p, label_id) for label_id, p in {**first, **latest}.items()],
            )

    def copy_labels_from(self, other: "Database") -> None:
        """Copies the labels in force, marked as loaded, with their instructions, changes, queries, segments and clips.

        One that is here already, as when two runs loaded it from a third, is left out.
        """
        here = {(label.clips, label.bounds, label.labeller, label.answer) for label in self._labels("")}
        copies: dict[int | None, int] = {}
        with self.transaction():
            if fps := other.state(FPS):
                self.set_state(FPS, fps)
            under = {number: self.instruct(instructions) for number, instructions in other.instructions().items()}
            for label in other._labels("ORDER BY labels.id"):
                if (label.clips, label.bounds, label.labeller, label.answer) in here:
                    continue
                for segment_id in label.clips:
                    self._copy_segment(other, segment_id)
                if label.query and label.query not in copies:
                    copies[label.query] = self.add_query(*label.clips, repeat_of=copies.get(label.repeat_of)).id
                spans = [(clip, *bounds) for clip, bounds in zip(label.clips, label.bounds, strict=True)]
                row = {name: getattr(label, name) for name in _COPIED}
                row |= {
                    "query": copies.get(label.query),
                    "instructions": under.get(label.instructions, label.instructions),
                }
                label_id = self._add(label.kind, spans, label.answer, **row, loaded=True)
                for change in label.changes:
                    self._note(label_id, change)
