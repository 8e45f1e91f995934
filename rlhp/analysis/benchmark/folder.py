"""Where things are in a benchmark's --out folder."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from rlhp.analysis.benchmark.plan import Run
from rlhp.core.errors import StorageError, UsageError
from rlhp.storage.files import read_json, write_json
from rlhp.storage.formats import Format, NewerFormatError

Result = dict[str, Any]


def _plan_1_to_2(old: dict[str, Any], path: Path) -> dict[str, Any]:
    """Each run says what it was made from. One that does not was made by another rlhp."""
    return old | {"runs": [{"made_from": {"rlhp": ""}} | run for run in old["runs"]]}


_PLAN_FORMAT = Format((_plan_1_to_2,))


@dataclass(frozen=True)
class BenchmarkFolder:
    """Shards write to one folder at once, so every write here is atomic and `shared`."""

    path: Path

    @property
    def _manifest(self) -> Path:
        return self.path / "benchmark.json"

    def run_path(self, run: Run) -> Path:
        return self.path / "runs" / run.name

    def store_plan(self, title: str, runs: Sequence[Run]) -> None:
        manifest = {"format_version": _PLAN_FORMAT.version, "title": title, "runs": [asdict(run) for run in runs]}
        try:
            write_json(self._manifest, manifest, shared=True)
        except StorageError as error:
            raise UsageError(f"{error} Choose another --out.") from None

    def stored_plan(self) -> tuple[str, list[Run]]:
        if not self._manifest.is_file():
            raise UsageError(f"{self.path} holds no benchmark: it has no benchmark.json. Give a benchmark's --out.")
        manifest = read_json(self._manifest, _PLAN_FORMAT)
        return manifest["title"], [Run(**run) for run in manifest["runs"]]

    def store_result(self, run: Run, result: Result) -> None:
        write_json(self.path / "results" / f"{run.name}.json", result, shared=True)

    def result(self, run: Run) -> Result:
        """Its status is `missing` where none can be read."""
        try:
            return read_json(self.path / "results" / f"{run.name}.json")
        except NewerFormatError:
            raise
        except UsageError:
            return {"status": "missing"}
