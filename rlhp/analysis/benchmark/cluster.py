"""Runs on a Ray cluster. No disk is shared: the code goes out with each task, and the run folder comes back."""

import contextlib
import io
import os
import shutil
import tempfile
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path

from rlhp.analysis.benchmark.folder import BenchmarkFolder, Result
from rlhp.analysis.benchmark.plan import Run
from rlhp.analysis.benchmark.provenance import local_modules
from rlhp.analysis.benchmark.worker import Worker, failed
from rlhp.core.errors import StorageError, UsageError
from rlhp.runtime import cluster, machine

_RETRIES = 10
_POLL_SECONDS = 0.2


class RayCluster:
    """Ray tries a task again when its node or its worker is lost. A run that fails by itself is a result."""

    def __init__(self, runs: Sequence[Run], folder: BenchmarkFolder, address: str) -> None:
        for name in {name for run in runs for name in run.settings if name.startswith("load_")}:
            raise UsageError(f"{name} names a folder on this machine, which --ray's nodes cannot read. Use --shard.")
        self._folder = folder
        self._ray = ray = cluster.connect(address, {name for run in runs for name in local_modules(run.made_from)})
        largest = int(max(node["Resources"].get("CPU", 0) for node in ray.nodes()))
        task = ray.remote(max_retries=_RETRIES)(_perform_on_node)
        self._tasks = {task.options(num_cpus=run.cores(max(1, largest))).remote(run): run for run in runs}
        self.progress: dict[str, float] = {}

    def poll(self) -> list[tuple[Run, Result]]:
        ended = []
        for task in self._ray.wait(list(self._tasks), timeout=_POLL_SECONDS)[0]:
            run = self._tasks.pop(task)
            try:
                result, archive = self._ray.get(task)
            except self._ray.exceptions.RayError as error:
                result, archive = failed(f"Ray could not run it: {str(error).strip().splitlines()[-1]}"), None
            if archive:
                _unpack(archive, self._folder.run_path(run))
            ended.append((run, result))
        return ended

    def stop(self) -> list[tuple[Run, Result]]:
        """Runs under way are lost, with their nodes' temporary folders."""
        self._ray.shutdown()
        return []


def _perform_on_node(run: Run) -> tuple[Result, bytes | None]:
    machine.prepare_libraries()
    with tempfile.TemporaryDirectory(prefix="rlhp-") as folder, contextlib.closing(Worker(run.env)) as worker:
        path = Path(folder, "run")
        worker.begin(run, path)
        while not (result := worker.poll()):
            time.sleep(_POLL_SECONDS)
        if result.get("was_ended"):  # most likely the node is going down, so let Ray try again
            os._exit(1)
        return result, Path(shutil.make_archive(str(path), "zip", path)).read_bytes() if path.exists() else None


def _unpack(archive: bytes, path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    try:
        zipfile.ZipFile(io.BytesIO(archive)).extractall(path)
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}.") from error
