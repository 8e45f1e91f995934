"""Settings files, read as people save them."""

import functools
import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from rlhp.config.kinds import Kind
from rlhp.config.settings import FLAT, Settings
from rlhp.core.errors import UsageError
from rlhp.core.text import read_text
from rlhp.core.view import View
from rlhp.storage.files import write_atomically
from rlhp.storage.formats import Format
from rlhp.storage.settings_migrations import CHANGES, Table, fate_of

_FORMAT = Format[Table](CHANGES)
_MOST_MIB = 1


@dataclass(frozen=True)
class Given:
    """A setting's value, and where it was given, in words that can begin an error.

    plugin: the kind that the value names, once that is loaded.
    """

    value: Any
    origin: str
    plugin: Kind | None = None


def read(path: Path) -> dict[str, Given]:
    table, text = read_table(path)
    return as_given(table, path, text)


def read_table(path: Path) -> tuple[dict[str, Any], str]:
    """What a TOML file holds, and its text. One with no version was written by hand, and means just what it says."""
    text = read_text(path, "settings file", _MOST_MIB)
    table = toml_table(path, text)
    return _FORMAT.upgraded(table, table.pop("format_version", _FORMAT.version), path), text


def toml_table(path: Path, text: str) -> dict[str, Any]:
    try:
        return _parse(text + "\n")
    except tomllib.TOMLDecodeError as error:
        raise UsageError(_explain(path, text, str(error))) from None


def as_given(table: Mapping[str, Any], path: Path, text: str, start: int = 0) -> dict[str, Given]:
    """Each setting with its line, which is looked for from `start` in the file's `text`."""
    settings: dict[str, Given] = {}
    for key, value in table.items():
        found = re.compile(rf"""^[ \t]*\[*["']?{re.escape(key)}["']?[ \t]*[=.\]]""", re.MULTILINE).search(text, start)
        origin = f"{path}, line {text.count(chr(10), 0, found.start()) + 1}" if found else str(path)
        name = key.lstrip("-").replace("-", "_")
        if name in settings:
            raise UsageError(f"{origin}: {name} is set twice. Keep one.")
        if name not in FLAT and (fate := fate_of(name, CHANGES)):
            raise UsageError(f"{origin}: {fate}")
        if isinstance(value, dict) and name not in ("env_kwargs", "reset_options"):
            raise UsageError(f"{origin}: settings go at the top of the file, not in a table. Remove [{key}].")
        settings[name] = Given(value, origin)
    return settings


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:  # text copied from a web page has no-break spaces
        return tomllib.loads(text.replace("\N{NO-BREAK SPACE}", " "))


def _explain(path: Path, text: str, message: str) -> str:
    lines = text.rstrip("\n").split("\n")
    found = re.search(r" \(at (?:line (\d+), column \d+|end of document)\)", message)
    number = min(int(found[1]), len(lines)) if found and found[1] else len(lines)
    line = lines[number - 1].strip()
    mend = "Write name = value, with text in straight quotes and true or false in small letters."
    if "\\" in line:
        mend = "Put a path with backslashes in single quotes."
    return f"{path}, line {number}: {message[: found.start()] if found else message}: {line[:80]!r}. {mend}"


def write(path: Path, settings: Settings) -> None:
    """Leaves out the folder's own name, so that the folder can move and the file can start another run."""
    values: dict[str, Any] = settings.flat() | {"log_dir": None, "run_name": None}
    values = {name: value for name, value in values.items() if value is not None}
    try:
        tomli_w.dumps(values["env_kwargs"])
    except TypeError:  # TOML has no null
        values["env_kwargs"] = json.dumps(values["env_kwargs"])
    write_atomically(path, tomli_w.dumps({"format_version": _FORMAT.version, **values}).encode())


def read_view(path: Path) -> View:
    """Quick, for as long as the file is unchanged."""
    status = path.stat()
    return _view_in(path, status.st_mtime_ns, status.st_ino)


@functools.lru_cache(maxsize=4)
def _view_in(path: Path, *version: int) -> View:
    table = read_table(path)[0]
    return View(table.get("camera"), tuple(table.get("chart", ())) or None)


def write_view(path: Path, view: View) -> None:
    table = read_table(path)[0] | view._asdict()
    kept = {name: value for name, value in table.items() if value is not None}
    write_atomically(path, tomli_w.dumps({"format_version": _FORMAT.version, **kept}).encode())
