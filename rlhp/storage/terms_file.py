"""A file of the user's own terms: TOML, or JSON as a chat answers with it."""

import json
import re
from pathlib import Path
from typing import Any

from rlhp.core.errors import UsageError
from rlhp.core.text import read_text
from rlhp.storage.settings_file import toml_table

_MOST_MIB = 1
_SHAPES = 'Begin each term with a line [[term]], or write JSON: {"terms": [{"formula": "…"}]}.'
_TOML_TERM = re.compile(r"^\s*\[\[\s*term\s*\]\]", re.MULTILINE)
_FENCE = re.compile(r"^```.*", re.MULTILINE)
_JSON_TERMS = re.compile(r'"terms"\s*:\s*(?=\[)')


def read(path: Path) -> list[tuple[str, Any]]:
    """Each term as it is written, after words that say where."""
    text = _unfenced(read_text(path, "terms file", _MOST_MIB))
    headers = [found.end() for found in _TOML_TERM.finditer(text)]
    is_json = not headers and (text.lstrip().startswith("{") or _JSON_TERMS.search(text))
    try:
        table, key = (_json_table(path, text), "terms") if is_json else (toml_table(path, text), "term")
    except (RecursionError, ValueError):  # too deep, or a number of thousands of digits
        raise UsageError(f"{path} is no list of terms. {_SHAPES}") from None
    for other in (other for other in table if other != key):
        raise UsageError(f"{path}: {other!r:.60} does not belong in a terms file. {_SHAPES}")
    if not (isinstance(entries := table.get(key), list) and entries):
        raise UsageError(f"{path} lists no term. {_SHAPES}")
    lines = [f", line {text.count(chr(10), 0, end) + 1}" for end in headers]
    lines = lines if len(lines) == len(entries) else [""] * len(entries)
    return [(f"{path}{lines[i]}, term {i + 1}", entry) for i, entry in enumerate(entries)]


def _unfenced(text: str) -> str:
    """The TOML in a chat's code block, on the lines where it stood."""
    parts = _FENCE.split(text)
    is_code = [i % 2 and _TOML_TERM.search(part) for i, part in enumerate(parts)]
    kept = (part if keeps else "\n" * part.count("\n") for part, keeps in zip(parts, is_code, strict=True))
    return "".join(kept) if any(is_code) else text


def last_list(text: str) -> list[Any] | None:
    """Of terms in JSON, whatever lies around it, such as a draft. Raises what `json` does."""
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    starts = [found.end() for found in _JSON_TERMS.finditer(text)]
    return list(json.JSONDecoder(strict=False).raw_decode(text, starts[-1])[0]) if starts else None


def _json_table(path: Path, text: str) -> dict[str, Any]:
    try:
        return {"terms": entries} if (entries := last_list(text)) is not None else dict(json.loads(text))
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}, line {error.lineno}, column {error.colno}: this is not JSON: {error.msg}.") from None
