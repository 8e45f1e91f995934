"""Awkward environments work, or say why not."""

import json
import re

import numpy as np
import pytest

import rlhp
from examples.teach_from_videos import Client
from rlhp.core.segments import Capture
from rlhp.envs.acting import random_policy
from rlhp.envs.make import make_batch
from rlhp.exchange.saved_model import export
from rlhp.networks.backends.tensorflow import tf
from rlhp.terms.memory import LIBRARY_MEMORY
from rlhp.terms.room import SPARE_MEMORY
from rlhp.video import mp4
from tests.support.awkward import named
from tests.support.parts import QUICK_LINE, job_in, settings_for, spec_of
from tests.support.runs import TRAIN, labels, metrics, summary
from tests.support.runs import rlhp as command
from tests.support.toys import AWKWARD, ENDLESS, LINE, further_right, longer_bar


def test_with_no_reward_it_learns_from_a_teacher_and_logs_no_true_return(tmp_path, capsys):
    run = rlhp.train(AWKWARD, env_kwargs={"pays": False}, teacher=further_right, log_dir=tmp_path, **QUICK_LINE)
    assert run.summary["evaluation"]["success_rate"] > 0.9
    assert "policy/predicted_return_mean" in metrics(tmp_path)
    assert not any("true_return" in name for name in metrics(tmp_path))
    said = capsys.readouterr()
    assert "true return" not in said.out.lower() and "paid nothing" in said.out and "no reward" not in said.err


def test_the_oracle_is_warned_of_when_there_is_no_reward(tmp_path, capsys):
    rlhp.train(
        AWKWARD,
        env_kwargs={"pays": False},
        synthetic_prefs=True,
        test_mode=True,
        log_dir=tmp_path,
        lockstep=True,
        video=False,
    )
    assert "gave no reward in 1,000 random steps" in capsys.readouterr().err


def test_episodes_shorter_than_a_segment(tmp_path):
    run = rlhp.train(ENDLESS, env_kwargs={"cut": 7}, synthetic_prefs=True, log_dir=tmp_path, **QUICK_LINE)
    assert run.summary["evaluation"]["mean_length"] == 7
    assert run.summary["evaluation"]["action_counts"]["1"] > 0.9 * 700


def test_settings_follow_the_frame_rate_and_the_episodes():
    chosen = {env: settings_for(env)[0] for env in (ENDLESS, LINE, "Acrobot-v1", "LunarLander-v3", "FrozenLake-v1")}
    assert [settings.labels.segment_length for settings in chosen.values()] == [25, 25, 25, 50, 10]
    assert [settings.learner.gamma for settings in chosen.values()] == [0.99, 0.95, 0.995, 0.995, 0.975]
    assert [settings.learner.scale_rewards for settings in chosen.values()] == [False, False, True, True, False]
    assert (chosen[ENDLESS].acting.train_episode_steps, chosen[ENDLESS].training.eval_episodes) == (1000, 5)


@pytest.mark.parametrize("kwargs", [{"drift": 0}, {"drift": 70}, {"hidden": True}])
def test_clips_are_true_where_a_replay_would_not_be(tmp_path, capsys, kwargs):
    """The teacher checks each clip. With a late drift, the first replays hold."""
    options = QUICK_LINE | {"n_prefs": 12, "million_timesteps": 0.004, "video": True, "min_segments_to_test": 200}
    rlhp.train(AWKWARD, env_kwargs=kwargs, teacher=longer_bar, log_dir=tmp_path, **options)
    assert "captured live" in capsys.readouterr().err
    assert len(labels(tmp_path)) == 12
    assert len(mp4.decode((tmp_path / "policy.mp4").read_bytes())) == 100


@pytest.mark.parametrize(("kwargs", "captured"), [({}, False), ({"drift": 0}, True), ({"hidden": True}, True)])
def test_for_a_person_that_is_found_at_the_start(tmp_path, kwargs, captured):
    with job_in(tmp_path, env=AWKWARD, env_kwargs=kwargs, ui="web") as job:
        job.site.listener.close()
        assert (job.capture is Capture.FRAMES) == captured


def test_workers_give_the_same_steps_as_one_process():
    spec, runs = spec_of(LINE), []
    for workers in (0, 3):
        envs, act = make_batch(spec, 5, 0, workers=workers), random_policy(spec, np.random.default_rng(0))
        observations = envs.reset(range(5))
        steps = [envs.step(act(observations, None)) for _ in range(120)]
        runs.append(([(s.observations.tolist(), s.successes) for s in steps], list(envs.episode_seeds)))
        envs.close()
    assert runs[0] == runs[1]
    assert any(successes for _, successes in runs[0][0])


def test_a_workers_error_comes_with_its_place(tmp_path):
    envs = make_batch(spec_of(LINE, {"fault": "raise", "trigger": str(tmp_path / "now")}), 2, 0, workers=2)
    envs.reset([0, 1])
    (tmp_path / "now").touch()
    with pytest.raises(rlhp.RunError, match=r"the wheel came off \(raised in step, .*toys.py"):
        envs.step(np.array([0, 0]))
    envs.close()


