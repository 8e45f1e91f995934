import math

import numpy as np
import pytest

from rlhp.core.answer_model import p_left
from rlhp.reward.feedback.comparisons import accuracy
from rlhp.reward.fitters import fitter_for
from rlhp.reward.training.round import adjusted_l2, bootstrap_counts, trained_by
from rlhp.runs.stored.reward_function import new_ensemble
from tests.support.feedback import compared
from tests.support.parts import record, settings_for
from tests.support.toys import LINE


def test_a_bootstrap_sample_leaves_out_one_label_in_e_and_holds_as_labels_come():
    counts = bootstrap_counts(list(range(1, 2001)), 3, seed=0)
    np.testing.assert_allclose((counts == 0).mean(1), 1 / math.e, atol=0.03)
    np.testing.assert_allclose(counts.mean(1), 1, atol=0.06)
    np.testing.assert_equal(bootstrap_counts([7, 9], 3, seed=0), counts[:, [6, 8]])


def test_l2_follows_the_gap_between_the_losses():
    assert [adjusted_l2(0.03, 0.2, held_out) for held_out in (0.21, 0.26, 0.31, math.nan)] == [0.02, 0.03, 0.045, 0.03]


def test_members_hold_out_different_labels():
    trained = trained_by(list(range(1, 201)), 3, 0.1)
    assert all(18 <= count <= 22 for count in (~trained).sum(1))
    assert trained.sum(0).min() == 2


def trained(settings, spec, recordings, sign=1, batches=60):
    ensemble, rng = new_ensemble(spec, settings), np.random.default_rng(0)
    fitter = fitter_for(ensemble)
    ensemble.inputs.observe([recording.segment for recording in recordings])
    comparisons = []
    for _ in range(batches):
        pairs = [[recordings[i] for i in rng.choice(len(recordings), 2, replace=False)] for _ in range(8)]
        gaps = [sign * np.sign(a.true_rewards.sum() - b.true_rewards.sum()) for a, b in pairs]
        batch = [compared(0, a.segment, b.segment, (1 + gap) / 2) for (a, b), gap in zip(pairs, gaps, strict=True)]
        comparisons += batch
    assert len(list(fitter.fit(comparisons, np.ones((ensemble.size, len(comparisons))), batches, rng))) == batches
    ensemble.fit_normaliser([recording.segment for recording in recordings])
    return ensemble


@pytest.mark.parametrize(("options", "sign"), [({}, 1), ({"dropout": 0.2, "batchnorm": True}, -1)])
def test_it_learns_what_the_labels_say_and_its_members_differ(options, sign):
    settings, spec = settings_for(LINE, reward_network="mlp", **options)
    ensemble = trained(settings, spec, record(spec, 60, 10), sign)
    fresh = record(spec, 40, 10, seed=1)
    returns = ensemble.returns([recording.segment for recording in fresh])
    truth = [recording.true_rewards.sum() for recording in fresh]
    assert all(sign * np.corrcoef(member, truth)[0, 1] > 0.9 for member in returns)
    assert p_left(returns[:, 1:] - returns[:, :-1]).std(0).max() > 0.001


@pytest.mark.parametrize("sign", [1, -1])
def test_preferences_alone_decide_whether_ending_is_good(sign):
    settings, spec = settings_for("CartPole-v1", reward_network="mlp", n_preds=1)
    assert sign * trained(settings, spec, record(spec, 60, 50), sign).absorbing_reward < 0


@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("Pendulum-v1", {"reward_network": "mlp", "batchnorm": True}),
        ("MovingDotNoFrameskip-v0", {}),
        ("PongNoFrameskip-v4", {}),
        ("MovingDotNoFrameskip-v0", {"reward_network": "paper_cnn", "reward_form": "step", "reward_frames": 4}),
    ],
)
def test_a_reloaded_ensemble_pays_a_rollout_what_it_paid_the_segments_normalised(env, options):
    settings, spec = settings_for(env, n_preds=1, reward_std=0.5, **options)
    recordings = record(spec, 8, 6)
    original, reloaded = (
        trained(settings, spec, recordings, batches=2),
        new_ensemble(spec, settings.with_flat(seed=9)),
    )
    reloaded.load(original.arrays())

    segments = [recording.segment for recording in recordings]
    seen = np.stack([segment.observations for segment in segments], 1)
    if spec.stack:
        seen = np.stack([seen[i : i + 7] for i in range(4)], 2)
    rewards = reloaded.rewards(seen[:-1], np.stack([segment.actions for segment in segments], 1), seen[1:])
    assert (rewards.mean(), rewards.std()) == pytest.approx((0, 0.5), abs=1e-3)
    assert np.corrcoef(rewards.sum(0), original.returns(segments)[0])[0, 1] > 0.9999


def test_a_games_actions_count_as_much_as_is_set():
    def spread_over_actions(**options):
        settings, spec = settings_for("PongNoFrameskip-v4", **options)
        frames = np.zeros((6, 1, *spec.observation_shape), np.uint8)
        return np.ptp(new_ensemble(spec, settings).rewards(frames, np.arange(6)[:, None], frames))

    in_full = spread_over_actions(reward_game_actions=1)
    assert in_full > 0 == spread_over_actions(reward_game_actions=0)
    assert spread_over_actions() == pytest.approx(in_full / 5, rel=0.01)


def test_an_accuracy_needs_more_than_a_few_answers_among_ties():
    targets = np.array([1.0] * 3 + [0.5] * 97)
    assert np.isnan(accuracy(np.full(100, 0.9), targets)) and accuracy(np.full(6, 0.9), targets[:6]) == 1
