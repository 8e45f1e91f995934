import numpy as np
import pytest

from rlhp.core.errors import UsageError
from rlhp.terms.evaluation import Evaluator
from rlhp.terms.formula import observed
from rlhp.terms.given import GivenTerm, from_stored
from rlhp.terms.poses import MOST_MOVED, MOST_POSES, Joint, terms_for, with_poses
from rlhp.terms.signals import Steps

FPS = 20
JOINTS = [Joint(name, -2, 2, 0, True) for name in "ab"]
SIGNALS = {"a": observed(0), "b": observed(1)}
A, B, C = (1, 0), (-1, 0), (0, 1.5)


def terms(places, order="in_order", seconds=2):
    return terms_for([dict(zip("ab", place, strict=True)) for place in places], order, seconds, JOINTS, SIGNALS)


def paid(found, *places, steps=20):
    """For each step, on average, of going from rest through these places, with so many steps for each move."""
    knots = np.array([(0, 0), *places], float)
    times = np.linspace(0, len(places), steps * len(places) + 1)
    path = np.stack([np.interp(times, range(len(knots)), own) for own in knots.T], 1)[:, None]
    taken = Steps(path[:-1], path[1:], path[1:], np.zeros((len(path) - 1, 1), bool), {})
    return float(
        [term.weight for term in found] @ Evaluator(taken, FPS).stacked([t.formula for t in found]).mean((1, 2))
    )


def test_one_pose_pays_most_where_it_was_shown_and_minds_the_other_joints_less():
    found = terms([A])
    assert [term.name for term in found] == ["a as posed", "the other joints as posed"]
    assert paid(found, A, A) > paid(found, (1, 0.5), (1, 0.5)) > paid(found, (0.5, 0), (0.5, 0))


def test_poses_in_order_pay_more_than_any_other_way_through_them():
    found = terms([A, C, B])
    others = [(B, B, B, B, B), (A, A, A, A, A), (C, A, B, B, B), (A, B, B, B, B), (A, C, C, C, C), (A, C, B, A, A)]
    assert all(paid(found, A, C, B, B, B) > paid(found, *way) for way in others)


def test_a_loop_pays_most_for_whole_rounds_at_its_pace():
    found = terms([A, B], "loop", seconds=2)
    best = paid(found, *[B, A] * 6)
    assert best > -0.07
    for way, steps in ([A] * 12, 20), ([(0, 0)] * 12, 20), ([B, (0, 0)] * 6, 20), ([B, A] * 6, 8), ([B, A] * 6, 60):
        assert paid(found, *way, steps=steps) < 2 * best


def test_a_loop_has_a_direction():
    found = terms([A, B, C], "loop", seconds=3)
    assert 2 * paid(found, *[B, C, A] * 5) > max(paid(found, *[C, B, A] * 5), paid(found, *[B, A] * 8))


@pytest.mark.parametrize(
    ("poses", "says"),
    [
        ([{"c": 1}], "no joint 'c'"),
        ([{"a": 3}], "from -2 to 2"),
        ([{"a": 1}, {"a": 1.01}], "Poses 1 and 2"),
        ([{}, {}], "all but the same"),
    ],
)
def test_poses_that_make_no_sense_are_refused(poses, says):
    with pytest.raises(UsageError, match=says):
        terms_for(poses, "loop", 2, JOINTS, SIGNALS)


@pytest.mark.parametrize("order", ["in_order", "loop"])
def test_the_largest_poses_can_be_stored(order):
    joints = [Joint(f"j{i}", -2, 2, 0, True) for i in range(MOST_MOVED + 40)]
    rng, signals = np.random.default_rng(0), {joint.name: observed(i) for i, joint in enumerate(joints)}
    poses = [{joint.name: rng.uniform(-2, 2) for joint in joints[:MOST_MOVED]} for _ in range(MOST_POSES)]
    found = terms_for(poses, order, 2, joints, signals)
    assert [*from_stored(term.stored() for term in found)] == found


def test_new_poses_replace_the_old_and_nothing_else():
    own = GivenTerm(observed(1), 1.0)
    assert with_poses([own, *terms([A, B])], terms([C])) == [own, *terms([C])]
