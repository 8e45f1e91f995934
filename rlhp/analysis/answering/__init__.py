"""The page that goes with exported queries. It works as a file, and saves the answers as a sheet."""

import json
from collections.abc import Mapping, Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import Any


def page(title: str, instructions: str, head: Sequence[str], rows: Sequence[Mapping[str, Any]]) -> bytes:
    """head, rows: the empty sheet's. Its clips are files beside the page."""
    here = files(__name__)
    filled = Template(here.joinpath("page.html").read_text("utf-8")).substitute(
        title=escape(title),
        instructions=escape(instructions or "Which clip is better?"),
        sheet=escape(json.dumps({"head": head, "rows": rows})),
        script=here.joinpath("page.js").read_text("utf-8"),
    )
    return filled.encode()