@pytest.mark.parametrize("kind", ["Shared", "Reusing", "Exclusive", "Worded"])
def test_it_learns_and_reopens(tmp_path, kind):
    kwargs = {"lock": str(tmp_path / "lock")} if kind == "Exclusive" else {}
    options = QUICK_LINE | {"n_envs": 4, "steps_per_update": 200, "eval_episodes": 8, "video": kind == "Exclusive"}
    run = rlhp.train(named(kind), env_kwargs=kwargs, synthetic_prefs=True, log_dir=tmp_path / "run", **options)
    assert run.summary["evaluation"]["action_counts"]["1"] > 0.9 * 400
    assert (run.path / "policy.mp4").exists() == options["video"]
    env = rlhp.LearnedReward(run.make_env(), run)
    assert np.isfinite(env.step(run.policy(env.reset(seed=0)[0]))[1])
    env.close()


def test_a_person_labels_an_environment_that_allows_one_instance(start, tmp_path):
    kwargs, folder = json.dumps({"lock": str(tmp_path / "lock")}), tmp_path / "run"
    run = start(TRAIN, named("Exclusive"), "--env_kwargs", kwargs, "--test_mode", "--n_prefs", 4, "--log_dir", folder)
    client = Client(run.link)
    for query in client.queries("a"):
        assert len(mp4.decode(client.send("GET", query["left"])[1])) == 25
        client.answer(query["id"], "left", "a")
    assert "allows only one instance" in run.ends() and (folder / "policy.mp4").exists()
    assert json.loads(command("evaluate", folder, "--json"))["mean"] == summary(folder)["true_return"]


@pytest.mark.parametrize("workers", [0, 1])
def test_slow_is_not_hung(tmp_path, workers):
    """Evaluation's resets together take twice the timeout."""
    words = ["--env_kwargs", '{"seconds": 0.2}', "--n_envs", 1, "--million_timesteps", 0.0001, "--n_workers", workers]
    words += ["--eval_episodes", 30, "--hang_timeout", 3, "--algo", "a2c", "--no_video", "--log_dir", tmp_path]
    command("train_policy_with_original_rewards", named("Slow"), *words)
    assert summary(tmp_path)["evaluation"]["episodes"] == 30


@pytest.mark.parametrize("algo", ["a2c", "ppo"])
def test_masks_hold_in_training_in_evaluation_and_in_what_is_taken_away(tmp_path, algo):
    options = QUICK_LINE | {"steps_per_update": 50 if algo == "ppo" else 8, "eval_episodes": 10}
    run = rlhp.train(named("Fenced"), algo=algo, synthetic_prefs=True, log_dir=tmp_path / "run", **options)
    assert run.summary["evaluation"]["action_counts"]["6"] > 50
    export(run._stored.policy, tmp_path / "model")
    model, seen = tf.saved_model.load(tmp_path / "model"), np.float32([[-0.5]])
    assert run.policy(seen[0]) == model(seen).numpy() == model(seen.astype(float)).numpy() == 6
    for mask, action in (([1, 1, 0], 5), ([1, 0, 0], 4)):
        assert run.policy(seen[0], mask=mask) == model(seen, np.int8([mask])).numpy() == action
        assert model(seen, mask=np.array([mask], bool)).numpy() == action
        assert model.signatures["masked"](observation=seen, mask=np.float32([mask]))["actions"].numpy() == action
    with pytest.raises(rlhp.UsageError, match="has 2 flags"):
        run.policy(seen[0], mask=[1, 1])


def test_how_it_is_made_is_stored_with_the_run(tmp_path):
    making = [
        "--wrapper",
        "tests.support.awkward:Doubled",
        "--action_repeat",
        3,
        "--frame_stack",
        2,
        "--clip_size",
        202,
    ]
    words = [
        *making,
        "--hidden_sizes",
        8,
        9,
        10,
        "--test_mode",
        "--synthetic_prefs",
        "--lockstep",
        "--log_dir",
        tmp_path,
    ]
    command(TRAIN, "tests.support.toys:line", *words)
    assert (summary(tmp_path)["steps"], summary(tmp_path)["env_steps"]) == (2000, 6000 - 4 * (500 // 17))
    assert mp4.decode((tmp_path / "policy.mp4").read_bytes()).shape == (17, 30, 202, 3)
    run = rlhp.load(tmp_path).resume(million_timesteps=0.003)
    assert 8800 < run.summary["env_steps"] < 8900 and run.summary["evaluation"]["mean_length"] == 17
    shapes = [array.shape for name, array in run._stored.policy.arrays().items() if re.match("actor.*kernel", name)]
    assert shapes == [(4 + LIBRARY_MEMORY + SPARE_MEMORY, 8), (8, 9), (9, 10), (10, 2)]


def test_answers_that_are_all_ties_bring_a_warning_and_no_accuracy(tmp_path, capsys):
    rlhp.train(LINE, teacher=lambda left, right: "equal", log_dir=tmp_path, **QUICK_LINE | {"million_timesteps": 0.004})
    said = capsys.readouterr()
    assert "Every answer so far is 'equal'" in said.err and "All 40 answers were 'equal'" in said.err
    assert "accuracy" not in said.out


def test_the_one_number_that_matters_is_found_among_noise(tmp_path):
    options = QUICK_LINE | {"eval_episodes": 8, "million_timesteps": 0.032}  # with half, the policy is still learning
    run = rlhp.train(named("Noisy"), synthetic_prefs=True, log_dir=tmp_path, **options)
    assert run.summary["evaluation"]["action_counts"]["1"] > 0.9 * 400
    assert run._stored.ensemble.fit.terms[0].formula.text() == "obs[333]"
    assert (
        settings_for("Humanoid-v5", frame_stack=2)[0].reward.network.inputs > run._stored.settings.reward.network.inputs
    )
