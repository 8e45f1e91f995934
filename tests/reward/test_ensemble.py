import math
from dataclasses import replace

import numpy as np
import pytest
from rlhp.reward.networks.terms import terms

from rlhp.core.answer_model import p_left
from rlhp.core.segments import Recording, Segment
from rlhp.networks.backends import NUMPY
from rlhp.reward.feedback.comparisons import accuracy
from rlhp.reward.fitters import fitter_for
from rlhp.reward.training.round import adjusted_l2, bootstrap_counts, trained_by
from rlhp.runs.stored.reward_function import new_ensemble
from tests.support.feedback import compared
from tests.support.parts import record, settings_for, spec_of
from tests.support.toys import LINE


def test_a_bootstrap_sample_leaves_out_one_label_in_e_and_holds_as_labels_come():
    counts = bootstrap_counts(list(range(1, 2001)), 3, seed=0)
    np.testing.assert_allclose((counts == 0).mean(1), 1 / math.e, atol=0.03)
    np.testing.assert_allclose(counts.mean(1), 1, atol=0.06)
    np.testing.assert_equal(bootstrap_counts([7, 9], 3, seed=0), counts[:, [6, 8]])


def test_l2_follows_the_gap_between_the_losses():
    assert [adjusted_l2(0.03, 0.2, held_out) for held_out in (0.21, 0.26, 0.31, math.nan)] == [0.02, 0.03, 0.045, 0.03]


def test_the_sparse_network_finds_the_few_inputs_that_matter():
    settings, spec = settings_for("HalfCheetah-v5")
    weights = trained(settings, spec, record(spec, 120, 25), batches=120).arrays()
    weights = np.stack([weights[f"member{m}/additive"] for m in range(3)], -1)
    forward_speed = 8
    assert (np.abs(weights[0]).argmax(0) == forward_speed).all() and (weights[0, forward_speed] > 0).all()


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


@pytest.mark.parametrize("options", [{}, {"dropout": 0.2, "batchnorm": True}])
@pytest.mark.parametrize("sign", [1, -1])
def test_it_learns_what_the_labels_say_and_its_members_differ(options, sign):
    settings, spec = settings_for(LINE, **options)
    ensemble = trained(settings, spec, record(spec, 60, 10), sign)
    fresh = record(spec, 40, 10, seed=1)
    returns = ensemble.returns([recording.segment for recording in fresh])
    truth = [recording.true_rewards.sum() for recording in fresh]
    assert all(sign * np.corrcoef(member, truth)[0, 1] > 0.9 for member in returns)
    assert p_left(returns[:, 1:] - returns[:, :-1]).std(0).max() > 0.001


@pytest.mark.parametrize("sign", [1, -1])
def test_preferences_alone_decide_whether_ending_is_good(sign):
    settings, spec = settings_for("CartPole-v1")
    assert sign * trained(settings, spec, record(spec, 60, 50), sign).absorbing_reward < 0


@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("Pendulum-v1", {"batchnorm": True, "reward_changes": False}),
        ("Pendulum-v1", {"reward_change_share": 1}),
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


def test_the_sparse_terms():
    x = np.array([[1.0], [3.0]])
    np.testing.assert_allclose(terms(NUMPY, x, np.ones(1), x[:, :0]), [[1, 0, -3], [3, 5.65685, 0]], atol=1e-4)


def fitted(env, recordings, judge, labels=150, **options):
    """`judge` gives a segment's worth."""
    settings, spec = settings_for(env, n_preds=1, **options)
    ensemble, rng = new_ensemble(spec, settings), np.random.default_rng(0)
    segments = [recording.segment for recording in recordings]
    ensemble.inputs.observe(segments)
    pairs = [[segments[i] for i in rng.choice(len(segments), 2, replace=False)] for _ in range(labels)]
    comparisons = [compared(i, a, b, (1 + np.sign(judge(a) - judge(b))) / 2) for i, (a, b) in enumerate(pairs)]
    list(fitter_for(ensemble).fit(comparisons, np.ones((1, labels)), 30, rng))
    ensemble.fit_normaliser(segments)
    return ensemble


@pytest.mark.parametrize("peaked", [True, False])
def test_a_peaked_reward_has_no_troughs(peaked):
    recordings = record(spec_of("Pendulum-v1"), 100, 10, n_envs=50)
    ensemble = fitted("Pendulum-v1", recordings, lambda s: (s.observations[1:, 2] ** 2).sum(), peaked_reward=peaked)
    square_of_speed = ensemble.arrays()["member0/additive"][1, 2]
    assert square_of_speed < 0.01 if peaked else square_of_speed > 0.1


