"""A stored config.toml opens whatever has become of its settings, and a file written by hand is told."""

import tomllib

import pytest

from rlhp.analysis.benchmark import definition
from rlhp.cli.parser import parse
from rlhp.core.errors import UsageError
from rlhp.runs.setup.settings import validate
from rlhp.storage import settings_file
from rlhp.storage.formats import Format
from rlhp.storage.settings_migrations import CHANGES, Change
from tests.support.stored import STORED

EVERY_SETTING = sorted((STORED / "settings").glob("version_*.toml"))


def load(path):
    return validate(settings_file.read(path)).flat()


@pytest.fixture
def written(tmp_path):
    def write(text):
        (tmp_path / "config.toml").write_text(text)
        return tmp_path / "config.toml"

    return write


@pytest.fixture
def two_versions_on(monkeypatch):
    """Made-up changes after the real ones. Gives the version that they start from."""
    later = (
        Change(renamed={"budget": "allowance", "knob": "dial"}, removed={"turbo": "It is always on."}),
        Change(renamed={"allowance": "n_prefs"}, removed={"dial": "Give lr."}),
    )
    monkeypatch.setattr(settings_file, "CHANGES", (*CHANGES, *later))
    monkeypatch.setattr(settings_file, "_FORMAT", Format((*CHANGES, *later)))
    return len(CHANGES) + 1


@pytest.mark.parametrize("path", EVERY_SETTING, ids=lambda path: path.stem)
def test_every_setting_of_a_release_keeps_its_value_unless_a_migration_removes_it(path):
    then, now = tomllib.loads(path.read_text()), load(path)
    changes = CHANGES[then.pop("format_version") - 1 :]
    assert len(then) > 130
    for change in changes:
        then = {change.renamed.get(name, name): value for name, value in then.items() if name not in change.removed}
    assert {name: now[name] for name in then} == then


@pytest.mark.parametrize(("name", "limit"), [("format_1", None), ("format_5_boxing", None), ("format_5_paper", 3000)])
def test_a_stored_run_loses_the_limit_on_labels_that_nobody_chose(name, limit):
    assert load(STORED / name / "config.toml")["max_prefs"] == limit


@pytest.mark.parametrize(("version", "limit"), [("format_version = 1", 2999), ("format_version = 2", 3000), ("", 3000)])
def test_a_limit_that_was_chosen_stays_through_reading_and_writing(written, version, limit):
    path = written(f"{version}\nmax_prefs = {limit}")
    settings_file.write(path, validate(settings_file.read(path)))
    assert load(path)["max_prefs"] == limit


def test_a_stored_file_follows_renames_and_drops_what_was_removed(written, two_versions_on):
    stored = settings_file.read(written(f"format_version = {two_versions_on}\nbudget = 7\nknob = 1\nturbo = true"))
    assert {name: given.value for name, given in stored.items()} == {"n_prefs": 7}
    assert load(written(f"format_version = {two_versions_on + 1}\nallowance = 8"))["n_prefs"] == 8


@pytest.mark.parametrize("read", [settings_file.read, definition.read], ids=["settings", "benchmark"])
@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("budget", "renamed. Write n_prefs."),
        ("allowance", "renamed. Write n_prefs."),
        ("turbo", "removed. It is always on."),
        ("knob", "removed. Give lr."),
    ],
)
def test_a_file_written_by_hand_is_told_what_became_of_a_setting(written, two_versions_on, read, name, told):
    with pytest.raises(UsageError, match=f"line 2: the setting {name} has been {told}"):
        read(written(f'env = "Pendulum-v1"\n{name} = 1'))


def test_a_flag_is_told_that_its_setting_was_removed():
    with pytest.raises(UsageError, match=r"no flag --reward_change_share: the setting .* removed. Leave it out"):
        parse(["train", "Pendulum-v1", "--reward_change_share", "1"])
