"""The page that goes with exported queries. It works as a file, and saves the answers as a sheet."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from rlhp.web.server import page_folder


def page(title: str, instructions: str, head: Sequence[str], rows: Sequence[Mapping[str, Any]]) -> bytes:
    """head, rows: the empty sheet's. Its clips are files beside the page."""
    here = files(__name__)
    export_id = hashlib.sha256(json.dumps([instructions, rows]).encode()).hexdigest()[:32]
    scripts = page_folder() / "js" / "sight.js", here / "shelf.js", here / "page.js"
    filled = Template(here.joinpath("page.html").read_text("utf-8")).substitute(
        title=escape(title),
        instructions=escape(instructions or "Which clip is better?"),
        sheet=escape(json.dumps({"id": export_id, "head": head, "rows": rows})),
        script="\n".join(script.read_text(encoding="utf-8") for script in scripts),
    )
    return filled.encode()
