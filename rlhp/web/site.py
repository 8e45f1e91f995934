"""The page's port and token."""

import errno
import hashlib
import os
import re
import secrets
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from rlhp.core.errors import UsageError
from rlhp.storage.files import read_json, write_json


@dataclass(frozen=True)
class Site:
    """Where the page is served. The socket already listens, so a busy port shows before anything starts."""

    listener: socket.socket
    token: str
    link: str

    @property
    def framed_link(self) -> str:
        return f"{self.link.partition('/?')[0]}{framed_path(self.token)}/"


def framed_path(token: str) -> str:
    """Under it the page may be framed, as in a notebook. A frame gets no cookie, so the path itself is the secret."""
    return f"/framed/{hashlib.sha256(f'framed {token}'.encode()).hexdigest()[:40]}"


def open_site(host: str, port: int | None, memory: Path | None, warn: Callable[[str], None]) -> Site:
    """Reuses the token and the port in the file `memory`, so that a colleague's link still works."""
    before = read_json(memory) if memory and memory.exists() else {}
    token = os.environ.get("RLHP_TOKEN") or before.get("token") or secrets.token_urlsafe(24)
    if not re.fullmatch(r"[!-~]{1,512}", token):
        raise UsageError("RLHP_TOKEN must be at most 512 printable ASCII characters, with no spaces.")
    try:
        listener = _listen(host, port or before.get("port", 0))
    except UsageError as error:
        if port or "port" not in before:
            raise
        listener = _listen(host, 0)
        warn(f"{str(error).partition('. ')[0]}, so the page has a new link.")
    shown = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return Site(listener, token, f"http://{shown}:{listener.getsockname()[1]}/?token={quote(token, safe='')}")


def remember(site: Site, memory: Path) -> None:
    where = {"port": site.listener.getsockname()[1], "machine": socket.gethostname()}
    write_json(memory, {"token": site.token, **where}, mode=0o600)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise UsageError(f"Port {port} is in use. Choose another --port, or leave it out for a free one.") from None
        raise UsageError(f"Cannot listen on {host}, port {port}: {error}. Check --host and --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener
