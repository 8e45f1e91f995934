"""Settings files, read as people save them."""

import codecs
import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from rlhp.config import Settings
from rlhp.errors import UsageError
from rlhp.storage.files import FORMAT_VERSION, check_format, write_atomically

_MAX_BYTES = 1 << 20


@dataclass(frozen=True)
class Given:
    """A setting's value, and where it was given, in words that can begin an error."""

    value: Any
    origin: str


def read(path: Path) -> dict[str, Given]:
    table, text = read_table(path)
    return as_given(table, path, text)


def read_table(path: Path) -> tuple[dict[str, Any], str]:
    """What a TOML file holds, and its text."""
    text = _read_text(path)
    try:
        table = _parse(text + "\n")
    except tomllib.TOMLDecodeError as error:
        raise UsageError(_explain(path, text, str(error))) from None
    check_format(table.pop("format_version", FORMAT_VERSION), path)
    return table, text


def as_given(table: Mapping[str, Any], path: Path, text: str, start: int = 0) -> dict[str, Given]:
    """Each setting with its line, which is looked for from `start` in the file's `text`."""
    settings: dict[str, Given] = {}
    for key, value in table.items():
        found = re.compile(rf"""^[ \t]*\[*["']?{re.escape(key)}["']?[ \t]*[=.\]]""", re.MULTILINE).search(text, start)
        origin = f"{path}, line {text.count(chr(10), 0, found.start()) + 1}" if found else str(path)
        name = key.lstrip("-").replace("-", "_")
        if name in settings:
            raise UsageError(f"{origin}: {name} is set twice. Keep one.")
        if isinstance(value, dict) and name != "env_kwargs":
            raise UsageError(f"{origin}: settings go at the top of the file, not in a table. Remove [{key}].")
        settings[name] = Given(value, origin)
    return settings


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:  # text copied from a web page has no-break spaces
        return tomllib.loads(text.replace("\N{NO-BREAK SPACE}", " "))


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read the settings file {path}: {error.strerror}.") from None
    if len(data) > _MAX_BYTES:
        raise UsageError(f"{path} is larger than 1 MiB, so it is no settings file.")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ["utf-16"] if wide else ["utf-8-sig", "cp1252"]:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        return text.replace("\r\n", "\n").replace("\r", "\n")
    raise UsageError(f"{path} is not text in an encoding that rlhp knows. Save it as UTF-8.")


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
    values = settings.model_dump(mode="json", exclude={"log_dir", "run_name"})
    values = {name: value for name, value in values.items() if value is not None}
    try:
        tomli_w.dumps(values["env_kwargs"])
    except TypeError:  # TOML has no null
        values["env_kwargs"] = json.dumps(values["env_kwargs"])
    write_atomically(path, tomli_w.dumps({"format_version": FORMAT_VERSION, **values}).encode())
