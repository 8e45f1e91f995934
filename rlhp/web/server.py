"""Serving the page and its routes from a thread, behind the guard."""

import mimetypes
import threading
from collections.abc import Sequence

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from rlhp.core.errors import RunError, StorageError, UsageError
from rlhp.core.labels import AnswerError
from rlhp.runtime import machine
from rlhp.storage.run_folder import BusyError
from rlhp.storage.sqlite_file import ConflictError, NotFoundError
from rlhp.web.files import page_folder
from rlhp.web.guard import Guard, refusal
from rlhp.web.site import Site

_STATUS_OF = {AnswerError: 400, NotFoundError: 404, ConflictError: 409, BusyError: 409, StorageError: 507}
_STATUS_OF |= {RunError: 500, UsageError: 422}

mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise, and modules then fail to load


async def explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        response = refusal(error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response
    return refusal(next(status for kind, status in _STATUS_OF.items() if isinstance(error, kind)), str(error))


def application(routes: Sequence[BaseRoute]) -> Starlette:
    """With the page's own files, and with errors as JSON."""
    files = Mount("/", StaticFiles(directory=page_folder(), html=True))
    return Starlette(routes=[*routes, files], exception_handlers=dict.fromkeys([HTTPException, *_STATUS_OF], explain))


class Server:
    def __init__(self, site: Site, app: ASGIApp) -> None:
        config = uvicorn.Config(
            Guard(app, site.token),
            lifespan="off",
            ws="none",
            access_log=False,  # it would print the token
            log_config=None,  # its own would close every log handler in the process, which may be the user's
            log_level="info" if machine.is_verbose() else "critical",
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=1,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([site.listener],), name="web", daemon=True)
        self._thread.start()

    def check_alive(self) -> None:
        if not self._thread.is_alive():
            raise RunError("The web server stopped. Run with --debug to see why.")

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join(2)
