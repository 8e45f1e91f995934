import contextlib
import re
import shutil
import sqlite3
from pathlib import Path

import pytest

from rlhp.core.errors import UsageError
from rlhp.core.labels import BestWorst
from rlhp.storage import sqlite_file
from rlhp.storage.database import Database
from rlhp.storage.formats import Format
from rlhp.storage.run_folder import RunFolder
from tests.support.parts import add_query
from tests.support.stored import STORED


def test_a_file_gets_the_migrations_from_its_version_on():
    three = Format((lambda text, path: text + " 2", lambda text, path: text + " 3"))
    assert [three.upgraded("was", version, Path()) for version in (1, 2, 3)] == ["was 2 3", "was 3", "was"]
    with pytest.raises(UsageError, match="version 4, and this rlhp reads up to 3"):
        three.upgraded("was", 4, Path())


def test_a_database_is_migrated_once_and_all_or_nothing(tmp_path, monkeypatch):
    def add_column(sql, path):
        sql.execute("ALTER TABLE labels ADD COLUMN remark TEXT")
        return sql

    def fail(sql, path):
        raise sqlite3.DatabaseError("torn")

    path, released = tmp_path / "p.db", sqlite_file.FORMAT.migrations
    with Database(path, create=True) as old:
        old.add_label(add_query(old, 0).id, "left", "a", "synthetic", 0)
    before = path.read_bytes()
    monkeypatch.setattr(sqlite_file, "FORMAT", Format((*released, add_column, fail)))
    with pytest.raises(UsageError, match="torn"):
        Database(path)
    assert path.read_bytes() == before

    steps = iter([lambda sql, path: sql, fail])  # it works on the scratch copy, and fails on the file
    monkeypatch.setattr(sqlite_file, "FORMAT", Format((*released, add_column, lambda *given: next(steps)(*given))))
    with Database(path) as opened, pytest.raises(sqlite3.DatabaseError, match="torn"):
        opened.set_state("written", True)
    assert path.read_bytes() == before

    monkeypatch.setattr(sqlite_file, "FORMAT", Format((*released, add_column)))
    for _ in range(2):
        with Database(path) as new:
            assert new._rows("SELECT choice, remark FROM labels") == [("left", None)]
            new.set_state("written", True)


def definitions(path):
    with contextlib.closing(sqlite3.connect(path)) as sql:
        return sorted(re.findall(r"\w+|\S", text) for (text,) in sql.execute("SELECT sql FROM sqlite_master") if text)


def test_a_database_of_version_1_is_read_as_it_lies_and_migrated_by_the_first_write(tmp_path):
    path = Path(shutil.copy(STORED / "format_1" / "preferences.db", tmp_path))
    with contextlib.closing(sqlite3.connect(path)) as sql, sql:
        sql.execute("UPDATE labels SET withdrawn = 1 WHERE id = 12")
        rows = sql.execute(
            """SELECT left_segment, right_segment, choice, labeller, created, latest_prediction
               FROM labels JOIN queries ON queries.id = query WHERE NOT withdrawn ORDER BY labels.id"""
        ).fetchall()
    before = path.read_bytes()
    with Database(path) as old:
        labels = old.labels()
        assert [(*x.clips, x.answer, x.labeller, x.created, x.latest_prediction) for x in labels] == rows
        assert len(rows) == 11 and old.was_asked(rows[0][1], rows[0][0]) and path.read_bytes() == before
        assert old.add_label(add_query(old, 0, size=4).id, BestWorst(3, 0), "a", "synthetic", 0) == (13, True)
    with Database(path) as new, Database(tmp_path / "fresh.db", create=True):
        assert new.labels()[:-1] == labels and new.label(13).answer == BestWorst(3, 0)
        assert new._rows("PRAGMA foreign_key_check") == []
    assert definitions(path) == definitions(tmp_path / "fresh.db")


@pytest.mark.parametrize("is_corrected", [False, True])
def test_a_checkpoint_of_version_1_learns_from_its_run_which_labels_it_was_trained_on(tmp_path, is_corrected):
    folder = RunFolder(shutil.copytree(STORED / "format_1_pendulum", tmp_path / "run"))
    with folder.open_database() as database:
        labels = database.training_labels(None)[1]
        if is_corrected:
            database.correct(labels[0].id, "right" if labels[0].answer == "left" else "left")
    ids, clips, answers = folder.reward_checkpoints.newest().arrays["labels"].T.tolist()
    assert list(zip(ids, clips, strict=True)) == [(label.id, label.digests[0]) for label in labels]
    assert answers == [0 if is_corrected else label.digests[1] for label in labels]
