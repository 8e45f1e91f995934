"""The page's own files, and a page made of them that opens with no server."""

import base64
import json
import posixpath
import re
from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import Any

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_LINK = re.compile(r'(?<=")[\w/]+\.(?:css|svg)(?=")')
_SCRIPT = re.compile(r'<script type="module" src="[^"]+">')
_IMPORT = re.compile(r'(?<= from ")\.[\w./]+\.js(?=")')


def page_folder() -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "web_ui" if (package / "web_ui").is_dir() else package.parent / "web_ui"


def page_as_file(name: str, content: Mapping[str, Any]) -> bytes:
    """`index.html` with all that it loads inside it. Its script is `js/written/NAME.js`, which shows `content`.

    A browser loads no module from a folder. So each becomes a data URL, which an import map gives for its path.
    """
    script = f"js/written/{name}.js"
    modules = json.dumps({"imports": _modules(script)})
    page = _LINK.sub(lambda link: _data_url(link[0], _read(link[0])), _read("index.html"))
    page = _SCRIPT.sub(f'<script type="importmap">{modules}</script><script type="module">import "{script}";', page)
    return page.replace("<body>", f'<body data-written="{name}" data-content="{escape(json.dumps(content))}">').encode()


def _modules(script: str) -> dict[str, str]:
    """The data URL of the script and of each module that it needs, by path."""
    found, needed = dict[str, str](), [script]

    def by_path(relative: re.Match[str]) -> str:
        needed.append(posixpath.normpath(posixpath.join(posixpath.dirname(path), relative[0])))
        return needed[-1]

    while needed:
        if (path := needed.pop()) not in found:
            found[path] = _data_url(path, _IMPORT.sub(by_path, _read(path)))
    return found


def _read(path: str) -> str:
    return (page_folder() / path).read_text(encoding="utf-8")


def _data_url(path: str, text: str) -> str:
    return f"data:{_TYPES[Path(path).suffix]};charset=utf-8;base64,{base64.b64encode(text.encode()).decode()}"
