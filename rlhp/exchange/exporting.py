"""A run's labels as a table, or with their segments as plain arrays."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from rlhp.core.labels import Label
from rlhp.core.marks import GOOD
from rlhp.core.segments import Segment
from rlhp.core.spaces import at
from rlhp.core.spec import EnvSpec
from rlhp.exchange.arrays import INFO, MOST_ORIGIN, name_of
from rlhp.exchange.sheet import CLIP_COLUMNS
from rlhp.storage.database import Database
from rlhp.storage.files import json_lines, pack
from rlhp.storage.tables import to_csv

_COLUMNS = ("id", "left_clip", "right_clip", "choice", "labeller", "source", "created", "seconds", "policy_step")
_SECONDS_AROUND_A_MARK = 2
_MARK_COLUMNS = ("id", "clip", "start", "end", "good", "labeller", "source", "created", "policy_step")


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def _width(labels: Sequence[Label]) -> int:
    return max((len(label.clips) for label in labels), default=2)


def _has_corrections(labels: Sequence[Label]) -> bool:
    return any(label.corrected_by is not None for label in labels)


def _corrector(label: Label) -> str:
    return "" if label.corrected_by is None else label.corrected_by or "unnamed"


def _earlier(labels: Sequence[Label]) -> list[int]:
    """Of each, how often the instructions have changed since."""
    newest_first = sorted({label.instructions for label in labels}, reverse=True)
    return [newest_first.index(label.instructions) for label in labels]


def _table(database: Database) -> tuple[tuple[str, ...], list[dict[str, Any]]]:
    """The columns and the rows. Those for larger queries, corrections and earlier instructions are there if needed."""
    labels = database.labels()
    width = _width(labels)
    columns = (*_COLUMNS, *CLIP_COLUMNS[:width], "best", "worst") if width > 2 else _COLUMNS
    columns += ("corrected_by",) * _has_corrections(labels) + ("earlier",) * any(earlier := _earlier(labels))

    def row(label: Label, changes: int) -> dict[str, Any]:
        clips = dict.fromkeys(CLIP_COLUMNS) | {CLIP_COLUMNS[i]: f"{name}.mp4" for i, name in enumerate(label.clips)}
        own = clips | {
            "left_clip": f"{label.left}.mp4",
            "right_clip": f"{label.right}.mp4",
            "created": _time(label.created),
            "corrected_by": _corrector(label),
            "earlier": changes,
            "best": None if label.best is None else label.best + 1,
            "worst": None if label.worst is None else label.worst + 1,
        }
        return {name: own[name] if name in own else getattr(label, name) for name in columns}

    return columns, list(map(row, labels, earlier))


def _marks_table(database: Database) -> tuple[tuple[str, ...], list[dict[str, Any]]]:
    rows = [
        {name: getattr(mark, name) for name in _MARK_COLUMNS}
        | {"clip": f"{mark.clip}.mp4", "created": _time(mark.created)}
        for mark in database.marks()
    ]
    return _MARK_COLUMNS, rows


def as_csv(database: Database, marks: bool = False) -> bytes:
    return to_csv(*(_marks_table if marks else _table)(database))


def as_json_lines(database: Database, marks: bool = False) -> bytes:
    return json_lines((_marks_table if marks else _table)(database)[1])


def as_arrays(database: Database, spec: EnvSpec) -> bytes:
    """docs/exchange.md describes the arrays."""
    labels, marks = database.labels(), database.marked_spans()
    known = {name: database.segment(name) for label in labels for name in label.clips}
    marks = [_trimmed(mark, database, spec, known) for mark in marks]
    index, shown = {name: i for i, name in enumerate(known)}, [*known.values()]
    segments = [*shown, *dict.fromkeys(stretch for segment in shown for stretch in segment.stretches_before)]
    arrays: dict[str, Any] = {
        **{side: np.array([index[getattr(label, side)] for label in labels], int) for side in ("left", "right")},
        **{
            name: np.array([getattr(label, name) for label in labels], str) for name in ("choice", "labeller", "source")
        },
        "id": np.array([label.id for label in labels], int),
        "segment_id": np.array([*index, *(stretch.id for stretch in segments[len(index) :])], str),
        "steps": np.array([segment.steps for segment in segments], int),
        "length": np.array([segment.length for segment in segments], int),
    }
    if _width(labels) > 2:
        arrays["clips"] = _rows([[index[name] for name in label.clips] for label in labels])
        for name in ("best", "worst"):
            arrays[name] = np.array([-1 if label.best is None else getattr(label, name) for label in labels], int)
    if _has_corrections(labels):
        arrays["corrected_by"] = np.array([_corrector(label) for label in labels], str)
    if any(earlier := _earlier(labels)):
        arrays["earlier"] = np.array(earlier)
    if marks:
        arrays["mark_clips"] = _rows([[index[name] for name in mark.clips] for mark in marks])
        arrays["mark_start"], arrays["mark_stop"] = np.array([mark.bounds[0] for mark in marks]).T
        arrays["mark_good"] = np.array([str(mark.answer) == GOOD for mark in marks])
        arrays |= {f"mark_{name}": np.array([getattr(mark, name) for mark in marks]) for name in ("labeller", "source")}
    if segments:
        taken = [spec.actions.decode_batch(segment.actions) for segment in segments]
        for path in (part.path for part in spec.actions.parts):
            arrays[name_of(path, "actions")] = _padded([at(each, path) for each in taken])
        layout = spec.observations
        seen = [segment.observations if spec.stack else layout.decode(segment.observations) for segment in segments]
        for part in layout.parts:
            arrays[name_of(part.path)] = _padded([at(each, part.path) for each in seen])
    return pack(arrays | _surroundings(segments), compress=True)


def _trimmed(mark: Label, database: Database, spec: EnvSpec, known: dict[str, Segment]) -> Label:
    """Adds its segments to those `known`. Of an episode in pictures that is a part, since all are padded alike."""
    (marked, *beside), (start, stop) = map(database.segment, mark.clips), mark.bounds[0]
    assert stop is not None
    if spec.is_image and not beside and marked.id not in known:
        first = max(0, start - (margin := math.ceil(_SECONDS_AROUND_A_MARK * spec.fps)))
        marked, start, stop = marked.cut(first, stop + margin), start - first, stop - first
    known |= {segment.id: segment for segment in (marked, *beside) if segment.id not in known}
    return replace(mark, clips=(marked.id, *mark.clips[1:]), bounds=((start, stop), *mark.bounds[1:]))


def _surroundings(segments: Sequence[Segment]) -> dict[str, np.ndarray]:
    """Their pasts, origins and entries of `info`, where any has them."""
    arrays, rows = {}, {segment: row for row, segment in enumerate(segments)}
    if any(segment.past for segment in segments):
        arrays["past"] = _rows([[rows[one] for one in reversed(segment.stretches_before)] for segment in segments])
    if any(origins := [segment.origin for segment in segments]):
        arrays["origin"] = _rows([[one.seed % MOST_ORIGIN, one.start] if one else [] for one in origins])
    for key in sorted({key for segment in segments for key in segment.info}):
        arrays[INFO + key] = _padded([segment.info.get(key, np.zeros(segment.steps)) for segment in segments])
    return arrays


def _rows(rows: list[list[int]]) -> np.ndarray:
    """Padded with −1."""
    width = max(map(len, rows))
    return np.array([row + [-1] * (width - len(row)) for row in rows], int)


def _padded(arrays: list[np.ndarray]) -> np.ndarray:
    """Stacked, each repeating its last entry up to the longest."""
    time = np.arange(max(map(len, arrays)))
    return np.stack([array[np.minimum(time, len(array) - 1)] for array in arrays])
