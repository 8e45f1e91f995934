"""Runs that start from something: a policy, recorded episodes, the task's reward, or an earlier teacher."""

import shutil

import numpy as np
import pytest

import rlhp
from rlhp.storage import checkpoints
from rlhp.storage.database import Database
from tests.support.datasets import collected, gliding
from tests.support.parts import QUICK_LINE
from tests.support.runs import here, labels, metrics
from tests.support.toys import GLIDE, LINE, further_right

LEAN = {"lockstep": True, "video": False}
PLACES = np.float32([[-0.8], [-0.5], [0.0], [0.6], [0.9]])


def to_a_third(observation):
    return np.clip(20 * (0.3 - observation), -3, 3)


class Predicts:
    def predict(self, observation, state=None, deterministic=False):
        assert deterministic and observation.shape == (1,)
        return np.array(int(observation[0] < 0.3)), state


def first_shown(folder):
    """The segments of the labels that came before any training."""
    with Database(folder / "preferences.db") as database:
        first = [label for label in database.labels() if label.policy_step == 0]
        return [database.segment(side) for label in first for side in (label.left, label.right)]


@pytest.mark.parametrize(("env", "policy"), [(GLIDE, to_a_third), (LINE, Predicts())], ids=["sac", "ppo"])
def test_the_first_clips_show_the_start_policy_and_the_first_updates_keep_it(tmp_path, env, policy):
    events = []
    run = rlhp.train(
        env, start_policy=policy, teacher="oracle", test_mode=True, log_dir=tmp_path, callback=events.append, **LEAN
    )
    moves = [np.diff(abs(segment.observations[[0, -1], 0] - 0.3)).item() for segment in first_shown(tmp_path)]
    assert max(moves) < 0.1 and min(moves) < -0.3
    assert (run.act(PLACES).ravel() > 0.5).tolist() == [True, True, True, False, False]
    assert [event["steps"] > 0 for event in events if event["event"] == "cloned"] == [True]
    assert rlhp.load(tmp_path).resume(million_timesteps=0.0024).summary["steps"] == 2400  # with no start policy


