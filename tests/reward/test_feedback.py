"""The kinds of feedback, and that another is one more file."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlhp.config.preferences import TeacherSettings
from rlhp.core.feedback import Feedback, Span
from rlhp.core.labels import BestWorst
from rlhp.core.marks import marked_span
from rlhp.core.segments import Segment
from rlhp.preferences.progress import Progress
from rlhp.preferences.query_queue import QueryQueue
from rlhp.preferences.teachers.watcher import Watcher
from rlhp.preferences.teachers.watcher import events as watcher_events
from rlhp.reward.feedback import kinds
from rlhp.reward.feedback.dataset import Dataset
from rlhp.reward.feedback.kinds.marks import with_contrasts
from rlhp.storage.database import Database
from tests.support.feedback import compared
from tests.support.parts import add_query

HALVES = """
from rlhp.core.feedback import Span
from rlhp.reward.feedback.comparisons import Comparison

def likelihood(feedback, known):
    (late,) = feedback.spans
    return [Comparison(feedback, late, Span(late.segment, 0, late.start), float(feedback.answer == "better"))]
"""


@pytest.fixture
def halves(tmp_path, monkeypatch):
    """A kind that says whether the second half of a clip was better than the first."""
    (tmp_path / "halves.py").write_text(HALVES)
    monkeypatch.setattr(kinds, "__path__", [*kinds.__path__, str(tmp_path)])
    yield lambda segment, answer: Feedback("halves", (Span(segment, segment.steps // 2),), answer, "a")
    sys.modules.pop(f"{kinds.__name__}.halves", None)


def factors(kind, n, answer, known=()):
    """Each span's segment is its place."""
    found = kinds.likelihood(Feedback(kind, tuple(map(Span, range(n))), answer, "a"), known)
    return [(one.left.segment, one.right.segment, one.target, one.weight) for one in found]


def test_each_kinds_comparisons():
    assert factors("pairs", 2, "right") == [(0, 1, 0, 1)]
    assert factors("pairs", 3, "equal") == [(0, 1, 0.5, 1), (1, 2, 0.5, 1)]
    assert factors("best_and_worst", 3, BestWorst(2, 0)) == [(0, 2, 0, 2 / 3), (1, 2, 0, 2 / 3), (0, 1, 0, 2 / 3)]
    assert factors("demonstrations", 4, "left") == [(0, 2, 1, 1), (1, 3, 1, 1)]


def test_demonstrations_count_for_twenty_labels_at_most_and_fade_with_those_that_take_a_side():
    def worth(sided, ties=0):
        known = [compared(0, 0, 1, target) for target in [1] * sided + [0.5] * ties]
        return sum(weight for *_, weight in factors("demonstrations", 100, "left", known))

    assert [worth(0), worth(0, ties=50), worth(20), worth(200)] == pytest.approx([20, 20, 10, 0])


def test_a_span_has_its_own_steps_and_its_share_of_the_absorbing_state():
    stacked = Segment(np.arange(9), np.arange(5), 8)  # stacks of four frames, and an end after five steps
    early, late = Span(stacked, 1, 3).steps, Span(stacked, 3).steps
    assert (early.observations.tolist(), early.actions.tolist(), early.length) == ([1, 2, 3, 4, 5, 6], [1, 2], 2)
    assert (late.observations.tolist(), late.actions.tolist(), late.length) == ([3, 4, 5, 6, 7, 8], [3, 4], 5)


def test_feedback_that_answers_no_query_is_kept_changed_and_copied_and_leaves_queries_alone(halves):
    with Database(None, create=True) as database, Database(None, create=True) as copy:
        query = add_query(database, 0)
        segment = database.segment(query.left)
        first, second = (database.add_feedback(halves(segment, "better"), "model", 0) for _ in range(2))
        assert database.open_queries() == [query] and database.labels() == [] and database.counts().labels == 0
        assert database.correct(first, "worse", "b").answers == ["better", "worse"]
        assert database.withdraw(second).withdrawn
        copy.copy_labels_from(database)
        dataset = Dataset(copy, None)
        dataset.sync()
        assert [(one.feedback.kind, one.labeller, one.target) for one in dataset.comparisons] == [("halves", "b", 0)]


