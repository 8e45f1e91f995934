"""`audit.json` and `explanation.json`: what the page shows of each. Either can be made again from the run."""

import contextlib
from collections.abc import Mapping
from typing import Any, Literal

from rlhp.core.errors import StorageError, UsageError
from rlhp.core.version import VERSION
from rlhp.storage.checkpoints import FILE_NAME
from rlhp.storage.database import Database
from rlhp.storage.files import read_json, write_json
from rlhp.storage.run_folder import RunFolder

ReportKind = Literal["audit", "explanation"]


def basis_of(folder: RunFolder, database: Database) -> dict[str, str]:
    """`asked` differs once labels, totals or the verdict have changed, and `trained` once the reward or policy has."""
    plan = database.state("plan") or {}
    newest = (kind.path / "last" / FILE_NAME for kind in (folder.reward_checkpoints, folder.policy_checkpoints))
    verdict = database.standing_verdict()
    return {
        "asked": str(
            [database.counts().revision, plan.get("n_prefs"), plan.get("total_steps"), verdict and verdict.id]
        ),
        "trained": str([path.stat().st_mtime_ns for path in newest if path.exists()]),
    }


def write_report(folder: RunFolder, kind: ReportKind, report: Mapping[str, Any]) -> None:
    with contextlib.suppress(StorageError):
        write_json(folder.path / f"{kind}.json", {**report, "made_by": VERSION}, shared=True)


def read_report(folder: RunFolder, kind: ReportKind) -> dict[str, Any] | None:
    """None if another version made it, which may have measured or judged otherwise."""
    try:
        report = read_json(folder.path / f"{kind}.json")
    except UsageError:
        return None
    return report if isinstance(report.get("basis"), dict) and report.get("made_by") == VERSION else None
