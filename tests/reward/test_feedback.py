"""The kinds of feedback, and that another is one more file."""

import sys

import numpy as np
import pytest

from rlhp.core.feedback import Feedback, Span
from rlhp.core.labels import BestWorst
from rlhp.core.segments import Segment
from rlhp.reward.feedback import kinds
from rlhp.reward.feedback.dataset import Dataset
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
