import pytest

from rlhp.preferences import desk as desk_module
from rlhp.preferences.desk import Board, Desk
from rlhp.preferences.labellers import Share, describe_labellers
from rlhp.storage.database import Database
from tests.support.parts import add_query


class Clock:
    now = 1000.0

    def monotonic(self):
        self.now += 0.001
        return self.now


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(desk_module, "time", clock := Clock())
    return clock


@pytest.fixture
def desk(tmp_path, clock):
    with Database(tmp_path / "p.db", create=True) as database:
        for number in range(4):
            add_query(database, number)
        yield Desk(database, Board(n_prefs=3, allowed=2, steps=77), lease_seconds=60)


def test_a_labeller_keeps_their_pair_and_may_look_one_ahead_within_the_round(desk):
    assert [desk.next_query("a").id, desk.next_query("a").id, desk.next_query("a", after=1).id] == [1, 1, 2]
    assert desk.next_query("a", after=2) is None
    desk.answer(1, "left", "a")
    assert desk.next_query("a").id == desk.next_query("a", after=1).id == 2
    desk.answer(2, "left", "a")
    assert desk.next_query("a") is None


def test_a_lease_reserves_no_budget_runs_out_and_a_late_answer_is_stored(desk, clock):
    assert [desk.next_query(name).id for name in "abc"] == [1, 2, 3]
    clock.now += 61
    assert desk.next_query("d").id == 1
    desk.answer(1, "left", "d")
    desk.answer(1, "right", "a")
    late = desk.database.labels()[-1]
    assert (late.labeller, late.query, late.policy_step, desk.counts.labels) == ("a", 1, 77, 2)


def test_undo_brings_the_same_pair_back_first(desk, clock):
    desk.next_query("a"), desk.next_query("a", after=1)
    clock.now += 3
    label_id, _ = desk.answer(1, "left", "a")
    assert desk.database.label(label_id).seconds == pytest.approx(3, abs=0.1)
    desk.withdraw(label_id)
    assert [desk.next_query("a").id, desk.next_query("a", after=1).id] == [1, 2]
    assert desk.answer(1, "right", "a") == (label_id + 1, True)


def test_labellers_are_compared_across_swapped_sides(desk):
    database, first = desk.database, desk.database.query(1)
    again = database.add_query(first.right, first.left, repeat_of=1).id
    for query, choice, name, seconds in [(1, "left", "a", 2), (again, "right", "a", 4), (again, "left", "b", 1)]:
        desk.answer(query, choice, name, seconds=seconds)
    a, b = describe_labellers(database.labels())
    assert (a.median_seconds, a.left, a.self_agreement, a.agreement_with_others) == (
        3,
        Share(1, 2),
        Share(1, 1),
        Share(0, 2),
    )
    assert (b.name, b.self_agreement.total) == ("b", 0)
