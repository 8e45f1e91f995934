"""Scripts, which compare two segments, on queries of more."""

import itertools
from concurrent.futures import Future

import pytest

from rlhp.config.preferences import TeacherSettings
from rlhp.core.labels import BestWorst
from rlhp.preferences.progress import Progress
from rlhp.preferences.query_queue import QueryQueue
from rlhp.preferences.teachers.knockout import knockout
from rlhp.preferences.teachers.script import ScriptTeacher
from rlhp.storage.database import Database
from tests.support.parts import made_up


def compared(left, right):
    return "skip" if None in (left, right) else "left" if left > right else "right" if right > left else "equal"


def played(values):
    """The answer, and the pairs that were asked."""
    asked = [next(rounds := knockout(len(values)))]
    while True:
        try:
            asked.append(rounds.send(compared(*(values[i] for i in asked[-1]))))
        except StopIteration as end:
            return end.value, asked


@pytest.mark.parametrize("size", [3, 4, 5, 6])
def test_it_finds_the_best_and_the_worst_of_every_order_with_ties_too(size):
    for values in [*itertools.permutations(range(size)), *itertools.product(range(3), repeat=size)]:
        answer, asked = played(values)
        expected = BestWorst(values.index(max(values)), values.index(min(values)))
        assert answer == ("equal" if len(set(values)) == 1 else expected)
        assert len(set(asked)) == len(asked) <= 2 * size - 3


def test_a_pair_is_asked_once_and_a_skip_ends_the_query():
    assert played([1, 2]) == ("right", [(0, 1)])
    assert played([1, 2, None, 3]) == ("skip", [(0, 1), (1, 2)])


class Slow:
    """It answers only when it is told to, and fails once on the second pair."""

    def __init__(self):
        self.asked = []

    def ask(self, left, right, seconds):
        self.asked.append((left.true_return, right.true_return))
        self.choice = Future()
        return self.choice

    def answer(self):
        if len(self.asked) == 2:
            self.choice.set_exception(ConnectionError("busy"))
        else:
            self.choice.set_result(compared(*self.asked[-1]))


def test_a_slow_judge_keeps_its_place_and_a_failure_repeats_only_its_pair():
    with Database(None, create=True) as database:
        queue, judge = QueryQueue(database, Progress(n_prefs=1, allowed=1), 60), Slow()
        recordings = tuple(made_up(value, value) for value in (2, 1, 4, 3))
        queue.put(database.add_query(*map(database.add_segment, recordings)), recordings)
        teacher, notices = ScriptTeacher(queue, judge, TeacherSettings(synthetic_prefs=True), hang_timeout=60), []
        for _ in range(5):
            notices += teacher.poll() + teacher.poll()
            judge.answer()
        notices += teacher.poll()
        assert len(notices) == 1 and "busy" in notices[0].text
        assert judge.asked == [(2, 1), (2, 4), (2, 4), (4, 3), (1, 3)]
        assert [label.answer for label in database.labels()] == [BestWorst(2, 1)]
