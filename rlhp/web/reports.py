"""The routes of the audit and of the reward's explanation. A helper process makes each, and only when asked to."""

import contextlib
import importlib
import threading
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, get_args

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from rlhp.core.errors import describe
from rlhp.core.spec import EnvSpec
from rlhp.runtime import spawning
from rlhp.storage.database import Database
from rlhp.storage.reports import ReportKind, basis_of, read_report
from rlhp.storage.run_folder import RunFolder

_MAKER = "rlhp.analysis.reports"  # by name, since it may load TensorFlow, which this process must not


class Report:
    def __init__(self, kind: ReportKind, folder: RunFolder, spec: EnvSpec | None) -> None:
        self._kind, self._folder, self._spec = kind, folder, spec
        self._lock = threading.Lock()
        self._process: spawning.Process | None = None
        self._error: str | None = None
        self._made: dict[str, Any] | None = None  # a read-only folder cannot keep it

    @property
    def is_working(self) -> bool:
        return self._process is not None

    def describe(self, database: Database) -> dict[str, Any]:
        if self.is_working or self._error:
            return {"state": "working" if self.is_working else "failed", "error": self._error, "report": None}
        basis, known = basis_of(self._folder, database), [read_report(self._folder, self._kind), self._made]
        report = min(filter(None, known), key=lambda report: report["basis"] != basis, default=None)
        state = "none" if report is None else "ready" if report["basis"] == basis else "outdated"
        return {"state": state, "error": None, "report": report}

    def start(self) -> None:
        with self._lock:
            if self._process is None:
                self._process, pipe = spawning.start(self._kind, _make, self._kind, self._folder.path, self._spec)
                threading.Thread(target=self._await, args=(self._process, pipe), name=self._kind, daemon=True).start()

    def _await(self, process: spawning.Process, pipe: Connection) -> None:
        answer = None
        with pipe, contextlib.suppress(EOFError, OSError):
            answer = pipe.recv()
        process.join(5)
        self._error = None if isinstance(answer, dict) else answer or f"The process that made it {process.fate}."
        self._made, self._process = self._made if self._error else answer, None

    def close(self) -> None:
        if process := self._process:
            process.kill()


def _make(pipe: Connection, kind: ReportKind, path: Path, spec: EnvSpec | None) -> None:
    try:
        pipe.send(importlib.import_module(_MAKER).for_the_page(kind, path, spec))
    except Exception as error:
        pipe.send(describe(error))


class Reports:
    """spec: where it is known already, as it must be for an environment that was given from Python."""

    def __init__(self, folder: RunFolder, spec: EnvSpec | None) -> None:
        self._reports = {kind: Report(kind, folder, spec) for kind in get_args(ReportKind)}

    @property
    def is_working(self) -> bool:
        return any(report.is_working for report in self._reports.values())

    def routes(self, database: Database) -> list[Route]:
        def respond(request: Request) -> Response:
            report = self._reports[request.scope["path"].rpartition("/")[2]]
            if request.method == "POST":
                report.start()
            return JSONResponse(report.describe(database), 202 if request.method == "POST" else 200)

        return [Route(f"/api/{kind}", respond, methods=["GET", "POST"]) for kind in self._reports]

    def close(self) -> None:
        for report in self._reports.values():
            report.close()
