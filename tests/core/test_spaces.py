import numpy as np
import pytest
from gymnasium import spaces

from rlhp.core.actions import Actions
from rlhp.core.spaces import Observations, at
from tests.support.signals import ACTIONS, OBSERVATIONS

STACKED_COLOUR = spaces.Box(0, 255, (4, 18, 20, 3), np.uint8)


@pytest.mark.parametrize("space", [space for space, _ in OBSERVATIONS.values()] + [STACKED_COLOUR])
def test_observations_come_back_in_their_own_structure_and_units(space):
    space.seed(0)
    layout, seen = Observations(space), [space.sample() for _ in range(5)]
    arrays = layout.encode(seen)
    assert arrays.shape == (5, *layout.shape)
    for part in layout.parts:
        back = at(layout.decode(arrays), part.path)
        assert back.dtype == part.space.dtype
        np.testing.assert_allclose(back, [at(each, part.path) for each in seen], atol=1 / 500)


def test_known_encodings():
    layout = Observations(spaces.Tuple([spaces.Discrete(3, start=1), spaces.Box(0, 9, (1,))]))
    assert layout.encode([(3, [7.0])]).tolist() == [[0, 0, 1, 7]]
    with pytest.raises(ValueError, match="outside"):
        layout.encode([(0, [7.0])])
    assert [Observations(OBSERVATIONS[name][0]).shape for name in ("grey", "channels_first")] == [
        (17, 30, 1),
        (20, 24, 3),
    ]
    assert Observations(STACKED_COLOUR).shape == (18, 20, 12)
    assert Observations(spaces.Box(0, 255, (7, 7, 3), np.uint8)).shape == (147,)
    assert Actions(spaces.MultiDiscrete([3, 2])).features(np.array([[2, 0]])).tolist() == [[0, 0, 1, 1, 0]]


@pytest.mark.parametrize("space", [space for space, _ in ACTIONS.values()] + [spaces.Box(-3, 3, (), np.int32)])
def test_actions_come_back_as_the_environment_takes_them(space):
    space.seed(0)
    actions, taken = Actions(space), [space.sample() for _ in range(5)]
    back = actions.decode(actions.encode(taken))
    np.testing.assert_allclose(back, taken, rtol=1e-6)
    assert back.dtype == space.dtype


def test_every_kind_of_bound_leaves_room_to_explore():
    space = spaces.Box(np.float32([-np.inf, 5, -np.inf, 1]), np.float32([np.inf, np.inf, -5, 1]))
    reached = Actions(space).scaled(np.float32([[-1] * 4, [1] * 4]))
    assert reached.tolist() == [[-1, 5, -7, 1], [1, 7, -5, 1]]
