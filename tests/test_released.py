"""All that version 0.1.0 took is still taken. `released.json` was generated from it: add to it, and remove nothing.

Each setting there has its choices, or a value that it may take.
"""

import inspect
import json
import os
import shutil
from functools import reduce
from pathlib import Path
from unittest import mock

import pytest
import tomli_w

import rlhp
from examples.teach_from_videos import Client
from rlhp.cli.parser import parse
from tests.support.runs import TRAIN
from tests.support.stored import STORED

RELEASED = json.loads(Path(__file__).with_name("released.json").read_text())
SETTINGS = RELEASED["settings"]
NO_ENV = "NoSuchPlace-v0"


@pytest.fixture(autouse=True)
def leaving_no_trace(tmp_path, monkeypatch):
    """`debug` makes the whole process verbose, and with it the commands that later tests start."""
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ):
        yield


def every_value(names):
    """A few sets of values for these settings, which hold every value between them."""
    for turn in range(max(len(SETTINGS[name]) for name in names)):
        yield {name: SETTINGS[name][turn % len(SETTINGS[name])] for name in names}


def as_flag(name, value):
    if isinstance(value, bool):
        return [f"--{name}" if value else f"--no_{name}"]
    values = value if isinstance(value, list) else [value]
    return [f"--{name}", *(each if isinstance(each, str) else json.dumps(each) for each in values)]


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_every_command_takes_its_flags(name):
    command = RELEASED["commands"][name]
    names = (
        [setting for setting in SETTINGS if setting != "env"] if command["settings"] == "all" else command["settings"]
    )
    Path("settings.toml").touch()
    settings = [[word for item in values.items() for word in as_flag(*item)] for values in every_value(names)]
    for flags in [*settings, *command["flags"]]:
        parse([name, *command["arguments"], *flags])
    for flags in [settings[0], *command["flags"]]:
        dashed = [word.replace("_", "-") if word.startswith("--") else word for word in flags]
        parse([name.replace("_", "-"), *command["arguments"], *dashed])
    with pytest.raises(rlhp.UsageError, match="never_released"):
        parse([name, *command["arguments"], "--never_released"])


@pytest.mark.parametrize("words", [["--version"], ["--help"], ["-h"], [TRAIN, "--help"]], ids=" ".join)
def test_it_describes_itself(words, capsys):
    with pytest.raises(SystemExit) as ended:
        parse(words)
    assert not ended.value.code and "rlhp" in capsys.readouterr().out


@pytest.mark.parametrize("way", ["argument", "file"])
def test_train_and_a_settings_file_take_every_setting(way):
    """Settings are checked before the environment is made, so a complaint about that shows that they passed."""

    def refusal(values):
        Path("settings.toml").write_text(tomli_w.dumps(values))
        with pytest.raises(rlhp.UsageError) as refused:
            rlhp.train(**({"config": "settings.toml"} if way == "file" else values))
        return str(refused.value)

    for name, values in SETTINGS.items():
        for value in values:
            assert "NoSuchPlace" in refusal({name: value, "env": NO_ENV}), name
    for wrong in ({"never_released": 1}, {"algo": "never_released"}):
        said = refusal({"env": NO_ENV, **wrong})
        assert "never_released" in said and "NoSuchPlace" not in said


def test_resume_takes_its_arguments(tmp_path):
    """The totals are the run's own, so there is nothing to do."""
    run = rlhp.load(shutil.copytree(STORED / "format_1_pendulum", tmp_path / "run"))
    values = {name: SETTINGS[name][0] for name in RELEASED["resume_arguments"]}
    assert run.resume(**values | {"tensorboard": False}).summary["steps"] == 2000
    with pytest.raises(rlhp.UsageError, match="never_released"):
        run.resume(never_released=1)


def test_every_route_answers_as_it_did(start, tmp_path):
    """The release was asked for an episode where it had none to show."""
    folder = shutil.copytree(STORED / "format_1", tmp_path / "run", ignore=shutil.ignore_patterns("web.json", "*.mp4"))
    client = Client(start("show_prefs", folder).link)
    for route in RELEASED["routes"]:
        status, reply = client.send(route["method"], route["path"], route["body"])
        assert status == route["status"], (route, reply)
        assert all(key in json.loads(reply) for key in route["keys"]), (route, reply)
        assert route.get("says", "").encode() in reply, (route, reply)
    status, reply = client.send("GET", "/api/never_released")
    assert status == 404 and b"episode" not in reply


@pytest.mark.parametrize("name", RELEASED["python"])
def test_every_python_name_takes_its_parameters(name):
    found, released = reduce(getattr, name.split("."), rlhp), RELEASED["python"][name]
    if released is None:
        return
    now = {key: value for key, value in inspect.signature(found).parameters.items() if key != "self"}
    for place, (key, kind, *default) in enumerate(released):
        if kind == "VAR_KEYWORD":
            continue  # the settings, which are tried above
        assert now[key].kind.name in (kind, "POSITIONAL_OR_KEYWORD"), key
        assert kind == "KEYWORD_ONLY" or list(now).index(key) == place, key
        assert default in ([], [now[key].default]), key
    for key in now.keys() - {key for key, *_ in released}:
        assert now[key].default is not now[key].empty or now[key].kind.name.startswith("VAR_"), f"{key} is required"
