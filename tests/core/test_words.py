import numpy as np
from gymnasium import spaces

from rlhp.core.spaces import Encoding, Observations
from rlhp.core.words import hashed_words

SPACE = spaces.Dict(mission=spaces.Text(40), place=spaces.Box(0, 1, (1,)))


def test_the_hash_never_changes():
    """Stored weights depend on it."""
    assert np.flatnonzero(hashed_words("Go LEFT!")).tolist() == [16, 83, 86, 103, 104, 106, 107]


def test_text_is_read_alike_alone_in_a_batch_and_already_hashed():
    layout, missions, places = Observations(SPACE), ("fetch the red ball", "fetch the blue ball", ""), np.ones((3, 1))
    each = layout.encode([{"mission": mission, "place": [1]} for mission in missions])
    assert len(np.unique(each, axis=0)) == 3
    np.testing.assert_array_equal(layout.encode_batch({"mission": missions, "place": places}), each)
    np.testing.assert_array_equal(layout.encode_batch(layout.decode(each)), each)


def test_an_encoding_without_words_leaves_text_out():
    layout = Observations(SPACE).encoded_as(Encoding())
    assert (layout.left_out, layout.encode([{"mission": "go", "place": [1]}]).tolist()) == (["mission"], [[1]])
