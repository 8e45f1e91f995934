"""Whole runs must learn, and their controls must not."""

import json
import socket
from urllib.request import urlopen

import numpy as np
import pytest
from PIL import Image

from rlhp.core.seeding import evaluation_seed
from rlhp.envs.moving_dot import best_return
from rlhp.preferences.teachers import synthetic
from rlhp.storage import checkpoints
from rlhp.video import mp4
from tests.support.blind_teacher import further_right
from tests.support.runs import TRAIN, assert_no_doubled_step, final_state, here, labels, metrics, rlhp, summary
from tests.support.telling import TELLING
from tests.support.toys import LEAN, LINE, SHORT


def test_the_readmes_command_learns_moving_dot_and_leaves_a_whole_run_folder(tmp_path):
    output = rlhp(TRAIN, "--synthetic_prefs", cwd=tmp_path)
    (run,) = (tmp_path / "runs").iterdir()
    result = summary(run)
    assert result["true_return"] >= 0.9 * np.mean([best_return(evaluation_seed(0) + i) for i in range(100)])
    assert (result["status"], result["labels"], result["steps"]) == ("finished", 150, 144_000)
    assert result["steps_per_second"] > 0 and result["versions"]["tensorflow"] and TRAIN in result["command"]

    starts = (
        TRAIN,
        "Settings",
        "Run folder",
        "policy: ",
        "warning: The final reward clearly prefers",  # seldom, since the processes run at their own pace
        "Finished",
        "True return",
        "Progress",
        "Reward accuracy",
        "In runs/",
    )
    assert all(line.startswith(starts) for line in output.splitlines()), output
    assert "step 144,000 is better than at the start" in output
    assert Image.open(run / "curves.png").width > 1000
    assert mp4.decode((run / "policy.mp4").read_bytes()).shape == (250, 210, 160, 3)
    assert len({frozenset((label.left, label.right)) for label in labels(run)}) == 150
    assert {label.source for label in labels(run)} == {"synthetic"}
    assert_no_doubled_step(run)
    assert metrics(run).keys() >= {
        *(f"policy/{kind}_return_{statistic}" for kind in ("true", "predicted") for statistic in ("mean", "max")),
        *(f"policy/{name}" for name in ("episodes", "episode_length", "entropy", "learning_rate", "steps_per_second")),
        *("policy/policy_loss", "policy/value_loss", "labels/count", "labels/pool_size"),
        *("reward/loss", "reward/held_out_accuracy", "reward/new_label_accuracy"),
    }

    scored = json.loads(here("evaluate", run / "policy_checkpoints" / "last", "--json"))
    assert (scored["mean"], scored["episodes"], scored["mean_length"]) == (result["true_return"], 100, 250)
    assert abs(json.loads(here("evaluate", run, "--random", "--json", "--episodes", 20, "--seed", 5))["mean"]) < 10


def test_the_inverted_teacher_teaches_the_pole_to_fall(tmp_path):
    here(
        TRAIN,
        "CartPole-v1",
        "--teacher",
        "inverted",
        "--million_timesteps",
        0.03,
        "--n_rounds",
        4,
        *LEAN,
        "--log_dir",
        tmp_path,
    )
    assert summary(tmp_path)["true_return"] < 12


def test_the_baseline_learns_continuous_actions_with_tensorboard_beside_it(start, tmp_path):
    run = start(
        "train_policy_with_original_rewards",
        "Pendulum-v1",
        "--million_timesteps",
        0.1,
        "--no_video",
        "--tensorboard",
        "--log_dir",
        tmp_path,
    )
    link, port = run.says(r"TensorBoard: (http://\S+:(\d+)/)").groups()
    run.until(lambda: b"policy/entropy" in urlopen(f"{link}data/plugin/scalars/tags").read(), "curves in TensorBoard")
    run.ends()
    assert summary(tmp_path)["true_return"] > -400
    assert not any("predicted" in name for name in metrics(tmp_path))
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(port)))


def test_gather_then_pretrain_then_train_without_a_new_label(tmp_path):
    gathered, pretrained, trained = (tmp_path / name for name in ("a b", "é", "c"))
    here(
        "gather_initial_prefs",
        LINE,
        "--synthetic_prefs",
        "--n_initial_prefs",
        30,
        "--segment_length",
        10,
        "--log_dir",
        gathered,
    )
    before = {path: path.read_bytes() for path in gathered.rglob("*") if path.is_file()}
    here("pretrain_reward_predictor", LINE, "--load_prefs_dir", gathered, "--log_dir", pretrained)
    assert {path: path.read_bytes() for path in gathered.rglob("*") if path.is_file()} == before
    assert summary(gathered)["labels"] == summary(pretrained)["labels"] == 30

    loading = ["--load_reward_predictor_ckpt_dir", pretrained / "reward_predictor_checkpoints", "--n_prefs", 0]
    here(TRAIN, LINE, *SHORT, *LEAN, *loading, "--log_dir", trained)
    assert summary(trained)["labels"] == 0
    assert summary(trained)["true_return"] > 20
    assert metrics(trained)["policy/success_rate"][-1][1] > 0.5

    misfit = here(TRAIN, LINE, *LEAN, *loading, "--reward_network", "mlp", "--log_dir", tmp_path / "d", status=2)
    assert "missing: member0" in misfit
    assert not (tmp_path / "d").exists()

    again = ["--load_policy_ckpt_dir", trained, "--test_mode", "--eval_episodes", 100, "--lr", 1e-9, *LEAN]
    here("train_policy_with_original_rewards", LINE, *again, "--log_dir", tmp_path / "e")
    assert summary(tmp_path / "e")["true_return"] > 20