@pytest.mark.slow
@pytest.mark.parametrize("network", ["sparse", "mlp"])
def test_a_new_kind_alone_teaches_both_ways_of_fitting(rig, halves, network):
    run = rig(env="Pendulum-v1", segments=100, reward_network=network, n_preds=1, n_initial_epochs=40)
    for recording in run.recordings:
        early, late = np.split(recording.true_rewards, [recording.segment.steps // 2])
        run.database.add_segment(recording)
        answer = "better" if late.mean() > early.mean() else "worse"
        run.database.add_feedback(halves(recording.segment, answer), "synthetic", 0)
    run.tell()
    assert run.correlations().min() > 0.8


def test_neither_loses_to_what_was_picked_even_later():
    with Database(None, create=True) as database:
        queries = [add_query(database, number) for number in range(2)]
        for query, choice in zip(queries, ("neither", "right"), strict=True):
            database.add_label(query.id, choice, "a", "human", 0)
        (dataset := Dataset(database, None)).sync()
    (a, b), (_, picked) = (query.clips for query in queries)
    found = [(one.left.segment.id, one.right.segment.id, one.target) for one in dataset.comparisons[:3]]
    assert found == [(a, b, 0.5), (a, picked, 0), (b, picked, 0)] and not dataset.is_lost


@given(st.integers(1, 60), st.integers(0, 20), st.floats(0, 1), st.floats(0, 1), st.booleans())
def test_any_mark_is_compared_with_stretches_of_its_own_length(steps, padding, start, share, has_neighbour):
    marked, other = (Segment(np.zeros((n + 1, 1)), np.zeros(n), steps + padding) for n in (steps, steps + padding))
    seconds = marked.length / 10
    span = marked_span(marked, start * seconds, (start + share * (1 - start)) * seconds, 10)
    (mark,) = with_contrasts([Feedback("marks", (span, *[Span(other)] * has_neighbour), "good", "a")], 10, 30)
    found = kinds.likelihood(mark, ())
    assert all(one.left.steps.length == one.right.steps.length and one.right.steps.steps for one in found)
    assert not any(
        one.right.segment is marked and one.right.stop > span.start and one.right.start < span.stop for one in found
    )
    assert sum(one.weight for one in found) <= 1.5 and (found or not has_neighbour)


def test_a_mark_reaches_back_for_the_time_to_react_and_beats_no_other_good_moment():
    clip = Segment(np.zeros((41, 1)), np.zeros(40), 40)
    two = [Feedback("marks", (marked_span(clip, at, at + 0.2, 10),), "good", "a") for at in (1.4, 2.2)]
    first, _ = with_contrasts(two, 10, 30)
    assert [(span.start, span.stop) for span in first.spans] == [(8, 16), (0, 8), (24, 32), (32, 40)]


@pytest.mark.slow
def test_faulty_marks_alone_teach_where_a_rare_event_is(rig):
    run = rig(env="Pendulum-v1", segments=300, segment_length=100)
    queue = QueryQueue(run.database, Progress(), 60)
    watcher = Watcher(queue, TeacherSettings.from_flat({"teacher": "oracle", "synthetic_marks": True}), 20, 0)
    events = [replace(one, true_rewards=1.0 * (one.segment.observations[1:, 0] > 0.95)) for one in run.recordings]
    for pair in zip(events[::2], events[1::2], strict=True):
        run.database.add_query(*map(run.database.add_segment, pair))
        watcher.mark(pair)
    marks, striking = run.database.marks(), sum(len(watcher_events(one.true_rewards, 20)) for one in events)
    assert 0.35 < len(marks) / striking < 0.65 and 0.02 < np.mean([not mark.good for mark in marks]) < 0.2
    run.tell()
    assert run.correlations(lambda one: (one.segment.observations[1:, 0] > 0.5).sum()).min() > 0.6