def test_an_end_is_worth_what_labels_say_of_how_it_came():
    def worth(segment):
        return segment.ended_early * np.sign(segment.observations[-1, 2])  # falling to the right is good

    recordings = record(spec_of("CartPole-v1"), 200, 25)
    ensemble, ends = fitted("CartPole-v1", recordings, worth), [r.segment for r in recordings if r.segment.ended_early]
    steps = [np.stack(rows)[None] for rows in zip(*((*s.observations[-2:], s.actions[-1]) for s in ends), strict=True)]

    def paid(ended):
        return ensemble.rewards(steps[0], steps[2], steps[1], np.full((1, len(ends)), ended))[0]

    once, good = paid(True), np.array([worth(segment) > 0 for segment in ends])
    assert once[good].min() > 0 > once[~good].max()
    assert np.corrcoef(once - paid(False), good)[0, 1] > 0.9
    ensemble.normaliser = replace(ensemble.normaliser, ending_gain=4)
    np.testing.assert_allclose(paid(True), once * np.where(good, 4, 1))


def against_wall(side, action):
    return Recording(Segment(np.full((11, 1), side, np.float32), np.full(10, action), 10), np.zeros(0), None)


def test_credit_for_progress_is_no_reward_that_a_loop_can_collect():
    """On a line, pushing right is how progress is made, so a reward for that action would fit these labels too."""
    recordings = record(spec_of(LINE), 400, 10, n_envs=50)
    recordings += [against_wall(side, action) for side, action in ((1, 1), (-1, 0)) for _ in range(50)]
    ensemble = fitted(LINE, recordings, lambda s: s.observations[-1, 0] - s.observations[0, 0])
    here, there, push = np.float32([[[0.0]]]), np.float32([[[0.03]]]), np.array([[1]])
    right, left = ensemble.rewards(here, push, there).item(), ensemble.rewards(there, 1 - push, here).item()
    against_walls = [ensemble.rewards(here, action, here).item() for action in (push, 1 - push)]
    assert right > left and abs(against_walls[0] - against_walls[1]) < 0.1 * (right - left)


def test_the_terms_of_change_sum_to_nothing_around_a_loop():
    path = np.array([[1.0], [-3.0], [0.5], [1.0]])
    changes = terms(NUMPY, path[1:], np.zeros(1), path[:-1])[:, 1::2]
    np.testing.assert_allclose(changes[0] / changes[0, 2], [-2, 2, 1])  # x by −4, x²/2 by 4, and |x| by 2
    np.testing.assert_allclose(changes.sum(0), 0, atol=1e-4)


@pytest.mark.parametrize("form", ["step", "transition", "progress"])
def test_the_posteriors_features_are_the_derivative_of_a_return_in_every_form(form):
    settings, spec = settings_for("CartPole-v1", reward_form=form, reward_changes=True, segment_length=20, n_preds=1)
    segments = [recording.segment for recording in record(spec, 10, 20)]
    ensemble = new_ensemble(spec, settings)
    ensemble.inputs.observe(segments)
    (member,), before = ensemble.members, ensemble.returns(segments)[0]
    features = ensemble.network.summed_terms(member, ensemble.inputs.of_segments(segments))
    shift = np.random.default_rng(0).normal(size=features.shape[1])
    ensemble.members = [member | ensemble.network.with_values(shift)]
    assert any(segment.ended_early for segment in segments)
    np.testing.assert_allclose(ensemble.returns(segments)[0] - before, ensemble.scale * features @ shift, atol=1e-2)


def test_the_posterior_narrows_where_there_are_labels_and_stays_on_an_end_that_none_has_shown():
    settings, spec = settings_for("CartPole-v1", segment_length=10)
    segments = [recording.segment for recording in record(spec, 200, 10)]
    whole, ended = [s for s in segments if s.steps == 10], min(segments, key=lambda segment: segment.steps)
    ensemble = new_ensemble(spec, settings)
    ensemble.inputs.observe(whole)
    comparisons = [compared(i, whole[i], whole[i + 1], 0.5) for i in range(len(whole) - 1)]

    def spread(labels, a, b):
        """Beside that of an end. The unit of returns is the noise, which is learned too."""
        rng = np.random.default_rng(0)
        returns = fitter_for(ensemble).plausible_returns(comparisons[:labels], [a, b, ended], rng, 100).drawn
        return (returns[:, 0] - returns[:, 1]).std() / (returns[:, 2] - returns[:, 0]).std()

    assert 3 * spread(100, whole[5], whole[9]) < min(spread(1, whole[5], whole[9]), 1)


def test_an_accuracy_needs_more_than_a_few_answers_among_ties():
    targets = np.array([1.0] * 3 + [0.5] * 97)
    assert np.isnan(accuracy(np.full(100, 0.9), targets)) and accuracy(np.full(6, 0.9), targets[:6]) == 1
