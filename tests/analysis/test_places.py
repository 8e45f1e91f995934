import numpy as np
import pytest

from rlhp.analysis.explain.places import positions, wish_of

SIZE = 80, 60


def away(points, place):
    return np.linalg.norm(points - place, axis=1)


def found_for(reward):
    rng = np.random.default_rng(0)
    before = rng.uniform(0, SIZE, (500, 2))
    after = before + rng.normal(0, 1.5, before.shape)
    rewards = reward(before, after)
    return wish_of(before, after, 1e-6 * (rewards + rng.normal(0, 0.2 * rewards.std(), len(rewards))), SIZE)


@pytest.mark.parametrize(
    ("reward", "phrase"),
    [
        (lambda before, after: away(before, (40, 30)) - away(after, (40, 30)), "moves towards the centre"),
        (lambda before, after: away(after, (40, 30)) - away(before, (40, 30)), "moves away from the centre"),
        (lambda before, after: -away(after, (65, 12)), "is near the top right"),
        (lambda before, after: away(after, (20, 30)), "is far from the left"),
        (lambda before, after: before[:, 0] - after[:, 0], "moves towards the left"),
        (lambda before, after: after[:, 1], "is near the bottom"),
    ],
)
def test_a_wish_is_named(reward, phrase):
    assert found_for(reward).phrase == phrase


def test_none_is_named_where_no_place_explains_the_reward():
    assert found_for(lambda before, after: np.sin(after[:, 0] / 3)) is None


def test_a_thing_is_found_against_any_background():
    background = np.random.default_rng(0).integers(100, 200, (12, 20, 3), np.uint8)
    frames = np.stack([background] * 2)
    frames[0, 4, 15] = 0
    np.testing.assert_array_equal(positions(frames, background), [[15, 4], [np.nan, np.nan]])
