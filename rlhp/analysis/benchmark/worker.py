"""A process that does one run after another, so that a crash costs one run and TensorFlow loads once."""

import contextlib
from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path

from rlhp.analysis.benchmark.folder import Result
from rlhp.analysis.benchmark.performing import perform
from rlhp.analysis.benchmark.plan import Run
from rlhp.core.errors import RunError, describe
from rlhp.runtime.helper import CrashError, Helper, interruption, report_progress
from rlhp.runtime.messages import Role, Status

_RUNS_IN_A_LIFE = 20  # TensorFlow never frees all of a graph
_LEAST_PATIENCE_SECONDS = 300


def failed(cause: str) -> Result:
    return {"status": "failed", "error": cause}


class Worker(Helper[None]):
    """It serves one environment: how TensorFlow is set up depends on that, and cannot change once it is loaded.

    After `interrupt`, the run saves, and its result says `interrupted`.
    """

    def __init__(self, env: str) -> None:
        super().__init__("worker", "Its process", contextlib.nullcontext)
        self._env, self._runs = env, 0
        self._result: Future[Result]

    def suits(self, run: Run) -> bool:
        return run.env == self._env and self._runs < _RUNS_IN_A_LIFE and self.is_alive()

    def begin(self, run: Run, path: Path) -> None:
        self._runs, self.progress = self._runs + 1, 0.0
        patience = 2 * max(run.settings.get("hang_timeout", 0), _LEAST_PATIENCE_SECONDS)
        self._result = self.submit(_perform, run, path, silence=patience)

    def poll(self) -> Result | None:
        """The result, once there is one."""
        try:
            return self._result.result() if self._result.done() else None
        except CrashError as error:
            return failed(str(error)) | {"was_ended": error.was_killed}
        except RunError as error:
            return failed(str(error))


class _Reporter:
    """Stands in for the terminal."""

    def __init__(self) -> None:
        self.warnings: list[str] = []

    def show(self, statuses: Mapping[Role, Status], latest: Mapping[str, float]) -> None:
        policy = statuses[Role.POLICY]
        report_progress(min(1.0, policy.count / policy.total) if policy.total else 0.0)

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)


def _perform(_: None, run: Run, path: Path) -> Result:
    report_progress(0.0)
    reporter = _Reporter()
    try:
        result = perform(run, path, reporter, interruption())
    except Exception as error:
        result = failed(describe(error))
    return result | {"warnings": reporter.warnings}
