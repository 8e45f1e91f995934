"""`audit.json` and `explanation.json`: what the page shows of each. Either can be made again from the run."""

import contextlib
from collections.abc import Mapping
from typing import Any, Literal

from rlhp.core.errors import StorageError, UsageError
from rlhp.storage.checkpoints import FILE_NAME
from rlhp.storage.database import Database
from rlhp.storage.files import read_json, write_json
from rlhp.storage.run_folder import RunFolder

ReportKind = Literal["audit", "explanation"]


def basis_of(folder: RunFolder, database: Database) -> str:
    """Differs once the labels, the reward or the policy have changed."""
    newest = (kind.path / "last" / FILE_NAME for kind in (folder.reward_checkpoints, folder.policy_checkpoints))
    return str([database.counts().revision, *(path.stat().st_mtime_ns for path in newest if path.exists())])


def write_report(folder: RunFolder, kind: ReportKind, report: Mapping[str, Any]) -> None:
    with contextlib.suppress(StorageError):
        write_json(folder.path / f"{kind}.json", report, shared=True)


def read_report(folder: RunFolder, kind: ReportKind) -> dict[str, Any] | None:
    try:
        report = read_json(folder.path / f"{kind}.json")
    except UsageError:
        return None
    return report if "basis" in report else None
