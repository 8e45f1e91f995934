"""Actions that mix switches and amounts, on every route."""

import json
import warnings

import gymnasium as gym
import minari
import numpy as np
import pytest
from gymnasium.vector.utils import concatenate, create_empty_array
from minari.data_collector import EpisodeBuffer

import rlhp
from rlhp.networks.backends.tensorflow import tf
from tests.support.clutch import CLUTCH, Clutch, driver
from tests.support.parts import QUICK_LINE, record, spec_of
from tests.support.runs import here, labels

BRIEF = {"test_mode": True, "lockstep": True, "video": False, "segment_length": 10}
FORWARD = {"drive": (np.float32([10]), 2), "cabin": {"lamps": np.int8([0, 0]), "mirror": np.array(0)}}


def by_thrust(left, right):
    """Judges the actions alone."""
    thrusts = [((side.actions["drive"][0][:, 0] - 5) * (side.actions["drive"][1] == 2)).sum() for side in (left, right)]
    return "left" if thrusts[0] > thrusts[1] else "right"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The environment fails on any action that is outside its space or its mask."""
    folder = tmp_path_factory.mktemp("mixed")
    return rlhp.train(CLUTCH, env_kwargs={"masked": True}, teacher=by_thrust, log_dir=folder, **QUICK_LINE)


def test_ppo_learns_the_switch_and_the_amount(run):
    assert run.summary["true_return"] > 20  # random play scores about 0
    throttle, gear = run.policy(np.float32([0]), mask=run.make_env().reset()[1]["action_mask"])["drive"]
    assert gear == 2 and throttle > 8
    assert [list(counts) for counts in run.summary["evaluation"]["action_counts"]] == [
        ["1", "2", "3"],
        *[["0", "1"]] * 2,
    ]


def test_a2c_learns_the_opposite_from_the_opposite_teacher(tmp_path):
    options = QUICK_LINE | {"algo": "a2c", "steps_per_update": 8, "ppo_epochs": None}
    assert rlhp.train(CLUTCH, teacher="inverted", log_dir=tmp_path, **options).summary["true_return"] < -15


def test_random_play_takes_every_legal_value_and_the_whole_range():
    spec = spec_of(CLUTCH, {"masked": True}, action_repeat=2)
    taken = spec.actions.decode_batch(np.concatenate([r.segment.actions for r in record(spec, 20, 10)]))
    (throttle, gears), cabin = taken["drive"], taken["cabin"]
    assert set(gears) == {1, 2} and {tuple(lamps) for lamps in cabin["lamps"]} == {(0, 0), (1, 0)}
    assert throttle.min() < 1 and throttle.max() > 9 and set(cabin["mirror"]) == {-2, -1, 0, 1, 2}


def test_a_batch_is_as_a_vector_environment_takes_it(run):
    envs = rlhp.LearnedReward(gym.vector.SyncVectorEnv([Clutch] * 3), run)
    before, _ = envs.reset(seed=0)
    after, paid, *_ = envs.step(actions := run.act(before, deterministic=False))
    assert actions in envs.action_space
    np.testing.assert_allclose(run.reward(before, actions, after), paid)
    with pytest.raises(rlhp.UsageError, match="lacks the part"):
        run.reward(before, {"drive": actions["drive"]}, after)


def test_the_wrapper_pays_for_the_switch_and_the_amount(run):
    env = rlhp.LearnedReward(Clutch(), run)

    def paid(throttle, gear):
        env.reset(seed=0)
        return env.step(FORWARD | {"drive": (np.float32([throttle]), gear)})[1]

    assert paid(10, 2) > max(paid(0, 2), paid(10, 1))


def test_a_learner_of_ones_own_is_taught(tmp_path):
    """It has enough steps that those which make segments for the last labels cannot take it to its end."""
    options = {"total_steps": 2000, "teacher": by_thrust, "log_dir": tmp_path, "test_mode": True, "segment_length": 10}
    with rlhp.PreferenceReward(gym.make(CLUTCH), **options) as env:
        env.action_space.seed(0)
        paid = []
        for step in range(2000):
            if step % 50 == 0:
                env.reset()
            paid.append(env.step(env.action_space.sample())[1])
    assert np.std(paid[-50:]) > 0 and len(labels(tmp_path)) == 12


def test_explain_names_each_entry(run):
    inputs = json.loads(here("explain", run.path, "--json"))["inputs"]
    curves = {one["name"]: one["curve"] for one in inputs}
    assert curves.keys() >= {"throttle", "gear"}
    assert (curves["gear"]["of"], curves["gear"]["x"], curves["throttle"]["of"]) == ("choice", [1, 2], "value")


def test_labels_go_out_and_come_back(run, tmp_path):
    here("export_prefs", run.path, tmp_path / "labels.npz")
    arrays = np.load(tmp_path / "labels.npz")
    assert set(arrays["actions.drive.1"].ravel()) == {1, 2} and arrays["actions.drive.0"].shape[1:] == (10, 1)
    brief = "--test_mode", "--lockstep", "--segment_length", 10
    here("gather_initial_prefs", CLUTCH, "--synthetic_prefs", *brief, "--log_dir", tmp_path / "b")
    here("import_prefs", tmp_path / "b", tmp_path / "labels.npz")
    here("export_prefs", tmp_path / "b", tmp_path / "again.npz")
    again = np.load(tmp_path / "again.npz")
    for name in (name for name in arrays if name.startswith("actions")):
        np.testing.assert_array_equal(again[name][again["left"][-40:]], arrays[name][arrays["left"]])


def test_an_exported_policy_gives_the_actions_structure(run, tmp_path):
    here("export_policy", run.path, tmp_path)
    seen = np.float32([[-0.5], [0.5]])
    ours, theirs = (tf.nest.flatten(model(seen)) for model in (tf.saved_model.load(tmp_path), run.act))
    for a, b in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-4)


def test_episodes_are_replayed_for_the_video(run, tmp_path):
    here("watch", run.path, "--video", tmp_path / "episode.gif", "--no_plot")
    assert (tmp_path / "episode.gif").stat().st_size


def demonstrated(root, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(root))
    env, buffers = gym.make(CLUTCH), []
    for seed in range(4):
        first, steps = env.reset(seed=seed)[0], [env.step(driver(None))[:4] for _ in range(50)]
        seen, rewards, terminations, truncations = map(np.array, zip(*steps, strict=True))
        actions = concatenate(env.action_space, [driver(None)] * 50, create_empty_array(env.action_space, 50))
        buffers.append(
            EpisodeBuffer(None, seed, None, np.vstack([first, seen]), actions, rewards, terminations, truncations)
        )
    with warnings.catch_warnings(action="ignore"):
        minari.create_dataset_from_buffers("clutch-v0", buffers, env)
    return root / "clutch-v0"


@pytest.mark.parametrize("start", ["start_policy", "demonstrations"])
def test_a_start_is_cloned(tmp_path, monkeypatch, start):
    given = driver if start == "start_policy" else demonstrated(tmp_path, monkeypatch)
    options = BRIEF | {start: given, "lr": 1e-6}
    action = rlhp.train(CLUTCH, synthetic_prefs=True, log_dir=tmp_path / "run", **options).policy(np.float32([0]))
    assert (action["drive"][1], action["cabin"]["lamps"].tolist(), action["cabin"]["mirror"]) == (2, [1, 0], -1)
    assert action["drive"][0] == pytest.approx(9, abs=0.3)


def test_actors_play_them(tmp_path):
    options = BRIEF | {"lockstep": False, "n_actors": 1, "env_kwargs": {"masked": True}}
    assert rlhp.train(CLUTCH, synthetic_prefs=True, log_dir=tmp_path, **options).summary["steps"] >= 2000


def test_sac_is_refused_by_name(tmp_path):
    with pytest.raises(rlhp.UsageError, match=r"--algo sac needs continuous actions.*Use --algo ppo"):
        rlhp.train(CLUTCH, synthetic_prefs=True, algo="sac", log_dir=tmp_path, **BRIEF)
