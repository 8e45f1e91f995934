"""A run's page, from its folder. It takes the folder's lock only to change a label, so that it holds up no `resume`."""

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rlhp.core.errors import UsageError, describe
from rlhp.core.imports import NOTHING, Supplied
from rlhp.core.spec import EnvSpec
from rlhp.preferences.progress import Progress
from rlhp.preferences.query_queue import QueryQueue
from rlhp.preferences.schedule import Plan
from rlhp.runs.browsing.catalogue import summary_of
from rlhp.runs.browsing.helpers import OccasionalRenderer, Resumed
from rlhp.runs.setup.resume import read_settings
from rlhp.runs.wiring.plan import labels_of, labels_planned, untrained_labels
from rlhp.runs.wiring.web import run_info
from rlhp.runtime.messages import Evaluation
from rlhp.storage import settings_file
from rlhp.storage.run_folder import RunFolder
from rlhp.video.episodes import EpisodeClips
from rlhp.web import forms
from rlhp.web.relay import Relay
from rlhp.web.reports import Reports
from rlhp.web.run_page import RunPage
from rlhp.web.server import application, explain
from rlhp.web.shown import Access

_FROM_THE_RUN = ("/api/", "/clips/", "/episodes/", "/stages/")
_MADE_HERE = ("/api/audit", "/api/explanation")  # so that they outlast the run
_USUAL_FPS = 30  # only the rest between a clip's loops depends on it
_IDLE_SECONDS = 300


class StoredPage:
    """An ASGI application. While the run is live and has a page of its own, requests are passed on to that."""

    def __init__(self, folder: RunFolder, spec: EnvSpec | None = None, supplied: Supplied = NOTHING) -> None:
        self._folder, self._spec, self._supplied = folder, spec, supplied
        self._renderer, self._reports = OccasionalRenderer(folder, spec), Reports(folder, spec, supplied)
        self._access = Access(writing=self._writing)
        self._lock = threading.RLock()
        self._opened: tuple[Any, RunPage, ASGIApp] | None = None
        self._resumed: Resumed | None = None
        self._counted: tuple[RunPage, int] | None = None
        self._asked_at = time.monotonic()
        self._files = application([])

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        with self._lock, self._folder.writing():
            yield

    def open(self) -> ASGIApp:
        """Up to date with the folder. Raises if that is damaged."""
        folder, access = self._folder, self._access
        with self._lock:
            try:
                summary = summary_of(folder)
                if self._opened is None or self._opened[0] != self._version(self._opened[1]):
                    page = self._page(summary)
                    if self._opened:
                        self._opened[1].viewing.close()
                    resuming = Route("/api/resume", self._growth), Route("/api/resume", self._resume, methods=["POST"])
                    self._opened = self._version(page), page, application([*page.routes, *resuming])
                self._opened[1].queue.progress = self._progress(summary, self._opened[1])
                access.state, access.read_only = summary["status"], summary["status"] == "running"
                access.can_resume = not (access.read_only or folder.has_own_learner)
                self._count_untrained(self._opened[1])
            except (OSError, LookupError, TypeError, ValueError) as error:
                raise UsageError(f"{folder.path} is damaged ({describe(error)}).") from error
            return self._opened[2]

    def _count_untrained(self, page: RunPage) -> None:
        if not (self._access.can_resume and page.run.trains_reward):
            self._access.untrained_labels, self._counted = 0, None
        elif (state := (page, page.queue.database.counts().revision)) != self._counted:
            settings = read_settings(self._folder)
            self._access.untrained_labels, self._counted = untrained_labels(self._folder, settings), state

    def _version(self, page: RunPage) -> list[int]:
        folder = self._folder
        watched = [folder.config, folder.summary, *[folder.database] * page.queue.database.is_copy]
        return [path.stat().st_mtime_ns for path in watched if path.exists()]

    def _page(self, summary: dict[str, Any]) -> RunPage:
        if "env" not in settings_file.read(self._folder.config):
            raise ValueError(f"its {self._folder.config.name} names no environment")
        folder, settings = self._folder, read_settings(self._folder)
        run = run_info(folder, settings, self._spec.fps if self._spec else _USUAL_FPS)
        queue = QueryQueue(labels_of(folder, settings), Progress("stored"), settings.web.user_response_timeout)
        episodes = EpisodeClips(self._renderer, folder, final_steps=summary["steps"] * bool(summary.get("evaluation")))
        return RunPage(run, queue, self._renderer, episodes, self._reports, self._access)

    def _progress(self, summary: dict[str, Any], page: RunPage) -> Progress:
        plan, result = page.queue.database.state("plan") or {}, summary.get("evaluation")
        total = plan.get("total_steps") or round(1e6 * page.run.settings["million_timesteps"])
        return Progress(
            "stored",
            summary["steps"],
            total * page.run.trains_policy,
            labels_planned(self._folder, page.queue.database) * page.run.asks_labels,
            result=Evaluation(**result) if result else None,
            warning=summary.get("error"),
        )

    def _growth(self, request: Request) -> Response:
        """The steps that `resume` would add for changed labels to act on."""
        assert self._opened is not None
        run, queue = self._opened[1].run, self._opened[1].queue
        grows = run.trains_policy and run.trains_reward and queue.progress.steps >= queue.progress.total_steps
        return JSONResponse({"steps": Plan.stored(queue.database).steps_for(0) if grows else 0})

    async def _resume(self, request: Request) -> Response:
        more = await forms.body(request, forms.Resumption)

        def resume() -> None:
            assert self._opened is not None
            progress, totals = self._opened[1].queue.progress, dict[str, float]()
            if more.count:
                totals["n_prefs"] = progress.n_prefs + more.count
            if more.steps is not None:
                totals["million_timesteps"] = (max(progress.steps, progress.total_steps) + more.steps) / 1e6
            self._resumed = Resumed(self._folder, totals, self._supplied)

        await run_in_threadpool(resume)
        return JSONResponse({"count": more.count}, 202)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._asked_at = time.monotonic()
        if not scope["path"].startswith(_FROM_THE_RUN):
            return await self._files(scope, receive, send)
        request = Request(scope, receive)
        try:
            body, app = await forms.data(request), await run_in_threadpool(self.open)
            app = await self._relayed(request, body) or app
        except (UsageError, HTTPException) as error:
            body, app = b"", await explain(request, error)
        await app(scope, _once_more(body, receive), send)

    async def _relayed(self, request: Request, body: bytes) -> Response | None:
        path = request.scope["path"]
        if not (self._access.read_only and path not in _MADE_HERE and (relay := Relay.to(self._folder))):
            return None
        reply = await relay.send(request, body)
        if reply is None and (request.method, path) == ("POST", "/api/labels"):
            raise HTTPException(503, "The run does not answer. Send it again.")
        return reply

    def tidy(self) -> bool:
        """Returns whether it is still in use."""
        self._renderer.close_if_idle()
        is_working = self._reports.is_working or (self._resumed is not None and self._resumed.is_alive())
        return is_working or time.monotonic() - self._asked_at < _IDLE_SECONDS

    def close(self) -> None:
        self._reports.close()
        self._renderer.close()
        if self._opened:
            self._opened[1].viewing.close()
        if self._resumed:
            self._resumed.close()


def _once_more(body: bytes, receive: Receive) -> Receive:
    """For an application that reads a body which was read already."""
    unread = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
