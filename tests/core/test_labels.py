import pytest

from rlhp.core.labels import AnswerError, BestWorst, Preference, checked


@pytest.mark.parametrize(
    ("clips", "answer", "pairs"),
    [
        ("ab", "right", ["ab right"]),
        ("abc", BestWorst(0, 1), ["ab left", "ac left", "bc right"]),
        ("abcd", BestWorst(2, 0), ["ac right", "bc right", "cd left", "ab right", "ad right"]),
        ("abcd", "equal", ["ab equal", "bc equal", "cd equal"]),
        ("abc", "skip", ["ab skip", "bc skip"]),
    ],
)
def test_the_pairs_that_an_answer_implies_begin_with_its_headline(clips, answer, pairs):
    preference = Preference(tuple(clips), answer)
    assert [f"{left}{right} {choice}" for left, right, choice in preference.pairs()] == pairs
    assert f"{preference.left}{preference.right} {preference.choice}" == pairs[0]


def test_best_and_worst_of_a_pair_are_a_choice():
    assert [checked(BestWorst(0, 1), 2), checked(BestWorst(1, 0), 2)] == ["left", "right"]
    with pytest.raises(AnswerError, match="best is 2, and this query's clips are 0 to 1"):
        checked(BestWorst(2, 0), 2)
