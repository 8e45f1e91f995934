"""The page in a notebook's cell. The kernel may be on a machine that the browser reaches only through a proxy."""

import json
import os
import secrets
import sys
from html import escape
from importlib.resources import files
from urllib.parse import urlsplit

_HEIGHT = 720


def frame(link: str) -> str:
    """HTML that shows the page at `link`. Where the environment names no proxy, its script looks for one."""
    name, parts = f"rlhp-{secrets.token_hex(8)}", urlsplit(link)
    if proxy := os.environ.get("RLHP_PROXY_URL") or os.environ.get("TENSORBOARD_PROXY_URL"):
        return _iframe(name, proxy.replace("%PORT%", str(parts.port)).rstrip("/") + parts.path)
    script = files(__package__).joinpath("notebook.js").read_text("utf-8")
    arguments = json.dumps([name, link, os.environ.get("JUPYTERHUB_SERVICE_PREFIX")]).replace("<", r"\u003c")
    first = "about:blank" if "google.colab" in sys.modules else link  # a front end may run no script
    return f"{_iframe(name, first)}<script>{{\n{script}\nfindPage(...{arguments});\n}}</script>"


def _iframe(name: str, source: str) -> str:
    looks = f'width="100%" height="{_HEIGHT}" style="border: 0"'
    return f'<iframe id="{name}" src="{escape(source)}" {looks} title="The labelling page" allow="autoplay"></iframe>'
