"""Passing a request on to a live run's own server, which alone may change its labels."""

import contextlib
import http.client
from dataclasses import dataclass
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from rlhp.core.errors import UsageError
from rlhp.storage.files import read_json
from rlhp.storage.run_folder import RunFolder

_TIMEOUT_SECONDS = 320  # a clip may have to be drawn first
_ASKED = ("content-type", "range")
_ANSWERED = ("content-type", "content-range", "accept-ranges", "cache-control", "x-steps")


@dataclass(frozen=True)
class Relay:
    """Only ever to this machine's loopback, whatever the run's folder says."""

    port: int
    token: str

    @classmethod
    def to(cls, folder: RunFolder) -> "Relay | None":
        try:
            remembered = read_json(folder.web)
            return cls(int(remembered["port"]), str(remembered["token"]))
        except (UsageError, KeyError, TypeError, ValueError):
            return None

    async def send(self, request: Request, body: bytes) -> Response | None:
        """None if the run does not answer there."""
        return await run_in_threadpool(self._send, request, body)

    def _send(self, request: Request, body: bytes) -> Response | None:
        target = f"{quote(request.scope['path'])}?{request.scope['query_string'].decode('latin-1')}"
        headers = {name: request.headers[name] for name in _ASKED if name in request.headers}
        try:
            with contextlib.closing(http.client.HTTPConnection("localhost", self.port, _TIMEOUT_SECONDS)) as run:
                run.request(request.method, target, body, headers | {"Authorization": f"Bearer {self.token}"})
                reply = run.getresponse()
                kept = {name: value for name in _ANSWERED if (value := reply.getheader(name))}
                return None if reply.status == 401 else Response(reply.read(), reply.status, kept)
        except (OSError, ValueError, OverflowError, http.client.HTTPException):
            return None
