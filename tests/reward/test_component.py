"""The reward component's rounds and warnings."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import rlhp
from rlhp.core.labels import opposite
from rlhp.reward.model.ensemble import by_name
from rlhp.reward.model.fit import Fit
from rlhp.runtime.messages import Clearance, LabellerModels, LabelNotice, RecentSegments, Weights
from rlhp.storage import checkpoints
from tests.support.parts import QUICK_LINE
from tests.support.runs import metrics
from tests.support.signals import SIGNAL
from tests.support.toys import GLIDE, LINE

pytestmark = pytest.mark.slow

MLP = {"reward_network": "mlp", "n_preds": 1}


def test_slow_and_fast_labelling_train_equally_much_and_clear_the_policy_as_far(rig):
    def trained(at_once):
        run = rig(str(at_once), round_size=32, segment_length=10, n_initial_epochs=30, reward_batches=23, **MLP)
        run.label(60)
        run.tell()
        for given in range(at_once, 97, at_once):
            run.label(at_once)
            run.tell(caught_up=given == 96)
            assert [m for m in run.sent if isinstance(m, Weights)][-1].clearance.steps == 60 + given
        return run.component.training.counters

    slow, uneven, fast = map(trained, (1, 3, 32))
    assert slow.batches == uneven.batches == fast.batches == 57 + 3 * 23
    assert (slow.version, fast.version) == (1 + 12, 1 + 3)


def test_a_loaded_ensemble_ends_the_same_after_slow_and_fast_labelling(rig):
    first = rig("first", segment_length=10, **MLP)
    first.label(300)
    first.tell()
    first.component.save()

    def moved(at_once):
        run = rig(str(at_once), round_size=32, segment_length=10, load_reward_predictor_ckpt_dir=first.job.folder.path)
        segments, ensemble = [recording.segment for recording in run.recordings], run.component.training.ensemble
        before = ensemble.returns(segments)
        run.label(10, judge := lambda recording: recording.true_return + recording.segment.actions.sum() / 2)
        run.tell()
        for given in range(at_once, 65, at_once):
            run.label(at_once, judge)
            run.tell(caught_up=given == 64)
        return (ensemble.returns(segments) - before).std(1)  # a member's offset is not paid

    assert moved(1) == pytest.approx(moved(32), rel=0.05)


def test_terms_are_fitted_afresh_so_the_pace_of_labelling_does_not_matter(rig):
    def paid(at_once):
        run = rig(str(at_once), segment_length=10)
        for _ in range(0, 60, at_once):
            run.label(at_once, lambda recording: recording.true_return + recording.segment.actions.sum())
            run.tell()
        return run.component.training.ensemble.mean_rewards([recording.segment for recording in run.recordings])

    assert np.corrcoef(paid(20), paid(60))[0, 1] > 0.99


def test_restored_terms_pay_the_same_and_go_on_as_they_would_have(rig):
    unbroken, resumed = runs = [rig(name, segment_length=10) for name in ("unbroken", "resumed")]
    for run in runs:
        run.label(20)
    unbroken.tell()
    unbroken.component.save()
    resumed.component.restore(checkpoints.read(unbroken.job.folder.reward_checkpoints.path / "last"))
    for labels in (0, 10):
        for run in runs:
            run.label(labels)
            run.tell()
        np.testing.assert_equal(*(run.component.state().arrays for run in runs))
    assert [run.component.training.counters.version for run in runs] == [2, 2]


def test_loaded_terms_count_for_their_labels_until_there_are_as_many_new_ones(rig):
    first = rig("first", segment_length=10)
    first.label(40)
    first.tell()
    first.component.save()
    run = rig(segment_length=10, load_reward_predictor_ckpt_dir=first.job.folder.path)
    run.label(2, lambda recording: -recording.true_return)
    run.label(2)
    run.tell()
    assert run.correlations().min() > 0.9 and run.component.state().values["inherited_labels"] == 40
    run.label(36)
    run.tell()
    assert run.correlations().min() > 0.9 and run.component.state().values["inherited_labels"] == 0


def test_the_policy_is_told_to_be_wary_only_once_no_more_labels_will_come(rig):
    run = rig(env=GLIDE, segment_length=10)
    run.label(30, lambda recording: -recording.true_return)
    run.tell()
    falling = RecentSegments(tuple(replace(one.segment.cut(0, 4), length=10) for one in run.recordings), 0.5)

    def absorbing_after(*messages):
        run.sent += run.component.step(messages)
        while run.component.status().busy:
            run.sent += run.component.step([])
        return Fit.stored([one for one in run.sent if isinstance(one, Weights) and one.arrays][-1].arrays).absorbing

    before = absorbing_after()
    assert absorbing_after(falling) == before
    assert absorbing_after(LabelNotice(run.database.counts().revision, True, Clearance(9, 9, True)), falling) < before


def test_a_run_that_is_extended_by_any_count_trains_in_proportion(tmp_path):
    options = QUICK_LINE | {"million_timesteps": 0.002, "n_prefs": 42, "n_initial_prefs": 12, "reward_batches": 20}
    run = rlhp.train(LINE, synthetic_prefs=True, log_dir=tmp_path, **options, **MLP)
    before = metrics(tmp_path)["reward/labels"][-1][0]
    run.resume(n_prefs=53)  # a round of ten and a round of one
    assert 14 <= metrics(tmp_path)["reward/labels"][-1][0] - before <= 22


PICTURES = {"env": SIGNAL, "env_kwargs": {"sees": "channels_first"}, "segment_length": 1, "reward_form": "transition"}
DOT = {"env": "MovingDotNoFrameskip-v0"}


def test_a_teacher_of_progress_is_understood_from_its_first_labels(rig):
    """A fit that starts by following the levels explains these labels poorly, and sometimes with the wrong sign."""
    run = rig(segments=120, **DOT)
    run.label(30)
    run.tell()
    assert run.correlations().min() > 0.8


# Half of these labels are ties, and a warning needs 40 others that are held out.
BY_HEART = PICTURES | {"reward_network": "small_cnn", "n_initial_epochs": 40, "holdout": 0.33}


@pytest.mark.parametrize(
    ("options", "flipped", "warns"),
    [({}, 0.5, True), ({}, 0.1, False), (BY_HEART, 0.5, True)],
    ids=["coin flips", "one mistake in ten", "coin flips learned by heart"],
)
def test_it_warns_where_no_fit_explains_the_labels_until_they_are_mended(rig, options, flipped, warns):
    run = rig(segments=600, round_size=100, **options)
    run.label(280)
    sided = [label for label in run.database.labels() if label.choice != "equal"]
    wrong = [sided[i] for i in run.rng.permutation(len(sided))[: round(flipped * len(sided))]]
    with run.database.transaction():
        for label in wrong:
            run.database.correct(label.id, opposite(label.choice))
    run.tell()
    assert [text.startswith("No reward explains the labels") for text in run.warnings] == [True] * warns

    with run.database.transaction():
        for label in wrong:
            run.database.correct(label.id, label.choice)
    run.label(40)
    run.tell()
    assert run.warnings[1:] == [None] * warns


def test_a_careless_labeller_is_named_and_coin_flips_alone_give_no_confidence(rig):
    run, coin = rig(segment_length=10, round_size=40), np.random.default_rng(1)

    def newest(kind):
        run.tell()
        return [message for message in run.sent if isinstance(message, kind)][-1]

    run.label(40, lambda recording: coin.random(), "a coin")
    assert newest(Weights).confidence < 0.5 and newest(LabellerModels).careless == []
    run.label(80)
    assert newest(Weights).confidence == 1 and newest(LabellerModels).careless == ["a coin"]
    assert run.correlations().min() > 0.95


def test_best_is_the_newest_finished_round(rig):
    run = rig(segment_length=10, reward_network="mlp")
    run.label(5)
    run.tell()
    run.component.save()
    noisy = np.random.default_rng(1)
    for _ in range(2):
        run.label(20, lambda recording: recording.true_return + 3 * noisy.normal())
        run.tell()
    run.component.save()
    finished = by_name(run.component.training.ensemble.members)
    assert run.logged("held_out_accuracy")[0] == 1 > run.logged("held_out_accuracy")[-1]

    run.label(10)
    run.component.step([LabelNotice(run.database.counts().revision, True, Clearance(1, 1, True))])
    run.component.save()
    best, last = (checkpoints.read(run.job.folder.reward_checkpoints.path / name) for name in ("best", "last"))
    assert last.values["progress"]["batches"] > best.values["progress"]["batches"]
    np.testing.assert_equal({name: best.arrays[f"model/{name}"] for name in finished}, finished)


def test_with_an_older_database_put_back_new_labels_are_trained_on(tmp_path):
    folder, options = tmp_path / "run", QUICK_LINE | {"million_timesteps": 0.004, "n_prefs": 10}
    run = rlhp.train(LINE, synthetic_prefs=True, log_dir=folder, **options)
    older = shutil.copy(folder / "preferences.db", tmp_path)
    run.resume(n_prefs=30)
    for total in (None, 20):
        shutil.copy(older, folder)
        before = metrics(folder)["reward/labels"][-1][0]
        run.resume(n_prefs=total)
        step, trained_on = metrics(folder)["reward/labels"][-1]
        assert step > before and trained_on == metrics(folder)["labels/count"][-1][1] == (total or 10)
