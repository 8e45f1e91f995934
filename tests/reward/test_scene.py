"""The parts of the recipe for pictures that seek out events, and learn from few labels."""

import numpy as np

from rlhp.core.answer_model import AnswerModel
from rlhp.networks.backends import NUMPY
from rlhp.networks.network import Network, Training
from rlhp.networks.vision.potential import PooledChange
from rlhp.policy.acting.held_actions import HeldActions
from rlhp.preferences.selection import decisive, disagreement
from tests.support.layouts import spec_of


def test_pooled_changes_add_up_to_what_differs_between_a_clips_ends_in_either_layout():
    frames = np.random.default_rng(0).integers(256, size=(6, 20, 30), dtype=np.uint8)
    steps = np.stack([frames[[0, *range(5)]], frames[[5, *range(1, 6)]]], 1)  # the first is the whole clip
    found = []
    for x, channels_first in ((steps, True), (steps.transpose(0, 2, 3, 1), False)):
        layer = PooledChange(Network("net", x.shape[1:], np.random.default_rng(0)), 2, channels_first)
        found.append(np.float32(layer(NUMPY, layer.first_statistics(), x, Training())))
    np.testing.assert_allclose(found[0][1:].sum(0), found[0][0], atol=1e-3)
    np.testing.assert_allclose(*found, atol=1e-4)
    assert abs(found[0].std() - 1) < 0.2


def test_every_other_environment_holds_its_actions_and_none_holds_an_illegal_one():
    behaviour, rng, seen = HeldActions(spec := spec_of("stack", "discrete"), 25), np.random.default_rng(0), np.zeros(8)
    actions = np.stack([behaviour.act(seen, rng).actions for _ in range(1000)])
    changes = (actions[1:] != actions[:-1]).mean(0)
    assert changes[1::2].max() < 0.15 < 0.45 < changes[::2].min()
    for legal in rng.integers(spec.n_actions, size=(20, 8)):
        assert (behaviour.act(seen, rng, np.eye(spec.n_actions, dtype=bool)[legal]).actions == legal).all()


def test_a_likely_tie_is_passed_over_only_for_a_labeller_who_gives_ties():
    gaps = np.array([[-1, 2], [0, 3], [1, 4]])  # [member, pair]
    rewards, rng = np.stack([gaps, 0 * gaps], 2), np.random.default_rng(0)
    assert disagreement(rewards, rng).argmax() == decisive(AnswerModel(margin=0), rewards, rng).argmax() == 0
    assert decisive(AnswerModel(margin=2.5), rewards, rng).argmax() == 1
