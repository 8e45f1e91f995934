"""Answers from elsewhere, into a run's labels: all of them, or none."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from rlhp.core.labels import Source
from rlhp.core.segments import Recording
from rlhp.exchange.arrays import Labelled
from rlhp.exchange.sheet import Row, refusal
from rlhp.storage.database import Database
from rlhp.storage.sqlite_file import ConflictError

# A script's or a model's labels stay marked as such.
_SOURCES: dict[str, Source] = {"synthetic": "synthetic", "model": "model"}
_ANSWER_IDS = (
    "imported_answers"  # a key of the state: for each answer_id, its label's id and whether its row had a name
)


def _namer(database: Database) -> Callable[[str], str]:
    """An accent can be stored in two ways. A name keeps the one in which it was first seen."""
    known = {unicodedata.normalize("NFC", label.labeller): label.labeller for label in database.labels("newest")}
    return lambda name: known.setdefault(unicodedata.normalize("NFC", name), name)


def store(answers: list[Row], path: Path, database: Database, labeller: str, step: int) -> int:
    """Returns how many were new. `labeller` is for rows that name none. They lie outside the run's budget.

    An answer that was withdrawn or corrected is not new, and stays so. Nor is one whose labeller has given their name
    since it was imported: its label takes that name.
    """
    added, named = 0, _namer(database)
    with database.transaction():
        imported = database.state(_ANSWER_IDS) or {}
        for row in answers:
            label_id, had_name = imported.get(row.answer_id, (None, True))
            if row.labeller and not had_name:
                database.rename_labeller([label_id], named(row.labeller))
                imported[row.answer_id] = label_id, True
        stored = database.labels(standing="all")
        known = {(label.query, label.labeller, answer) for label in stored for answer in label.answers}
        names = {label.id: label.labeller for label in stored}
        for row in answers:
            if (query := database.find_query(*row.clips)) is None:
                problem = "this run never paired these clips. Was the sheet another run's, or one column sorted alone?"
                raise refusal(path, row.number, problem)
            earlier = names.get(imported[row.answer_id][0]) if row.answer_id in imported else None
            name, source = named(row.labeller or earlier or labeller), _SOURCES.get(row.source, "imported")
            answer = row.answer_for(query.clips)
            if (query.id, name, answer) in known:
                continue
            try:
                label_id, is_new = database.add_label(query.id, answer, name, source, step, loaded=True)
            except ConflictError:
                raise refusal(
                    path,
                    row.number,
                    f"{name[:64]!r} has given this query another answer, above or earlier. If this is someone else's, "
                    "add a labeller column or --labeller NAME; to correct a stored label, use rlhp ui.",
                ) from None
            added += is_new
            if is_new and row.answer_id:
                imported.setdefault(row.answer_id, (label_id, bool(row.labeller)))
        if imported:
            database.set_state(_ANSWER_IDS, imported)
    return added


def store_with_segments(found: Labelled, database: Database, labeller: str, step: int) -> int:
    """As `store`. A query may come many times under one name, which may stand for many people."""
    stored = database.labels(standing="all")
    here = Counter((label.clips, label.labeller, answer) for label in stored for answer in set(label.answers))
    added, named = 0, _namer(database)
    with database.transaction():
        for segment in found.segments:
            database.add_segment(Recording(segment, np.zeros(0, np.float32), None))
        for row in found.answers:
            name, source = named(row.labeller or labeller), _SOURCES.get(row.source, "imported")
            here[key := (row.clips, name, row.answer)] -= 1
            if here[key] < 0:
                query = database.add_query(*row.clips)
                label_id, _ = database.add_label(query.id, row.answer, name, source, step, loaded=True)
                if row.earlier:
                    database.date_back(label_id, row.earlier)
                added += 1
    return added


def store_marks(found: Labelled, database: Database, labeller: str, step: int, fps: float) -> int:
    """After `store_with_segments`. Returns how many were new."""
    named = _namer(database)
    with database.transaction():
        return sum(
            database.add_mark(spans, fps, good, named(name or labeller), _SOURCES.get(source, "imported"), step, True)[
                1
            ]
            for spans, good, name, source in found.marks
        )
