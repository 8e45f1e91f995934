"""The routes of the audit and of the reward's explanation. A helper process makes each, and only when asked to."""

import contextlib
import importlib
import threading
from pathlib import Path
from typing import Any, get_args

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from rlhp.config.run import RunSettings
from rlhp.core.errors import RunError, UsageError
from rlhp.core.imports import NOTHING, Supplied
from rlhp.core.spec import EnvSpec
from rlhp.runtime.helper import DeadlineError, Helper
from rlhp.storage import settings_file
from rlhp.storage.database import Database
from rlhp.storage.reports import ReportKind, basis_of, read_report
from rlhp.storage.run_folder import RunFolder

_MAKER = "rlhp.analysis.reports"  # by name, since it may load TensorFlow, which this process must not


def _made(path: Path, kind: ReportKind, spec: EnvSpec | None, supplied: Supplied) -> Any:
    return importlib.import_module(_MAKER).for_the_page(kind, path, spec, supplied)


class Report:
    def __init__(self, kind: ReportKind, folder: RunFolder, spec: EnvSpec | None, supplied: Supplied) -> None:
        self._kind, self._folder, self._spec, self._supplied = kind, folder, spec, supplied
        self._lock = threading.Lock()
        self._helper: Helper[Path] | None = None
        self._error: str | None = None
        self._made: dict[str, Any] | None = None  # a read-only folder cannot keep it

    @property
    def is_working(self) -> bool:
        return self._helper is not None

    def describe(self, database: Database) -> dict[str, Any]:
        if self.is_working or self._error:
            return {"state": "working" if self.is_working else "failed", "error": self._error, "report": None}
        basis, known = basis_of(self._folder, database), [read_report(self._folder, self._kind), self._made]
        report = min(filter(None, known), key=lambda report: report["basis"] != basis, default=None)
        state = "none" if report is None else "ready" if report["basis"] == basis else "outdated"
        has_only_trained = report is not None and report["basis"]["asked"] == basis["asked"]
        return {"state": state, "error": None, "report": report, "has_only_trained": has_only_trained}

    def start(self, most_silence: float) -> None:
        """most_silence: the seconds without a sign of life after which it is given up."""
        with self._lock:
            if self._helper is None:
                helper = Helper(self._kind, f"The {self._kind}", contextlib.nullcontext, self._folder.path)
                self._error, self._helper = None, helper
                threading.Thread(target=self._await, args=(helper, most_silence), daemon=True).start()

    def _await(self, helper: Helper[Path], most_silence: float) -> None:
        try:
            with contextlib.closing(helper):
                self._made = helper.call(_made, self._kind, self._spec, self._supplied, silence=most_silence)
        except DeadlineError:
            self._error = (
                f"The {self._kind} hung, and was given up after {most_silence:g} seconds without a sign of life. "
                "Check that the environment can be stepped, drawn and closed: rlhp check shows that. "
                "If it is only slow, raise hang_timeout in the run's config.toml."
            )
        except (RunError, UsageError) as error:
            self._error = str(error)
        finally:
            self._helper = None

    def close(self) -> None:
        if helper := self._helper:
            helper.close()


class Reports:
    """spec: where it is known already, as it must be for an environment that was given from Python."""

    def __init__(self, folder: RunFolder, spec: EnvSpec | None, supplied: Supplied = NOTHING) -> None:
        self._folder = folder
        self._reports = {kind: Report(kind, folder, spec, supplied) for kind in get_args(ReportKind)}

    @property
    def is_working(self) -> bool:
        return any(report.is_working for report in self._reports.values())

    def _most_silence(self) -> float:
        stored = settings_file.read_table(self._folder.config)[0]
        return float(stored.get("hang_timeout", RunSettings().hang_timeout))

    def routes(self, database: Database) -> list[Route]:
        def respond(request: Request) -> Response:
            report = self._reports[request.scope["path"].rpartition("/")[2]]
            if request.method == "POST":
                report.start(self._most_silence())
            return JSONResponse(report.describe(database), 202 if request.method == "POST" else 200)

        return [Route(f"/api/{kind}", respond, methods=["GET", "POST"]) for kind in self._reports]

    def close(self) -> None:
        for report in self._reports.values():
            report.close()
