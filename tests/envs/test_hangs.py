"""An environment that hangs is named, with its call and its line. One that is only slow goes on."""

import json

import pytest

import rlhp
from rlhp.runtime import hangs
from tests.support import runs
from tests.support.awkward import named as awkward
from tests.support.parts import settings_for
from tests.support.troublesome import named

HANGING = named("Hanging-v0")
BRIEF = {"synthetic_prefs": True, "test_mode": True, "lockstep": True, "video": False}


def check(kwargs, *words, command=runs.here, status=2):
    return command("check", HANGING, "--env_kwargs", json.dumps(kwargs), *words, status=status)


@pytest.mark.parametrize(("call", "what"), [("make", "its constructor"), ("reset", "reset()"), ("step", "step()")])
def test_before_a_run_it_is_mentioned_and_then_refused(call, what, monkeypatch):
    monkeypatch.setattr(hangs, "_MENTION_SECONDS", 0.5)
    mention, refusal = check({"call": call}, "--hang_timeout", 1).splitlines()
    assert f"has been in {what}" in mention and f"hangs in {what}" in refusal
    assert "troublesome.py:" in refusal and "--hang_timeout" in refusal


def test_a_picture_that_never_comes_is_a_problem():
    output = check({"call": "render"}, "--hang_timeout", 1)
    assert "PROBLEM: Cannot make a clip" in output and "hangs in render()" in output


def test_a_command_ends_even_if_the_call_cannot_be_broken_off():
    output = check({"call": "step", "is_deaf": True}, "--hang_timeout", 1, command=runs.rlhp, status=1)
    assert "hangs in step()" in output


@pytest.mark.slow
def test_a_run_does_without_a_close_that_hangs(tmp_path, capsys):
    run = rlhp.train(HANGING, env_kwargs={"call": "close"}, hang_timeout=2, log_dir=tmp_path, **BRIEF)
    assert run.summary["status"] == "finished" and "hangs in close()" in capsys.readouterr().err


@pytest.mark.slow
def test_a_hang_in_a_lockstep_run_ends_it_with_its_labels_saved(tmp_path):
    trigger, folder = tmp_path / "now", tmp_path / "run"

    def hang_after_a_label(event):
        if runs.labels(folder):
            trigger.touch()

    kwargs = {"call": "step", "trigger": str(trigger)}
    with pytest.raises(rlhp.RunError, match=r"hangs in step\(\)"):
        rlhp.train(HANGING, env_kwargs=kwargs, hang_timeout=2, log_dir=folder, callback=hang_after_a_label, **BRIEF)
    assert runs.summary(folder)["status"] == "failed" and runs.labels(folder)


def test_calls_that_only_together_outlast_the_timeout_are_no_hang():
    _, spec = settings_for(awkward("Slow"), env_kwargs={"seconds": 0.6}, hang_timeout=1.5)
    assert spec.traits.instances == "many"
