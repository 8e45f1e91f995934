"""Terminals that lack letters, and starts that fail."""

import contextlib
import io

import gymnasium as gym
import pytest

import rlhp
from rlhp.runs.output.terminal import Terminal
from rlhp.runtime.messages import Role, Status
from tests.support.runs import here, labels
from tests.support.runs import rlhp as command
from tests.support.toys import LINE

QUICK = {"test_mode": True, "segment_length": 10}
LEAN = {**QUICK, "lockstep": True, "video": False, "eval_episodes": 1, "million_timesteps": 0.0008}
WISH = "Wähle → 右"


def test_a_run_prints_to_any_encoding(tmp_path):
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    with contextlib.redirect_stdout(stream), contextlib.redirect_stderr(stream):
        run = rlhp.train(LINE, synthetic_prefs=True, log_dir=tmp_path / "右", **LEAN)
    assert run.summary["status"] == "finished" and rb"\u53f3" in stream.buffer.getvalue()


def test_live_bars_are_drawn_in_any_encoding(monkeypatch):
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "60"}.items():
        monkeypatch.setenv(name, value)
    stream, status = io.TextIOWrapper(io.BytesIO(), "ascii"), Status(Role.POLICY, "γ" * 80, count=1, total=9, rate=2.0)
    for draw in (lambda bars: bars.show({Role.POLICY: status}, {}), lambda bars: bars.show_share(0.5, "γ" * 80)):
        terminal, before = Terminal(), stream.buffer.tell()
        with contextlib.redirect_stdout(stream), terminal.progress():
            draw(terminal)
        assert rb"\u03b3" in stream.buffer.getvalue()[before:]


def test_files_are_written_whatever_the_locale(tmp_path):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    (tmp_path / "wish.toml").write_text(f'instructions = "{WISH}"', encoding="utf-8")
    flags = ["--synthetic_prefs", "--test_mode", "--lockstep", "--config", tmp_path / "wish.toml"]
    command("gather_initial_prefs", LINE, *flags, "--log_dir", tmp_path / "右", env=ascii_only)
    assert WISH in (tmp_path / "右" / "config.toml").read_text(encoding="utf-8") and labels(tmp_path / "右")


def fails_at(name):
    def callback(event):
        if event["event"] == name:
            raise ZeroDivisionError

    return callback


def test_a_start_that_failed_blocks_no_retry_and_a_label_is_never_replaced(tmp_path):
    settings = {"synthetic_prefs": True, "log_dir": tmp_path, **LEAN}
    with pytest.raises(ZeroDivisionError):
        rlhp.train(LINE, callback=fails_at("phase"), **settings)
    with pytest.raises(ZeroDivisionError):
        rlhp.train(LINE, callback=fails_at("label"), **settings)
    given = labels(tmp_path)
    with pytest.raises(rlhp.UsageError, match="already holds a run"):
        rlhp.train(LINE, **settings)
    assert given and labels(tmp_path) == given


def test_a_failed_start_that_was_added_to_is_kept(tmp_path):
    settings = {"synthetic_prefs": True, "log_dir": tmp_path, **LEAN}
    with pytest.raises(ZeroDivisionError):
        rlhp.train(LINE, callback=fails_at("phase"), **settings)
    here("resume", tmp_path)
    with pytest.raises(rlhp.UsageError, match="already holds a run"):
        rlhp.train(LINE, **settings)


def test_a_wrapper_that_never_stepped_can_be_opened_with_other_settings(tmp_path):
    for length in (10, 5):
        rlhp.PreferenceReward(
            gym.make(LINE), 500, synthetic_prefs=True, segment_length=length, log_dir=tmp_path
        ).close()
    assert "segment_length = 5\n" in (tmp_path / "config.toml").read_text()
