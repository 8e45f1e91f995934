"""Bad input gets status 2, a line or two, and no folder."""

import importlib.util
import signal
import socket
import subprocess
import sys

import pytest

from rlhp import cli
from rlhp.cli.parser import parse
from rlhp.config.modes import Mode
from rlhp.runs.setup.new import new_run
from rlhp.runs.setup.settings import resolve
from rlhp.runtime.spawning import STOP_SIGNALS
from tests.support.parts import given, job_in
from tests.support.runs import ROOT, TRAIN
from tests.support.toys import AWKWARD, LINE

SYNTHETIC = [TRAIN, "--synthetic_prefs"]


@pytest.fixture
def refused(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}

    def refused(*words):
        before = sorted(tmp_path.rglob("*"))
        with pytest.raises(SystemExit) as caught:
            cli.main([str(word) for word in words])
        message = capsys.readouterr().err
        assert caught.value.code == 2, message
        assert len(message.splitlines()) <= 2
        assert sorted(tmp_path.rglob("*")) == before
        return message

    yield refused
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.mark.parametrize(
    ("words", "mend"),
    [
        ([], "Give a command"),
        (["train_policy"], "Did you mean train_policy_with"),
        ([*SYNTHETIC, "Pendulm-v1"], "Did you mean Pendulum-v1"),
        ([*SYNTHETIC, "Pendulum-v0"], "Did you mean Pendulum-v1"),
        ([*SYNTHETIC, "nowhere:Thing-v0"], "nowhere"),
        ([*SYNTHETIC, "tests.support.toys:Nothing"], "gymnasium.register"),
        ([*SYNTHETIC, AWKWARD, "--env_kwargs", '{"sees": "text"}'], "Wrap it to give Box or Discrete"),
        ([*SYNTHETIC, AWKWARD, "--env_kwargs", '{"old": "reset"}'], "old gym API"),
        ([*SYNTHETIC, AWKWARD, "--env_kwargs", '{"old": "step"}'], "old gym API"),
        ([*SYNTHETIC, "tests.support.toys:Colours-v0", "--observe", "render"], "rgb_array"),
        ([*SYNTHETIC, "--observe", "both"], "Leave out --observe"),
        ([TRAIN, LINE, "--teacher", "orakle"], "module:function"),
        ([TRAIN, LINE, "--teacher", "nowhere:judge"], "Cannot import nowhere"),
        ([TRAIN, LINE, "--teacher", "tests.support.toys:nobody"], "has no nobody"),
        (["watch", "nothing"], "--random"),
        (["watch", LINE, "--random"], "--video"),
        (["watch", LINE, "--random", "--video", "a.avi"], ".mp4 or .gif"),
        (["export_prefs", ".", "a.xlsx"], ".csv, .jsonl or .npz"),
        (["export_queries", ".", "out", "--n", "0"], "at least 1"),
        ([*SYNTHETIC, "--n-pref", "3"], "Did you mean --n_prefs"),
        ([*SYNTHETIC, "--n_prefs"], "expected one argument"),
        ([*SYNTHETIC, "--n_prefs", "many"], "--n_prefs: n_prefs cannot be 'many'"),
        ([*SYNTHETIC, "--n_envs", "-1"], "greater than or equal to 1"),
        ([*SYNTHETIC, "--algo", "dqn"], "a2c, ppo, sac, or module:name"),
        ([*SYNTHETIC, "--env_kwargs", "{g: 1}"], "JSON object"),
        ([*SYNTHETIC, "Pendulum-v1", "--env_kwargs", '{"mass": 1}'], "Check --env_kwargs"),
        ([*SYNTHETIC, "Pendulum-v1", "--policy_network", "nature_cnn"], "must be mlp"),
        ([*SYNTHETIC, "Pendulum-v1", "--segment_length", "201"], "200 steps"),
        ([*SYNTHETIC, "--n_prefs", "0"], "--load_prefs_dir"),
        ([*SYNTHETIC, "--n_initial_prefs", "500", "--n_prefs", "100"], "Raise --n_prefs"),
        ([*SYNTHETIC, "--max_segs", "1e12"], "Lower --max_segs"),
        ([*SYNTHETIC, "--steps_per_update", "1e9"], "--steps_per_update"),
        ([*SYNTHETIC, "--reward_batch_size", "1e7", "--n_prefs", "1e7", "--max_prefs", "1e7"], "memory"),
        ([*SYNTHETIC, "--config", "none.toml"], "none.toml"),
        ([*SYNTHETIC, "--load_prefs_dir", "none"], "There is no folder"),
        ([*SYNTHETIC, "--load_policy_ckpt_dir", "."], "holds no run"),
        ([*SYNTHETIC, "--log_dir", f"{ROOT}/run.py"], "is a file"),
        ([*SYNTHETIC, "--log_dir", f"{ROOT}/run.py/inside"], "Choose another --log_dir"),
        ([*SYNTHETIC, "--run_name", "../out"], "leaves runs/"),
        ([TRAIN, "--ui", "window"], "--synthetic_prefs"),
        ([TRAIN, "tests.support.toys:Colours-v0", "--test_mode"], "--synthetic_prefs"),
        (["pretrain_reward_predictor"], "--load_prefs_dir"),
        (["resume", "."], "holds no run"),
        (["resume", ".", "--seed", "1"], "no flag --seed"),
        (["evaluate", ".", "--episodes", "0"], "at least 1"),
    ],
)
def test_bad_input(refused, words, mend):
    assert mend in refused(*words)


