"""Passing a request on to a live run's own server, which alone may change its labels."""

import contextlib
import http.client
import socket
from dataclasses import dataclass
from urllib.parse import quote

import anyio
from starlette.requests import Request
from starlette.responses import Response

from rlhp.core.errors import UsageError
from rlhp.storage.files import read_json
from rlhp.storage.run_folder import RunFolder
from rlhp.web.guard import RUN_HEADER
from rlhp.web.identity import ANOTHER_RUN, is_for_another

_SECONDS, _SECONDS_FOR_A_CLIP = 10, 320  # which may have to be drawn first
_THREADS = anyio.CapacityLimiter(64)  # of their own, so that a suspended run holds up no other's page
_ASKED = ("content-type", "range", RUN_HEADER)
_ANSWERED = ("content-type", "content-range", "accept-ranges", "cache-control", "x-steps")


@dataclass(frozen=True)
class Relay:
    """Only ever to this machine's loopback, whatever the run's folder says."""

    port: int
    token: str
    run_id: str

    @classmethod
    def to(cls, folder: RunFolder) -> "Relay | None":
        try:
            remembered = read_json(folder.web)
            if remembered["machine"] != socket.gethostname():  # on a shared disk, its port may be another run's here
                return None
            return cls(int(remembered["port"]), str(remembered["token"]), folder.id)
        except (UsageError, KeyError, TypeError, ValueError):
            return None

    async def send(self, request: Request, body: bytes) -> Response | None:
        """None if the run does not answer there, as when another has taken its port."""
        return await anyio.to_thread.run_sync(self._send, request, body, limiter=_THREADS)

    def _send(self, request: Request, body: bytes) -> Response | None:
        target = f"{quote(request.scope['path'])}?{request.scope['query_string'].decode('latin-1')}"
        headers = {name: request.headers[name] for name in _ASKED if name in request.headers}
        headers.setdefault(RUN_HEADER, self.run_id)
        seconds = _SECONDS if target.startswith("/api/") else _SECONDS_FOR_A_CLIP
        try:
            with contextlib.closing(http.client.HTTPConnection("localhost", self.port, seconds)) as run:
                run.request(request.method, target, body, headers | {"Authorization": f"Bearer {self.token}"})
                reply = run.getresponse()
                kept = {name: value for name in _ANSWERED if (value := reply.getheader(name))}
                is_ousted = reply.status == ANOTHER_RUN and not is_for_another(request.headers, self.run_id)
                return None if reply.status == 401 or is_ousted else Response(reply.read(), reply.status, kept)
        except (OSError, ValueError, OverflowError, http.client.HTTPException):
            return None
