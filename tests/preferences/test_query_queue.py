import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from rlhp.preferences import query_queue as queue_module
from rlhp.preferences.labellers import Share, describe_labellers
from rlhp.preferences.progress import Progress
from rlhp.preferences.query_queue import QueryQueue
from rlhp.storage.database import Database
from tests.support.parts import add_query, made_up


class Clock:
    now = 1000.0

    def monotonic(self):
        self.now += 0.001
        return self.now


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(queue_module, "time", clock := Clock())
    return clock


@pytest.fixture
def queue(tmp_path, clock):
    with Database(tmp_path / "p.db", create=True) as database:
        for number in range(4):
            add_query(database, number)
        yield QueryQueue(database, Progress(n_prefs=3, allowed=2, steps=77), lease_seconds=60)


def test_a_labeller_keeps_their_pair_and_may_look_one_ahead_within_the_round(queue):
    assert [queue.next_query("a").id, queue.next_query("a").id, queue.next_query("a", after=1).id] == [1, 1, 2]
    assert queue.next_query("a", after=2) is None
    queue.answer(1, "left", "a")
    assert queue.next_query("a").id == queue.next_query("a", after=1).id == 2
    queue.answer(2, "left", "a")
    assert queue.next_query("a") is None


def test_a_labeller_is_first_given_a_query_that_suits_them(queue):
    queue.suits = lambda labeller, query: (labeller == "doubted") == (query.id == 3)
    assert [queue.next_query(name).id for name in ("doubted", "a", "b", "c")] == [3, 1, 2, 4]


def test_a_lease_reserves_no_budget_runs_out_and_a_late_answer_is_stored(queue, clock):
    assert [queue.next_query(name).id for name in "abc"] == [1, 2, 3]
    clock.now += 61
    assert queue.next_query("d").id == 1
    queue.answer(1, "left", "d")
    queue.answer(1, "right", "a")
    late = queue.database.labels()[-1]
    assert (late.labeller, late.query, late.policy_step, queue.counts.labels) == ("a", 1, 77, 2)


def test_undo_brings_the_same_pair_back_first(queue, clock):
    queue.next_query("a"), queue.next_query("a", after=1)
    clock.now += 3
    label_id, _ = queue.answer(1, "left", "a")
    assert queue.database.label(label_id).seconds == pytest.approx(3, abs=0.1)
    queue.withdraw(label_id)
    assert [queue.next_query("a").id, queue.next_query("a", after=1).id] == [1, 2]
    assert queue.answer(1, "right", "a") == (label_id + 1, True)


def test_labellers_are_compared_across_swapped_sides(queue):
    database, first = queue.database, queue.database.query(1)
    again = database.add_query(first.right, first.left, repeat_of=1).id
    for query, choice, name, seconds in [(1, "left", "a", 2), (again, "right", "a", 4), (again, "left", "b", 1)]:
        queue.answer(query, choice, name, seconds=seconds)
    a, b = describe_labellers(database.labels())
    assert (a.median_seconds, a.left, a.self_agreement, a.agreement_with_others) == (
        3,
        Share(1, 2),
        Share(1, 1),
        Share(0, 2),
    )
    assert (b.name, b.self_agreement.total) == ("b", 0)


def test_a_transaction_around_an_answer_cannot_deadlock_with_an_answer_from_another_thread(queue):
    """With two locks, each thread would hold one and wait for the other."""
    other, started = ThreadPoolExecutor(1), threading.Event()
    with queue.database.transaction():
        answer = other.submit(lambda: started.set() or queue.answer(2, "left", "b"))
        started.wait()
        assert not wait([answer], 0.2).done
        assert queue._lock.acquire(timeout=5)
        queue._lock.release()
        queue.answer(1, "left", "a")
    assert answer.result(60) == (2, True)


def test_a_scripts_query_has_no_clips_and_is_given_to_no_person(queue):
    queue = QueryQueue(queue.database, queue.progress, 60, reopened=False)
    queue.put(query := queue.database.query(1), (made_up(0), made_up(1)))
    assert (queue.next_query("a"), queue.next_query("oracle", for_script=True)) == (None, query)


def test_a_persons_query_is_not_reopened_for_a_script():
    with Database(None, create=True) as database:
        database.add_label(add_query(database, 0).id, "left", "a", "human", 0)
        queue = QueryQueue(database, Progress("training", n_prefs=2, allowed=2), 60, reopened=False)
        queue.withdraw(1)
        assert queue.unanswered(for_script=False) == 0
