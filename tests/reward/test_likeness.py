import numpy as np

from rlhp.core.segments import Segment
from rlhp.reward.feedback.likeness import new_endings, rejections
from tests.support.feedback import compared
from tests.support.wandering import clip, clips


def test_a_clip_is_marked_by_how_many_more_of_its_like_have_lost_than_won():
    others, poses = clips(8, 6), [clip(np.full((11, 6), 2) + 0.001 * i) for i in range(6)]
    lost = [
        compared(0, poses[0], others[0], 0),
        compared(1, others[1], poses[1], 1),
        compared(2, poses[2], others[2], 0),
    ]
    tied, won = compared(3, poses[3], others[3], 0.5), compared(4, poses[4], others[4], 1)
    asked = [poses[5], others[0], others[7]]
    assert rejections(asked, [*lost, tied]).tolist() == [3, 0, 0]
    assert rejections(asked, [*lost, won]).tolist() == [2, 0, 0]
    assert rejections(asked, [tied]) is None


def test_pictures_are_not_marked():
    dark, light = (Segment(np.full((3, 8, 8), level, np.uint8), np.zeros(2), 2) for level in (0, 255))
    assert rejections([dark], [compared(0, dark, light, 0)]) is None


def test_an_ending_is_new_until_a_few_like_it_are_labelled():
    def ending(at, seed):
        return clip(np.random.default_rng(seed).normal(at, 0.1, (4, 2)), 10)

    crashes, usual = [ending(0, seed) for seed in range(20)], clips(20, 2)
    labels = [compared(i, crash, other, 0) for i, (crash, other) in enumerate(zip(crashes, usual, strict=True))]
    shown = [usual[0], crashes[0], ending(3, 50)]
    assert new_endings(shown, labels) == [2] and new_endings(shown, labels[:2]) == []
    assert new_endings(shown, labels + [compared(20 + i, shown[2], usual[i], 1) for i in range(6)]) == []
