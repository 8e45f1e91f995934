"""`audit.html`: the page's Audit view, as a file."""

from collections.abc import Mapping
from typing import Any

from rlhp.analysis.reports import clips_of
from rlhp.runs.stored.run import StoredRun
from rlhp.runtime.machine import quoted
from rlhp.storage.database import Database
from rlhp.web.files import page_as_file
from rlhp.web.labels import described

_DISPUTES_WITH_CLIPS = 4  # each may have to be drawn


def write(run: StoredRun, database: Database, report: Mapping[str, Any]) -> bytes:
    labels = [database.label(dispute["id"]) for dispute in report["disputed"]]
    filmed = labels[:_DISPUTES_WITH_CLIPS]
    clips = iter(clips_of(run, database, [database.recording(name) for label in filmed for name in label.clips]))
    content = {
        "title": f"Audit of {run.folder.path.name}",
        "report": report,
        "labels": [described(label) for label in labels],
        "clips": {label.id: [next(clips) for _ in label.clips] for label in filmed},
        "command": f"rlhp ui {quoted(str(run.folder.path))}",
    }
    return page_as_file("audit", content)