def test_a_missing_extra_is_named(refused, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert "pip install '.[mujoco]'" in refused(*SYNTHETIC, "HalfCheetah-v5")


def test_a_busy_port_is_reported_first(refused):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "is in use" in refused(TRAIN, "--port", busy.getsockname()[1])


def test_a_run_is_never_overwritten_nor_loaded_into_another_environment(refused, tmp_path):
    with job_in(tmp_path / "a", env=LINE, synthetic_prefs=True):
        assert "Another rlhp is writing" in refused("resume", "a")
        assert "already holds a run" in refused(*SYNTHETIC, "--log_dir", "a")
        (tmp_path / "a" / "summary.json").write_text('{"format_version": 1, "status": "finished"}')
    assert "already holds a run" in refused(*SYNTHETIC, "--log_dir", "a")
    assert "observation_shape [1], not [4, 84, 84]" in refused(*SYNTHETIC, "--load_prefs_dir", "a")
    assert "has no labels" in refused(*SYNTHETIC, LINE, "--load_prefs_dir", "a")
    assert "has no policy checkpoint" in refused("evaluate", "a")


def test_a_folder_whose_making_was_killed_can_be_used_again(tmp_path):
    for name in (".creating", "config.toml", "preferences.db", "notes.txt"):
        (tmp_path / name).write_text("left over")
    with job_in(tmp_path, env=LINE, synthetic_prefs=True):
        assert {path.name for path in tmp_path.glob("[!.]*")} == {
            "config.toml",
            "preferences.db",
            "run.json",
            "notes.txt",
        }
        assert not (tmp_path / ".creating").exists()


def test_flags_win_over_the_file_and_that_over_the_preset(tmp_path):
    (tmp_path / "s.toml").write_text('env = "Pendulum-v1"\nn_prefs = 7\nseed = 3\nbatchnorm = true')
    _, arguments = parse([TRAIN, "--config", str(tmp_path / "s.toml"), "--n-prefs=9", "--no-batchnorm"])
    settings, _ = resolve(arguments.given)
    assert (settings.learner.algo, settings.run.seed, settings.labels.n_prefs, settings.reward.network.batchnorm) == (
        "ppo",
        3,
        9,
        False,
    )


def test_the_preset_gives_way_to_flags_that_it_would_contradict():
    settings, _ = resolve(given(n_initial_prefs=500, segment_length=80, algo="ppo"))
    assert (settings.labels.n_prefs, settings.acting.train_episode_steps, settings.acting.steps_per_update) == (
        620,
        80,
        25,
    )


def test_ignored_settings_are_named(tmp_path):
    warnings = []
    with new_run(Mode.ORIGINAL_REWARDS, given(log_dir=tmp_path, n_prefs=5, ppo_clip=0.1, lr=0.1), [], warnings.append):
        assert [warning.split(" is ignored")[0] for warning in warnings] == ["n_prefs", "ppo_clip"]


def test_the_weight_of_a_games_actions_is_named_where_the_network_has_none(tmp_path):
    warnings = []
    with new_run(
        Mode.PREFERENCES, given(log_dir=tmp_path, synthetic_prefs=True, reward_game_actions=0.5), [], warnings.append
    ):
        assert warnings == ["reward_game_actions is ignored, because --reward_network is distances."]


def test_neither_the_supervisor_nor_the_preference_process_loads_tensorflow():
    modules = "rlhp.cli.parser, rlhp.runs.output.console, rlhp.runs.setup.new, rlhp.runs.wiring.preferences"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; sys.exit('tensorflow' in sys.modules)"], check=True)
