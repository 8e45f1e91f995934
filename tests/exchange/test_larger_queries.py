"""Queries of more than two clips, in sheets and exports."""

import csv
import io

import numpy as np
import pytest

from rlhp.core.errors import UsageError
from rlhp.core.labels import BestWorst
from rlhp.exchange import arrays, exporting, importing, sheet
from rlhp.storage.database import Database
from tests.support.parts import record, spec_of
from tests.support.toys import LINE

SPEC = spec_of(LINE)
ANSWERS = [(4, BestWorst(3, 1)), (2, "left"), (3, "equal"), (4, "skip")]
HEAD = "query,clip_1,clip_2,clip_3,clip_4,best,worst,choice\n"


@pytest.fixture
def database():
    """A query for each of `ANSWERS`, with the answer under the name a."""
    with Database(None, create=True) as database:
        names = [database.add_segment(recording) for recording in record(SPEC, 8, 15)]
        for i, (size, answer) in enumerate(ANSWERS):
            database.add_label(database.add_query(*names[i : i + size]).id, answer, "a", "synthetic", 0)
        yield database


def told(database):
    return [(label.clips, label.answer) for label in database.labels()]


@pytest.fixture
def imported(database, tmp_path):
    def imported(text):
        (path := tmp_path / "queries.csv").write_text(text, encoding="utf-8")
        return importing.store(sheet.read(path).answers, path, database, "b", 0)

    return imported


@pytest.mark.parametrize(
    ("cells", "answer"),
    [
        ("3,1,", BestWorst(2, 0)),
        (" Clip 3 ,#1,", BestWorst(2, 0)),
        ("3.0,clip_1,", BestWorst(2, 0)),
        ("0001_clip_3_{2}.mp4,１,", BestWorst(2, 0)),
        (",,Tie", "equal"),
        (",,can't tell", "skip"),
    ],
)
def test_a_sheet_names_the_best_and_the_worst_by_number_or_by_name(database, imported, cells, answer):
    clips = database.query(1).clips
    text = f"{HEAD}1,{','.join(clips)},{cells.format(*clips)}\n"
    assert [imported(text), imported(text)] == [1, 0]
    assert told(database)[-1] == (clips, answer)


def test_clips_in_another_order_keep_their_answer(database, imported):
    a, b, c, d = database.query(1).clips
    imported(f"Answer.worst;Answer.best;Input.clip_1;Input.clip_2;Input.clip_3;Input.clip_4\n4;1;{c};{a};{d};{b}\n")
    assert told(database)[-1] == ((a, b, c, d), BestWorst(2, 1))


def test_a_sheet_of_pairs_may_have_a_column_of_its_own_called_best(database, imported):
    imported(f"left_clip,right_clip,choice,best,worst\n{','.join(database.query(2).clips)},right,so far,\n")
    assert told(database)[-1][1] == "right"


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("{0},{1},{2},{3},2,2,", "both clip 2"),
        ("{0},{1},{2},{3},0,2,", "best is '0'.* from 1 to 4"),
        ("{0},{1},{2},{3},1,5,", "worst is '5'"),
        ("{0},{1},{2},{3},1,,", "worst is empty"),
        ("{0},{1},{2},{3},1 2,3,", "best is '1 2'"),
        ("{0},{1},{2},{3},,,left", "left is no answer to 4 clips"),
        ("{0},{1},{2},{3},,,2", "'2' is unclear. Fill in best and worst"),
        ("{0},{1},{2},{3},1,2,equal", "equal contradicts best and worst"),
        ("{0},{1},,{3},1,2,", "clip_3 is ''"),
        ("{0},{1},{2},,1,2,", "never paired"),
    ],
)
def test_an_unclear_row_is_refused(database, imported, row, problem):
    with pytest.raises(UsageError, match=f"row 2: .*{problem}"):
        imported(f"{HEAD}1,{row.format(*database.query(1).clips)}\n")
    assert database.counts().labels == len(ANSWERS)


@pytest.mark.parametrize("write", [exporting.as_csv, exporting.as_json_lines])
def test_an_exported_table_comes_back_the_same(database, imported, write):
    before, text = told(database), write(database).decode()
    assert imported(text) == 0
    database._rows("DELETE FROM labels")
    assert imported(text) == len(ANSWERS) and told(database) == before


def test_the_pair_columns_hold_the_headline_and_a_run_of_pairs_has_no_others(database):
    clips = [f"{name}.mp4" for name in database.query(1).clips]
    row = next(csv.DictReader(io.StringIO(exporting.as_csv(database).decode())))
    assert (row["left_clip"], row["right_clip"], row["choice"]) == (clips[1], clips[3], "right")
    assert (row[f"clip_{row['best']}"], row[f"clip_{row['worst']}"]) == (clips[3], clips[1])
    for label_id in (1, 3, 4):
        database.withdraw(label_id)
    assert exporting.as_csv(database).splitlines()[0].endswith(b",policy_step")


@pytest.fixture
def sent(database, tmp_path):
    """The labels that the exported arrays give in another run, after some changes. None leaves an array out."""

    def sent(**changes):
        exported = dict(np.load(io.BytesIO(exporting.as_arrays(database, SPEC)))) | changes
        np.savez(path := tmp_path / "a.npz", **{name: array for name, array in exported.items() if array is not None})
        with Database(None, create=True) as other:
            added = [importing.store_with_segments(arrays.read(path, SPEC), other, "b", 0) for _ in range(2)]
            assert added == [len(ANSWERS), 0]
            return told(other)

    return sent


def test_arrays_come_back_whole_or_as_their_headline_pairs(database, sent):
    assert (
        sent()
        == sent(left=None, right=None, choice=["", "", "equal", "skip"], best=[3, 0, -1, -1], worst=[1, 1, -1, -1])
        == told(database)
    )
    headlines = [((label.left, label.right), label.choice) for label in database.labels()]
    assert sent(clips=None, best=None, worst=None) == headlines


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"best": [1, -1, -1, -1]}, "label 0 .*the same clip"),
        ({"best": [4, -1, -1, -1]}, "label 0 .*best is 4"),
        ({"worst": [-1] * 4}, "label 0 .*worst is -1"),
        ({"worst": None}, "worst is missing"),
        ({"choice": ["right", "left", "left", "skip"]}, "label 2 .*'left' is no answer"),
        ({"choice": ["left", "left", "equal", "skip"]}, r"choice\[0\] contradicts"),
        ({"left": [0] * 4}, r"left\[0\] contradicts"),
        ({"clips": [[0, 1, -1, 2]] * 4}, r"clips\[0\] needs two segments"),
        ({"clips": [[0, 1, 2, 99]] * 4}, r"clips\[0\] has a value"),
        ({"clips": [[0] * 7] * 4}, r"clips has the shape \[4, 7\]"),
    ],
)
def test_arrays_that_do_not_fit_are_refused_by_name(sent, changes, problem):
    with pytest.raises(UsageError, match=problem):
        sent(**changes)
