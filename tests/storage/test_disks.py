"""Disks with no locks, and what Windows does differently, as far as that can be shown here."""

import errno
import fcntl
import sys
from pathlib import Path, PureWindowsPath

import pytest

from rlhp.runtime.machine import quoted
from rlhp.storage.database import Database
from rlhp.storage.files import write_atomically
from rlhp.storage.run_folder import RunFolder
from rlhp.storage.sqlite_file import uri
from tests.support.parts import add_query


def test_with_no_locks_a_folder_stands_for_one_and_a_killed_writers_is_cleared(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOSYS, "no locks")

    monkeypatch.setattr(fcntl, "lockf", refuse)
    folder, lock = RunFolder(tmp_path), tmp_path / "preferences.db.lock"
    lock.mkdir()
    with folder.writing(), Database(folder.database, create=True) as database:
        with database.transaction():
            database.add_label(add_query(database, 0).id, "left", "a", "synthetic", 0)
            assert lock.is_dir()
        with folder.open_database() as reader:
            assert reader.counts().labels == 1 and not lock.exists()


@pytest.mark.parametrize(
    ("path", "name"),
    [(r"\\host\share\a b\p.db", "file:////host/share/a%20b/p.db"), (r"C:\50%?\p.db", "file:///C:/50%25%3F/p.db")],
)
def test_sqlite_gets_a_windows_path_with_no_host(path, name):
    assert uri(PureWindowsPath(path), create=False, locks=True) == f"{name}?mode=rw"


def test_on_windows_a_write_outwaits_a_reader_and_commands_have_double_quotes(tmp_path, monkeypatch):
    refusals, replace = [PermissionError(errno.EACCES, "in use")] * 2, Path.replace

    def busy(self, target):
        if refusals:
            raise refusals.pop()
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", busy)
    monkeypatch.setattr(sys, "platform", "win32")
    write_atomically(tmp_path / "file", b"new")
    assert (tmp_path / "file").read_bytes() == b"new"
    assert (quoted(r"runs\a b"), quoted(r"runs\a")) == (r'"runs\a b"', r"runs\a")
