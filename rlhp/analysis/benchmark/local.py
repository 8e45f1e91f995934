"""Runs on this machine's cores."""

import time
from collections.abc import Sequence

from rlhp.analysis.benchmark.folder import BenchmarkFolder, Result
from rlhp.analysis.benchmark.plan import Run
from rlhp.analysis.benchmark.provenance import Provenance
from rlhp.analysis.benchmark.worker import Worker, failed

_POLL_SECONDS = 0.05
_STOP_SECONDS = 12


class LocalCores:
    def __init__(self, runs: Sequence[Run], folder: BenchmarkFolder, cores: int) -> None:
        self._waiting = list(runs)
        self._folder = folder
        self._cores = cores
        self._busy: dict[Worker, Run] = {}
        self._idle: list[Worker] = []

    @property
    def progress(self) -> dict[str, float]:
        return {run.name: worker.progress for worker, run in self._busy.items()}

    def poll(self) -> list[tuple[Run, Result]]:
        while self._waiting and self._cores_in_use() + self._waiting[0].cores(self._cores) <= self._cores:
            run = self._waiting.pop(0)
            if changed := Provenance().changed_code(run.made_from):  # its result would pass for the old code's
                return [(run, failed(f"It was not started: {', '.join(changed)} changed during the benchmark."))]
            worker = self._worker_for(run)
            worker.begin(run, self._folder.run_path(run))
            self._busy[worker] = run
        return self._collect()

    def _cores_in_use(self) -> int:
        return sum(run.cores(self._cores) for run in self._busy.values())

    def _worker_for(self, run: Run) -> Worker:
        for worker in self._idle:
            if worker.suits(run):
                self._idle.remove(worker)
                return worker
        if self._idle:
            self._idle.pop(0).close()
        return Worker(run.env)

    def _collect(self) -> list[tuple[Run, Result]]:
        time.sleep(_POLL_SECONDS)
        ended = []
        for worker in list(self._busy):
            if result := worker.poll():
                ended.append((self._busy.pop(worker), result))
                self._idle.append(worker)
        return ended

    def stop(self) -> list[tuple[Run, Result]]:
        """Runs under way save, to be resumed."""
        for worker in self._busy:
            worker.interrupt()
        ended, deadline = [], time.monotonic() + _STOP_SECONDS
        while self._busy and time.monotonic() < deadline:
            ended += self._collect()
        for worker in [*self._busy, *self._idle]:
            worker.close()
        return ended
