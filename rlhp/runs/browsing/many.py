"""The page for every run in a folder."""

import threading
from dataclasses import asdict
from pathlib import Path
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from rlhp.config.settings import FLAT
from rlhp.core.errors import UsageError
from rlhp.runs.browsing.catalogue import check_inside, entry_of, find_runs
from rlhp.runs.browsing.stored_page import StoredPage
from rlhp.storage.run_folder import RunFolder
from rlhp.web.api import readable
from rlhp.web.files import page_folder
from rlhp.web.guard import refusal
from rlhp.web.server import application

_PREFIX = "/runs/"


def _meanings(request: Request) -> Response:
    return JSONResponse({"meanings": {name: setting.field.description for name, setting in FLAT.items()}})


class ManyRuns:
    """An ASGI application. A run's own page is under /runs/NAME/. A name is looked up, and never made into a path."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._folders: dict[str, RunFolder] = {}
        self._pages: dict[str, StoredPage] = {}
        self._lock = threading.Lock()
        home = Route("/", lambda request: FileResponse(page_folder() / "runs.html"))
        self._own = application([home, Route("/api/runs", self._list), Route("/api/meanings", _meanings)])

    def _list(self, request: Request) -> Response:
        self._folders = folders = find_runs(self._root)
        entries = sorted((entry_of(*found, self._root) for found in folders.items()), key=lambda entry: -entry.updated)
        return JSONResponse({"runs": [asdict(entry) for entry in entries], "folder": readable(str(self._root))})

    def _name_in(self, path: str) -> str | None:
        return next((name for name in self._folders if f"{path}/".startswith(f"{_PREFIX}{name}/")), None)

    def _find(self, path: str) -> tuple[ASGIApp, str]:
        """And the path within it."""
        if self._name_in(path) is None:
            self._folders = find_runs(self._root)
        if (name := self._name_in(path)) is None:
            return refusal(404, "There is no such run."), path
        folder, inside = self._folders[name], path.removeprefix(_PREFIX + name)
        if not inside:
            return RedirectResponse(f"./{quote(name.rpartition('/')[2])}/"), path
        try:
            if folder.path.resolve() != folder.path:
                raise UsageError(f"{name} has become a link.")
            check_inside(folder, self._root)
        except UsageError as error:
            return refusal(403, readable(str(error))), path
        with self._lock:
            if name not in self._pages:
                self._pages[name] = StoredPage(folder)
            return self._pages[name], inside

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope["path"].startswith(_PREFIX):
            return await self._own(scope, receive, send)
        app, path = await run_in_threadpool(self._find, scope["path"])
        await app({**scope, "path": path}, receive, send)

    def tidy(self) -> None:
        with self._lock:
            for name in [name for name, page in self._pages.items() if not page.tidy()]:
                self._pages.pop(name).close()

    def close(self) -> None:
        for page in list(self._pages.values()):
            page.close()