def test_lockstep_repeats_itself_from_a_runs_own_settings_whenever_checkpoints_fall(tmp_path):
    a, b = tmp_path / "a", tmp_path / "b"
    here(TRAIN, "--synthetic_prefs", *LEAN, "--test_mode", "--dropout", 0.1, "--log_dir", a)
    assert "warning" not in here(TRAIN, "--config", a / "config.toml", "--ckpt_seconds", 0.01, "--log_dir", b)
    first, second = ({k: v for k, v in metrics(run).items() if "per_second" not in k} for run in (a, b))
    assert len(first) > 15
    assert first == second
    assert final_state(a) == final_state(b)


@pytest.fixture
def with_and_without_noise(tmp_path, monkeypatch):
    """Two runs on an environment that also tells its reward in `info`. The teacher judges by position."""
    monkeypatch.setattr(synthetic, "oracle", further_right)

    def train(*words):
        runs = {tmp_path / "true": {}, tmp_path / "noise": {"noise": 1}}
        for run, kwargs in runs.items():
            small = ["--synthetic_prefs", *LEAN, "--test_mode", "--env_kwargs", json.dumps(kwargs)]
            here(TRAIN, TELLING, *words, *small, "--log_dir", run)
        return runs

    return train


def test_a_term_that_names_the_true_reward_shows_it_to_both_learners(with_and_without_noise):
    """So the next test can fail."""
    a, b = with_and_without_noise("--algo", "ppo", "--term", "info.reward", "--only_terms")
    assert all(one != other for one, other in zip(final_state(a), final_state(b), strict=True))


@pytest.mark.parametrize(
    "words", [["ppo", "--scout_share", 0.5], ["sac", "--term", "info.x", "ever(info.far)"]], ids=["ppo", "sac"]
)
def test_no_learner_sees_the_true_reward(with_and_without_noise, words):
    """Whatever the environment pays, all that is learned stays the same, even where terms name other entries."""
    a, b = with_and_without_noise("--algo", *words)
    assert metrics(a)["policy/true_return_mean"] != metrics(b)["policy/true_return_mean"]
    assert final_state(a) == final_state(b)
    assert [(x.left, x.right, x.choice) for x in labels(a)] == [(x.left, x.right, x.choice) for x in labels(b)]
    best = [checkpoints.read(run / "policy_checkpoints" / "best").values["progress"]["steps"] for run in (a, b)]
    assert best[0] == best[1]


@pytest.mark.parametrize(
    "words",
    [
        ["PongNoFrameskip-v4", "--n_preds", 1, "--eval_episodes", 1, "--no_video"],
        ["tests.support.toys:Colours-v0", "--algo", "ppo", "--batchnorm", "--query", "uniform", *LEAN],
    ],
)
def test_other_pictures_run(tmp_path, words):
    here(TRAIN, *words, "--synthetic_prefs", "--test_mode", "--log_dir", tmp_path)
    assert (summary(tmp_path)["steps"], summary(tmp_path)["labels"]) == (2000, 12)


@pytest.mark.parametrize(("teacher", "sign"), [("oracle", 1), ("inverted", -1)])
def test_the_papers_preset_learns_from_vectors(tmp_path, teacher, sign):
    sizes = ["--n_prefs", 60, "--n_rounds", 3, "--million_timesteps", 0.03, "--steps_per_update", 50]
    sizes += [
        "--reward_l2",
        1,
    ]  # far too strong, so it must adapt. From near its mark, rounding decides whether it moves
    # In a process of its own, since this one's threads, and so its rounding, depend on the tests before.
    rlhp(TRAIN, LINE, "--preset", "paper", "--teacher", teacher, *sizes, *LEAN, "--log_dir", tmp_path)
    assert sign * summary(tmp_path)["true_return"] > 20
    assert len({value for _, value in metrics(tmp_path)["reward/l2"]}) > 1


def test_the_papers_preset_learns_from_pictures(tmp_path):
    """The paper's networks, with dropout and batch normalisation. Random play scores 180, and the best 210."""
    sizes = ["--n_prefs", 70, "--n_initial_prefs", 60, "--n_rounds", 1, "--n_initial_epochs", 40, "--segment_length", 3]
    sizes += ["--million_timesteps", 0.004, "--gamma", 0.3, "--eval_episodes", 10]
    here(
        TRAIN,
        "tests.support.toys:Colours-v0",
        "--env_kwargs",
        '{"shape": [20, 20, 3]}',
        "--preset",
        "paper",
        "--synthetic_prefs",
        *sizes,
        *LEAN,
        "--log_dir",
        tmp_path,
    )
    assert summary(tmp_path)["true_return"] > 205
