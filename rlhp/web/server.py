"""The component that serves a run's page and routes, from a thread beside its query queue."""

import math
import mimetypes
import threading
import time
from collections.abc import Sequence
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from rlhp.core.errors import RunError, StorageError
from rlhp.core.labels import AnswerError
from rlhp.preferences.query_queue import QueryQueue
from rlhp.runtime import machine
from rlhp.runtime.messages import Episode, Message, Role, Status
from rlhp.storage.database import ConflictError, NotFoundError
from rlhp.video.episodes import EpisodeClips
from rlhp.video.renderer import Renderer
from rlhp.web.api import Api, RunInfo
from rlhp.web.guard import Guard, refusal
from rlhp.web.media import Media
from rlhp.web.site import Site

# After the run has finished: time for a script to get its 410, and for an open page to fetch the result.
_LINGER_SECONDS, _LINGER_FOR_A_PAGE_SECONDS = 1.5, 15
_PAGE_OPEN_SECONDS = 90  # a tab in the background may ask only once a minute
_STATUS_OF = {AnswerError: 400, NotFoundError: 404, ConflictError: 409, StorageError: 507, RunError: 500}

mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise, and modules then fail to load


def _page_folder() -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "web_ui" if (package / "web_ui").is_dir() else package.parent / "web_ui"


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        response = refusal(error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response
    return refusal(next(status for kind, status in _STATUS_OF.items() if isinstance(error, kind)), str(error))


class WebServer:
    def __init__(
        self,
        site: Site,
        run: RunInfo,
        queue: QueryQueue,
        renderer: Renderer,
        episodes: EpisodeClips,
        read_only: bool = False,
    ) -> None:
        self._queue = queue
        self._episodes = episodes
        self._api = Api(run, queue, episodes, read_only)
        page = Mount("/", StaticFiles(directory=_page_folder(), html=True))
        app = Starlette(
            routes=[*self._api.routes, *Media(queue.database, renderer, episodes).routes, page],
            exception_handlers=dict.fromkeys([HTTPException, *_STATUS_OF], _explain),
        )
        config = uvicorn.Config(
            Guard(app, site.token),
            lifespan="off",
            ws="none",
            access_log=False,  # it would print the token
            log_level="info" if machine.is_verbose() else "critical",
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=1,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([site.listener],), name="web", daemon=True)
        self._thread.start()
        self._close_at = math.inf

    def step(self, inbox: Sequence[Message]) -> list[Message]:
        for message in inbox:
            if isinstance(message, Episode):
                self._episodes.add(message)
        if not self._thread.is_alive():
            raise RunError("The web server stopped. Run with --debug to see why.")
        if self._queue.progress.phase != "finished":
            self._close_at = math.inf
        elif self._close_at == math.inf:
            now, watched_at = time.monotonic(), self._api.watched_at
            page_open = watched_at is not None and now - watched_at < _PAGE_OPEN_SECONDS
            self._close_at = now + (_LINGER_FOR_A_PAGE_SECONDS if page_open else _LINGER_SECONDS)
        return []

    def status(self) -> Status:
        """It is not done while someone should still get to see the result."""
        done = time.monotonic() >= self._close_at
        return Status(Role.PREFERENCES, "shows the result on the page", outside=True, done=done)

    def save(self) -> list[Message]:
        return []

    def close(self) -> None:
        self._api.closing = self._server.should_exit = True
        self._thread.join(2)
