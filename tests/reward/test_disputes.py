import numpy as np
from rlhp.reward.diagnostics.label_errors import second_opinion


def test_flipped_labels_stand_out_even_between_clips_that_are_much_alike():
    rng = np.random.default_rng(0)
    differences = rng.normal(size=(200, 12)) * 10 ** rng.uniform(-3, 0, (200, 1))
    flipped = np.arange(200) % 11 == 3
    targets = ((differences[:, 0] > differences[:, 1]) != flipped).astype(float)
    opinions = second_opinion(differences, np.full(200, 0.5), targets)
    assert flipped[np.argsort(-np.abs(opinions - targets))[: flipped.sum()]].mean() > 0.75


def test_the_first_opinion_stands_where_the_terms_say_nothing():
    rng = np.random.default_rng(0)
    targets = rng.integers(2, size=100).astype(float)
    opinions = second_opinion(rng.normal(size=(100, 5)), 0.1 + 0.8 * targets, targets)
    assert np.array_equal(opinions > 0.5, targets == 1)


def test_one_label_gets_no_opinion():
    assert second_opinion(np.zeros((1, 3)), np.array([0.9]), np.array([1.0])).tolist() == [0.5]
