import sqlite3
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from rlhp.core.errors import StorageError, UsageError
from rlhp.core.labels import BestWorst
from rlhp.storage.database import Database
from rlhp.storage.sqlite_file import ConflictError, NotFoundError
from tests.support.parts import add_query, made_up

choices = st.sampled_from(["left", "right", "equal", "skip"])
label_ids = st.integers(1, 6)


class LabelStore(RuleBasedStateMachine):
    """Any sequence of add, correct, withdraw and reopen, against a dictionary."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.database = Database(Path(self.folder.name, "p.db"), create=True)
        with self.database.transaction():
            for number in range(3):
                add_query(self.database, number)
        self.in_force, self.highest_id, self.revision = {}, 0, 0

    def teardown(self):
        self.database.close()
        self.folder.cleanup()

    @rule(query=st.integers(1, 3), choice=choices, name=st.sampled_from(["a", "b'; --"]))
    def add(self, query, choice, name):
        earlier = [i for i, label in self.in_force.items() if (label[0], label[1]) == (query, name)]
        if earlier and self.in_force[earlier[0]][2] != choice:
            with pytest.raises(ConflictError):
                self.database.add_label(query, choice, name, "synthetic", 0)
            return
        label_id, is_new = self.database.add_label(query, choice, name, "synthetic", 0)
        assert is_new == (not earlier)
        assert label_id > self.highest_id if is_new else label_id == earlier[0]
        self.in_force[label_id] = (query, name, choice)
        self.highest_id, self.revision = max(label_id, self.highest_id), self.revision + is_new

    @rule(label_id=label_ids, choice=choices)
    def correct(self, label_id, choice):
        if label_id not in self.in_force:
            with pytest.raises(NotFoundError):
                self.database.correct(label_id, choice)
            return
        self.database.correct(label_id, choice)
        self.revision += self.in_force[label_id][2] != choice
        self.in_force[label_id] = (*self.in_force[label_id][:2], choice)

    @rule(label_id=label_ids)
    def withdraw(self, label_id):
        if self.in_force.pop(label_id, None):
            self.database.withdraw(label_id)
            self.revision += 1
        else:
            with pytest.raises(NotFoundError):
                self.database.withdraw(label_id)

    @rule()
    def reopen(self):
        self.database.close()
        self.database = Database(self.database.path)

    @invariant()
    def agrees(self):
        database, in_force = self.database, self.in_force
        assert {label.id: (label.query, label.labeller, label.choice) for label in database.labels()} == in_force
        assert {query.id for query in database.open_queries()} == {1, 2, 3} - {label[0] for label in in_force.values()}
        trainable = sorted(i for i, label in in_force.items() if label[2] != "skip")
        revision, latest = database.training_labels(2)
        assert (revision, [label.id for label in latest]) == (self.revision, trainable[-2:])
        assert (database.counts().labels, database.counts().trainable) == (len(in_force), len(trainable))


TestLabelStore = LabelStore.TestCase
TestLabelStore.settings = settings(max_examples=40, stateful_step_count=25)


@pytest.fixture
def database(tmp_path):
    with Database(tmp_path / "é #?%.db", create=True) as database:
        yield database


def test_copied_labels_keep_their_sides_and_clips_and_leave_the_source_untouched(database, tmp_path):
    for number, choice in enumerate(["left", "right", "equal"]):
        database.add_label(add_query(database, number).id, choice, "a", "model", 5, 1.5)
    database.withdraw(1)
    before = database.path.read_bytes()
    with Database(tmp_path / "copy.db", create=True) as copy:
        copy.copy_labels_from(database)
        first = copy.labels()[0]
        assert (first.choice, first.source, first.seconds, copy.clip(first.left)) == ("right", "model", 1.5, b"clip")
        np.testing.assert_array_equal(copy.segment(first.right).observations, made_up(3).segment.observations)
        assert (copy.counts().labels, copy.counts().new) == (2, 0)
    assert database.path.read_bytes() == before


def test_a_refused_write_changes_nothing_and_can_be_repeated(database):
    query = add_query(database, 0)
    database._sql.execute("PRAGMA query_only = ON")
    with pytest.raises(StorageError, match="readonly"):
        database.add_label(query.id, "left", "a", "synthetic", 0)
    database._sql.execute("PRAGMA query_only = OFF")
    assert database.add_label(query.id, "right", "a", "synthetic", 0) == (1, True)
    assert database.counts().revision == 1


def test_a_newer_or_a_damaged_database_is_refused_by_name(database):
    with sqlite3.connect(database.path) as raw:
        assert raw.execute("PRAGMA journal_mode").fetchone() == ("delete",)
        raw.execute("PRAGMA user_version = 99")
    with pytest.raises(UsageError, match="format version 99"):
        Database(database.path)
    database.path.write_bytes(b"not a database" * 100)
    with pytest.raises(UsageError, match="Cannot open the labels"):
        Database(database.path)


def test_a_larger_query_is_one_label_whose_predictions_follow_its_headline_pair(database):
    query = add_query(database, 0, size=4)
    assert database.query(query.id) == query and database.open_queries() == [query]
    assert database.was_asked(query.clips[3], query.clips[1]) and not database.was_asked(query.left, query.left)
    assert [database.add_label(query.id, BestWorst(3, 1), "a", "model", 0)[1] for _ in range(2)] == [True, False]
    with pytest.raises(ConflictError, match="clip 4 is best, 2 is worst"):
        database.add_label(query.id, BestWorst(3, 2), "a", "model", 0)
    database.add_label(query.id, BestWorst(1, 3), "b", "model", 0)
    database.add_predictions({1: 0.9, 2: 0.9}, {})
    assert [label.id for label in database.labels("disputed")] == [1, 2]

    assert database.correct(1, BestWorst(1, 3)).first_prediction == 0.9
    label = database.correct(1, BestWorst(0, 3))
    assert (label.answer, label.first_prediction, label.latest_prediction) == (BestWorst(0, 3), None, None)
    with Database(None, create=True) as copy:
        for _ in range(2):
            copy.copy_labels_from(database)
        assert [(x.clips, x.answer) for x in copy.labels()] == [(x.clips, x.answer) for x in database.labels()]
        assert copy.counts().labels == 2 and all(map(copy.clip, query.clips))


def test_every_change_is_kept_with_its_author_and_goes_along_to_another_run():
    with Database(None, create=True) as database, Database(None, create=True) as other:
        database.add_label(add_query(database, 0).id, "left", "a", "human", 0)
        assert database.correct(1, "equal", "a").corrected_by is None
        label = database.correct(1, "right", "b")
        assert (label.answers, label.own_answer, label.corrected_by) == (["left", "equal", "right"], "equal", "b")
        assert [len(database.set_withdrawn([1], state, "c")) for state in (True, True, False)] == [1, 0, 1]
        assert database.correct(1, "equal").corrected_by is None
        actions = ["corrected", "corrected", "withdrawn", "restored", "corrected"]
        changes = database.label(1).changes
        assert [(c.action, c.labeller) for c in changes] == list(zip(actions, ["a", "b", "c", "c", None], strict=True))
        other.copy_labels_from(database)
        assert other.label(1).changes == changes


def test_a_label_that_was_answered_again_stays_withdrawn_and_an_unknown_one_changes_none():
    with Database(None, create=True) as database:
        for number in range(2):
            database.add_label(add_query(database, number).id, "left", "a", "human", 0)
        database.set_withdrawn([1, 2], True)
        database.add_label(2, "right", "a", "human", 0)
        with pytest.raises(NotFoundError):
            database.set_withdrawn([1, 9], False)
        assert [label.id for label in database.labels()] == [3]
        assert [label.id for label in database.set_withdrawn([1, 2], False)] == [1]


def test_a_damaged_file_is_named_with_its_mend(tmp_path):
    (tmp_path / "preferences.db").write_bytes(b"torn" * 999)
    with pytest.raises(UsageError, match=r"not a database.*\.recover"):
        Database(tmp_path / "preferences.db")