def test_a_start_policy_that_cannot_act_is_refused_before_any_folder_is_made(tmp_path):
    for policy, cause in [
        (lambda observation: 1 / 0, "ZeroDivisionError"),
        (lambda observation: [1.0, 2.0], r"gave \[1.0, 2.0\], which is no action of Box"),
        (lambda observation: [np.nan], "no action"),
        (7, "is a int|start_policy"),
        ("model.zip", "module:name"),
        ("tests.support.toys:missing", "missing"),
    ]:
        with pytest.raises(rlhp.UsageError, match=cause):
            rlhp.train(GLIDE, start_policy=policy, teacher="oracle", log_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def by_reward_less_effort(left, right):
    """For Glide. It checks what it is given."""
    for side in (left, right):
        np.testing.assert_allclose(side.rewards, side.observations[:, 0], atol=1e-6)
        assert [info["is_success"] for info in side.infos] == (side.observations[:, 0] > 0.9).tolist()
    a, b = (side.rewards.mean() - 0.5 * (side.actions**2).mean() for side in (left, right))
    return "left" if a > b else "right"


def test_the_tasks_reward_is_kept_and_the_labels_add_only_the_style(tmp_path):
    settings = QUICK_LINE | {"n_prefs": 60, "algo": "ppo", "reward_changes": False}
    run = rlhp.train(GLIDE, task_reward_weight=3, teacher=by_reward_less_effort, log_dir=tmp_path, **settings)
    still, pushing = (run.reward(PLACES, np.full((5, 1), push), PLACES) for push in (0, 2))
    assert (still - pushing).min() > 3 * np.ptp(still)
    assert run.summary["true_return"] > 8  # standing still gives 0
    curves = metrics(tmp_path)
    assert curves["policy/true_return_mean"] != curves["policy/predicted_return_mean"]


def weights(folder):
    kinds = ("policy_checkpoints", "reward_predictor_checkpoints")
    return [{k: v.tobytes() for k, v in checkpoints.read(folder / kind / "last").arrays.items()} for kind in kinds]


def test_a_data_set_is_labelled_and_learned_from_but_never_its_rewards(tmp_path):
    for name, noise in (("true", None), ("noise", 1)):
        data = collected(tmp_path, f"{name}-v0", gliding(2.5, 0), noise=noise)
        given = {"dataset": data, "demonstrations": data, "teacher": further_right, "test_mode": True, **LEAN}
        rlhp.train(GLIDE, log_dir=tmp_path / name, **given)
    assert weights(tmp_path / "true") == weights(tmp_path / "noise")
    assert {float(action) for segment in first_shown(tmp_path / "true") for action in segment.actions.flat} == {2.5}


def test_a_reward_is_learned_from_a_data_set_with_no_interaction(tmp_path):
    data = collected(tmp_path, "mixed-v0", gliding(0, 3), episodes=12)
    flags = "--synthetic_prefs", "--n_initial_prefs", 30, "--segment_length", 10, "--lockstep"
    here("gather_initial_prefs", GLIDE, "--dataset", data, *flags, "--log_dir", tmp_path / "labels")
    recorded = {float(a) for a in np.load(tmp_path / "labels/recorded/dataset.npz")["observations"].flat}
    assert all({*map(float, segment.observations.flat)} <= recorded for segment in first_shown(tmp_path / "labels"))
    shutil.rmtree(data)
    here("pretrain_reward_predictor", GLIDE, "--load_prefs_dir", tmp_path / "labels", "--log_dir", tmp_path / "b")
    assert (np.diff(rlhp.load(tmp_path / "b").reward(PLACES, np.zeros((5, 1)), PLACES)) > 0).all()


@pytest.mark.parametrize(("teacher", "sign"), [(lambda a, b: "equal", 1), ("inverted", -1)], ids=["ties", "inverted"])
def test_demonstrations_count_until_the_labels_say_otherwise(tmp_path, teacher, sign):
    data = collected(tmp_path, "shown-v0", lambda seen: 1, LINE, episodes=5)
    options = QUICK_LINE | {"n_prefs": 60}  # with 40, they overrule the demonstrations only when the run is nearly over
    run = rlhp.train(LINE, demonstrations=data, teacher=teacher, log_dir=tmp_path / "run", **options)
    back, forth = run.reward([[-0.5], [0.5]], [0, 1], [[-0.53], [0.53]])
    assert sign * (forth - back) > 0.05
    assert sign * run.summary["true_return"] > 20


def test_a_change_of_mind(tmp_path):
    old = rlhp.train(LINE, teacher="oracle", log_dir=tmp_path / "old", **QUICK_LINE | {"million_timesteps": 0.004})
    flags = "--teacher", "tests.support.toys:further_right", "--instructions", "Go <right>.", "--n_prefs", 44
    assert "40 earlier labels will count only" in here("resume", old.path, *flags)
    assert [label.labeller for label in labels(old.path)][39:41] == ["oracle", "tests.support.toys:further_right"]
    assert 'instructions = "Go <right>."' in (old.path / "config.toml").read_text()

    new = rlhp.train(LINE, teacher="inverted", load_policy_ckpt_dir=old.path, log_dir=tmp_path / "new", **QUICK_LINE)
    assert np.mean([segment.actions for segment in first_shown(new.path)]) > 0.7
    assert new.summary["true_return"] < -20 and (new.summary["labels"], len(labels(old.path))) == (40, 44)


def test_a_started_run_goes_on_beside_the_caller(tmp_path):
    events = []
    live = rlhp.start(LINE, ui="web", log_dir=tmp_path, callback=events.append, test_mode=True)
    assert live.status == "starting" and "token=" in live.url
    with pytest.raises(TimeoutError):
        live.wait(0.1)
    assert live.stop().summary["status"] == live.status == "interrupted"

    run = rlhp.load(tmp_path).resume(teacher="oracle", callback=events.append)
    sent = [event for event in events if event["event"] == "metrics"]
    assert [event["step"] for event in sent] == sorted(event["step"] for event in sent)
    entropy = [(e["step"], e["values"]["policy/entropy"]) for e in sent if "policy/entropy" in e["values"]]
    assert entropy == metrics(run.path)["policy/entropy"] and any("reward/loss" in e["values"] for e in sent)
    with pytest.raises(rlhp.UsageError, match="Did you mean n_prefs"):
        rlhp.start(LINE, n_pref=3)
