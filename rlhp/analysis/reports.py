"""An audit or an explanation as JSON holds it: for scripts, and with clips and pictures for the page."""

import base64
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlhp.analysis.explain.explanation import Explanation, explain
from rlhp.core.errors import RunError, UsageError
from rlhp.core.imports import NOTHING, Supplied
from rlhp.core.segments import Recording
from rlhp.core.spec import EnvSpec
from rlhp.reward.model.listing import Listing
from rlhp.runs.stored.run import StoredRun
from rlhp.runtime import heartbeat, machine
from rlhp.storage.database import Database
from rlhp.storage.reports import ReportKind, basis_of, write_report
from rlhp.video.renderer import Renderer

if TYPE_CHECKING:
    from rlhp.analysis.audit.verdict import Audit

_EXTREMES = 3


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def clips_of(run: StoredRun, database: Database, recordings: Sequence[Recording]) -> list[dict[str, str]]:
    """Each has an `mp4`, or the `error` that kept it from being made."""
    with closing(Renderer(run.spec)) as renderer:

        def clip(recording: Recording) -> dict[str, str]:
            heartbeat.beat()
            try:
                stored = database.clip(recording.segment.id)
                return {"mp4": _encoded(stored or renderer.submit(recording.footage, recording.segment).result())}
            except RunError as error:
                return {"error": str(error)}

        return [clip(recording) for recording in recordings]


def explained(run: StoredRun, database: Database) -> Explanation:
    if run.spec.is_image:
        run.load_backend()
    return explain(run, database)


def explanation_values(found: Explanation) -> dict[str, Any]:
    inputs = [
        {name: getattr(one.input, name) for name in ("name", "index", "kind")}
        | {"importance": one.importance, "pays": one.pays, "curve": one.curve and asdict(one.curve)}
        for one in found.influences
    ]
    maps = [{"reward": one.reward, "peak": one.peak, "heat": one.heat.round(6).tolist()} for one in found.heat_maps]
    wish = found.wish and asdict(found.wish)
    values = {"summary": found.summary, "inputs": inputs, "ending": found.ending, "heat_maps": maps, "wish": wish}
    return values | asdict(found.terms or Listing([], [], None, False))


def _explanation_report(run: StoredRun, database: Database) -> dict[str, Any]:
    found = explained(run, database)
    scored = [*found.best, *found.worst]
    clips = clips_of(run, database, [one.recording for one in scored])
    shown = [clip | {"rewards": one.rewards.tolist()} for one, clip in zip(scored, clips, strict=True)]
    wish = found.wish
    maps = [{"reward": one.reward, "doing": one.doing(wish), "png": _encoded(one.png(wish))} for one in found.heat_maps]
    return explanation_values(found) | {
        "heat_maps": maps,
        "wish_png": _encoded(found.scene.wish_png()) if found.scene and wish else None,
        "best": shown[: len(found.best)],
        "worst": shown[len(found.best) :],
    }


def audited(run: StoredRun, database: Database) -> "Audit":
    if not run.settings.has_term_reward:
        run.load_backend()
    from rlhp.analysis.audit.verdict import audit

    return audit(run, database)


def audit_values(found: "Audit") -> dict[str, Any]:
    measures = {"measures": [asdict(measure) for measure in found.measures]}
    return (
        asdict(found.verdict) | asdict(found.findings) | measures | {"true_reward": found.truth and asdict(found.truth)}
    )


def audit_report(run: StoredRun, database: Database, found: "Audit") -> dict[str, Any]:
    highest, lowest = found.ranked[::-1][:_EXTREMES], found.ranked[:_EXTREMES]
    clips = clips_of(run, database, [*highest, *lowest])
    present = sum(bool(len(recording.true_rewards)) for recording in found.ranked)  # the last of the true returns
    shown = {"highest": clips[: len(highest)], "lowest": clips[len(highest) :], "present_clips": present}
    return audit_values(found) | shown


def for_the_page(kind: ReportKind, path: Path, spec: EnvSpec | None, supplied: Supplied = NOTHING) -> dict[str, Any]:
    """In a process of its own."""
    machine.prepare_libraries()
    run = StoredRun(path, lambda text: None, supplied, spec)
    if not run.has_ensemble:
        raise UsageError("No reward has been learned yet. One is saved after the first round of labels.")
    with run.folder.open_database() as database:
        report: dict[str, Any] = {"basis": basis_of(run.folder, database)}
        report |= (
            audit_report(run, database, audited(run, database))
            if kind == "audit"
            else _explanation_report(run, database)
        )
    write_report(run.folder, kind, report)
    return report
