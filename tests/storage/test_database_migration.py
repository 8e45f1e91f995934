"""From version 4, in which every label answered a query, to feedback of any kind."""

import contextlib
import shutil
import sqlite3

import pytest

from rlhp.storage import checkpoints
from rlhp.storage.database import Database
from tests.support.stored import STORED


def tables(path):
    with contextlib.closing(sqlite3.connect(path)) as sql:
        names = [name for (name,) in sql.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {name: sorted(sql.execute(f"SELECT * FROM {name}"), key=repr) for name in names}


def test_no_row_or_column_is_lost(tmp_path):
    path = shutil.copy(STORED / "format_6_new_instructions" / "preferences.db", tmp_path / "p.db")
    with contextlib.closing(sqlite3.connect(path)) as sql, sql:
        sql.execute("UPDATE labels SET withdrawn = 1 WHERE id = 1")
        sql.execute("UPDATE labels SET choice = 'equal' WHERE id = 2")
        sql.execute("INSERT INTO changes VALUES (NULL, 1, 'withdrawn', 'a', 5.0, 'left', NULL, NULL)")
        sql.execute("INSERT INTO changes VALUES (NULL, 2, 'corrected', 'b', 6.0, 'right', NULL, NULL)")
    before = tables(path)
    with Database(path) as database:
        with database.transaction():
            assert database._rows("PRAGMA foreign_key_check") == []
        labels = database.labels(standing="all")
        assert [label.clips for label in labels] == [database.query(label.query).clips for label in labels]
        assert labels[0].withdrawn and labels[1].answers[-2:] == ["right", "equal"]
    after = tables(path)
    assert len(after.pop("spans")) == 2 * len(labels) and len(before["instructions"]) == 2
    assert after.pop("labels") == [(*row, "pairs") for row in before.pop("labels")]
    assert after.pop("segments") == [(*row, "") for row in before.pop("segments")] and not after.pop("stretches")
    assert [after.pop(name) for name in ("notes", "verdicts", "requests")] == [[], [], []]
    assert after == before


@pytest.mark.parametrize(
    ("run", "kind"), [("format_3_four_clips", "best_and_worst"), ("format_6_new_instructions", "pairs")]
)
def test_stored_labels_get_their_kind_and_keep_the_digests_that_checkpoints_hold(run, kind):
    held = checkpoints.read(STORED / run / "reward_predictor_checkpoints" / "last").arrays["labels"]
    with Database(STORED / run / "preferences.db") as database:
        _, labels = database.training_labels(None)
    assert [[label.id, *label.digests] for label in labels] == held.tolist()
    assert kind in {label.kind for label in labels}
    assert {bounds for label in labels for bounds in label.bounds} == {(0, None)}
