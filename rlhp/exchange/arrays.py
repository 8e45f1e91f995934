"""Reading labels with their segments from an `.npz` file. docs/exchange.md describes the arrays."""

import io
import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlhp.core.errors import UsageError
from rlhp.core.feedback import Span
from rlhp.core.labels import MAX_QUERY_SIZE, Answer, AnswerError, BestWorst, Choice, Preference, checked
from rlhp.core.segments import MOST_PAST_STEPS, Origin, Past, Segment
from rlhp.core.spaces import Picture
from rlhp.core.spec import EnvSpec
from rlhp.core.text import read_bounded
from rlhp.exchange.sheet import Row, choice_in

MOST_MIB = 2048  # of the file, of its arrays, and of its segments as the ensemble reads them
MOST_LABELS = 100_000
MOST_ORIGIN = 2**62
INFO = "info."
_MOST_LENGTH = 10_000
_MOST_INSTRUCTIONS = 100
_DAMAGE = (ValueError, OverflowError, EOFError, OSError, RuntimeError, zlib.error, zipfile.BadZipFile, TokenError)


def name_of(path: tuple[str | int, ...], whole: str = "observations") -> str:
    """Of the array that holds this part of the observations, or of the actions."""
    return ".".join(map(str, (whole, *path)))


class Marked(NamedTuple):
    """spans: what was marked, and then the clips beside it."""

    spans: list[Span]
    good: bool
    labeller: str
    source: str


@dataclass(frozen=True)
class Labelled:
    """The answers name the segments by their ids."""

    answers: list[Row]
    segments: list[Segment]
    marks: list[Marked]


def read(path: Path, spec: EnvSpec) -> Labelled:
    file = _File(path)
    steps = file.whole_numbers("steps", None, 1, _MOST_LENGTH)
    lengths = file.whole_numbers("length", len(steps), 1, _MOST_LENGTH)
    file.require("length", lengths >= steps, "is less than its steps")
    longest = int(lengths.max(initial=1))
    if len(steps) * (spec.segment_bytes(longest) + 8 * longest * len(file.info_keys)) > MOST_MIB << 20:
        raise file.refusal("length", f"makes the segments larger than the limit of {MOST_MIB:,} MiB")
    queries = (_queries if file.has("clips") else _pairs)(file, len(steps))
    count = len(queries)
    labellers, sources = (file.texts(n, count) if file.has(n) else [""] * count for n in ("labeller", "source"))
    earlier = (
        file.whole_numbers("earlier", count, 0, _MOST_INSTRUCTIONS).tolist() if file.has("earlier") else [0] * count
    )

    segments = _segments(file, steps, lengths, spec) if len(steps) else []
    if file.has("past") and segments and segments[0].is_vector:
        segments = _with_pasts(file, segments)
    answers = [
        Row(
            tuple(segments[i].id for i in shown),
            answer,
            row,
            labellers[row],
            sources[row].lower(),
            earlier=earlier[row],
        )
        for row, (shown, answer) in enumerate(queries)
    ]
    marks = _marks(file, segments) if file.has("mark_clips") else []
    used = [segments[i] for i in sorted({i for shown, _ in queries for i in shown})]
    return Labelled(answers, [*dict.fromkeys([*used, *(span.segment for one in marks for span in one.spans)])], marks)


def _marks(file: "_File", segments: list[Segment]) -> list[Marked]:
    clips = file.table("mark_clips", range(1, MAX_QUERY_SIZE + 1), -1, len(segments) - 1)
    _limit(file, "mark_clips", count := len(clips))
    file.require("mark_clips", clips[:, 0] >= 0, "needs the marked segment first")
    start, stop = (file.whole_numbers(f"mark_{name}", count, 0, _MOST_LENGTH) for name in ("start", "stop"))
    steps, lengths = np.array([(segments[i].steps, segments[i].length) for i in clips[:, 0]]).reshape(-1, 2).T
    file.require("mark_start", start < steps, "lies past its segment's steps")
    file.require("mark_stop", (start < stop) & (stop <= lengths), "should lie after its start, within its segment")
    good = file.whole_numbers("mark_good", count, 0, 1)
    names, sources = (file.texts(n, count) if file.has(n) else [""] * count for n in ("mark_labeller", "mark_source"))
    return [
        Marked(
            [Span(segments[row[0]], int(start[i]), int(stop[i])), *(Span(segments[j]) for j in row[1:] if j >= 0)],
            bool(good[i]),
            names[i],
            sources[i].lower(),
        )
        for i, row in enumerate(clips)
    ]


def _limit(file: "_File", name: str, count: int) -> None:
    if count > MOST_LABELS:
        raise file.refusal(name, f"has {count:,} labels, and the limit is {MOST_LABELS:,}")


def _choice(file: "_File", row: int, text: str) -> Choice:
    if (choice := choice_in(text)) is None:
        raise file.refusal(f"choice[{row}]", f"is {text[:40]!r}. Write left, right, equal, neither or skip")
    return choice


def _pairs(file: "_File", segments: int) -> list[tuple[list[int], Answer]]:
    """Each label's rows of the segments' arrays, and its answer."""
    left = file.whole_numbers("left", None, 0, segments - 1)
    _limit(file, "left", len(left))
    right = file.whole_numbers("right", len(left), 0, segments - 1)
    texts = file.texts("choice", len(left))
    return [([left[row], right[row]], _choice(file, row, text)) for row, text in enumerate(texts)]


def _queries(file: "_File", segments: int) -> list[tuple[list[int], Answer]]:
    """As `_pairs`, from `clips`. Whatever the file holds of the headline pairs must agree, or one was edited alone."""
    clips = file.table("clips", range(2, MAX_QUERY_SIZE + 1), -1, segments - 1)
    _limit(file, "clips", count := len(clips))
    sizes = (clips >= 0).cumprod(1).sum(1)
    file.require("clips", (sizes >= 2) & (sizes == (clips >= 0).sum(1)), "needs two segments or more, and then any -1")
    best, worst = (file.whole_numbers(name, count, -1, MAX_QUERY_SIZE - 1).tolist() for name in ("best", "worst"))
    texts = file.texts("choice", count) if file.has("choice") else [""] * count
    sides = {name: file.whole_numbers(name, count, 0, segments - 1) for name in ("left", "right") if file.has(name)}
    queries = []
    for row, text in enumerate(texts):
        shown, is_picked = clips[row, : sizes[row]].tolist(), max(best[row], worst[row]) >= 0
        try:
            answer = checked(BestWorst(best[row], worst[row]) if is_picked else _choice(file, row, text), len(shown))
        except AnswerError as error:
            raise file.refusal(f"label {row}", f"does not fit clips[{row}]: {str(error).removesuffix('.')}") from None
        headline = Preference(tuple(map(str, shown)), answer)
        stated = {name: str(side[row]) for name, side in sides.items()}
        for name, value in (stated | ({"choice": _choice(file, row, text)} if text else {})).items():
            if value != getattr(headline, name):
                raise file.refusal(f"{name}[{row}]", "contradicts clips, best and worst. Mend it, or leave it out")
        queries.append((shown, answer))
    return queries


def _segments(file: "_File", steps: np.ndarray, lengths: np.ndarray, spec: EnvSpec) -> list[Segment]:
    layout, before = spec.observations, max(1, spec.stack)
    actions = [file.over_time(name_of(part.path, "actions"), part.space, steps, 0) for part in spec.actions.parts]
    if spec.stack:
        frame = spaces.Box(0, 255, spec.observation_shape[1:], np.uint8)
        frames = file.over_time("observations", frame, steps, before, is_picture=True)
        seen = [layout.hide_score(each.astype(np.uint8)) for each in frames]
    else:
        parts = {
            part.path: file.over_time(name_of(part.path), part.space, steps, 1, isinstance(part, Picture))
            for part in layout.parts
        }
        seen = [layout.encode_parts(dict(zip(parts, each, strict=True))) for each in zip(*parts.values(), strict=True)]
    number = spaces.Box(-np.inf, np.inf, (), np.float64)
    entries = {key: file.over_time(INFO + key, number, steps, 0) for key in file.info_keys}
    infos = [{key: rows[i].astype(float) for key, rows in entries.items()} for i in range(len(steps))]
    places = file.table("origin", range(2, 3), -1, MOST_ORIGIN, len(steps)).tolist() if file.has("origin") else []
    origins = [Origin(*place) if min(place) >= 0 else None for place in places] or [None] * len(steps)
    return [
        Segment(seen[i], spec.actions.encode_parts(taken), int(lengths[i]), None, infos[i], origins[i])
        for i, taken in enumerate(zip(*actions, strict=True))
    ]


def _with_pasts(file: "_File", segments: list[Segment]) -> list[Segment]:
    """A row of `past` goes back in time, and each of its segments must end where the one after it begins."""
    past = file.table("past", range(1, MOST_PAST_STEPS + 1), -1, len(segments) - 1, len(segments))
    edges = [segment.observations[at].tobytes() for at in (0, -1) for segment in segments]
    numbers = {edge: number for number, edge in enumerate(edges)}
    first, last = np.reshape([numbers[edge] for edge in edges], (2, -1))
    later = np.c_[np.arange(len(past)), past[:, :-1]]
    fits = (past < 0) | ((later >= 0) & (last[past] == first[later]))
    file.require("past", fits.all(1), "needs rows that each end where the one before them begins, and then any -1")
    stretches = [segment.stretch() for segment in segments]
    return [
        replace(segment, past=Past.of([stretches[i] for i in row[row >= 0][::-1]]))
        for segment, row in zip(segments, past, strict=True)
    ]


def _bounds(space: spaces.Space[Any], is_picture: bool) -> tuple[Any, Any]:
    """Other numbers than a picture's may pass a Box's bounds, as they do in many environments."""
    if isinstance(space, spaces.Discrete):
        return space.start, space.start + space.n - 1
    if isinstance(space, spaces.MultiDiscrete):
        return space.start, space.start + space.nvec - 1
    if isinstance(space, spaces.Box):
        most = np.finfo(np.result_type(space.dtype, np.float32)).max
        return (space.low, space.high) if is_picture else (-most, most)
    return 0, 1


class _File:
    """Only the arrays that are asked for are unpacked."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._archive = zipfile.ZipFile(io.BytesIO(read_bounded(path, "file of arrays", MOST_MIB)))
        except _DAMAGE:
            raise self.refusal("it", "is not a whole .npz file. Write it with numpy.savez") from None
        if sum(member.file_size for member in self._archive.infolist()) > MOST_MIB << 20:
            raise self.refusal("it", f"unpacks to more than the limit of {MOST_MIB:,} MiB")

    def refusal(self, name: str, problem: str) -> UsageError:
        return UsageError(f"{self._path}: {name} {problem}. Nothing was imported.")

    def require(self, name: str, holds: np.ndarray, problem: str) -> None:
        if not holds.all():
            raise self.refusal(f"{name}[{holds.argmin()}]", problem)

    def has(self, name: str) -> bool:
        return f"{name}.npy" in self._archive.namelist()

    @property
    def info_keys(self) -> list[str]:
        return [name[len(INFO) :].removesuffix(".npy") for name in self._archive.namelist() if name.startswith(INFO)]

    def _array(self, name: str, kinds: str, wanted: str) -> np.ndarray:
        if not self.has(name):
            found = ", ".join(member.removesuffix(".npy") for member in self._archive.namelist())
            raise self.refusal(name, f"is missing. The file has: {found[:200] or 'nothing'}")
        try:
            with self._archive.open(f"{name}.npy") as member:
                array = np.lib.format.read_array(member, allow_pickle=False)
        except (*_DAMAGE, MemoryError) as error:
            if "allow_pickle" in str(error):
                raise self.refusal(name, f"holds Python objects, which are never read. Save it as {wanted}") from None
            raise self.refusal(name, f"is damaged ({str(error)[:80]})") from None
        if array.size and array.dtype.kind not in kinds:
            raise self.refusal(name, f"holds {array.dtype}, and should hold {wanted}")
        return array

    def _column(self, name: str, count: int | None, kinds: str, wanted: str) -> np.ndarray:
        array = self._array(name, kinds, wanted)
        if array.ndim != 1 or count not in (None, len(array)):
            raise self.refusal(
                name, f"has the shape {list(array.shape)}, and needs [{'n' if count is None else count}]"
            )
        return array

    def whole_numbers(self, name: str, count: int | None, least: int, most: int) -> np.ndarray:
        return self._whole(name, self._column(name, count, "biuf", "whole numbers"), least, most)

    def table(self, name: str, widths: range, least: int, most: int, count: int | None = None) -> np.ndarray:
        """Rows of whole numbers."""
        array = self._array(name, "iuf", "whole numbers")
        if array.ndim != 2 or array.shape[1] not in widths or count not in (None, len(array)):
            needed = f"{'n' if count is None else count}, {widths[0]}{f' to {widths[-1]}' * (len(widths) > 1)}"
            raise self.refusal(name, f"has the shape {list(array.shape)}, and needs [{needed}]")
        return self._whole(name, array, least, most)

    def _whole(self, name: str, array: np.ndarray, least: int, most: int) -> np.ndarray:
        holds = (least <= array) & (array <= most) & (array == np.trunc(array + 0))
        problem = "is not a whole number" if array.ndim == 1 else "has a value that is not a whole number"
        self.require(name, holds if array.ndim == 1 else holds.all(1), f"{problem} from {least:,} to {most:,}")
        return array.astype(int)

    def texts(self, name: str, count: int) -> list[str]:
        values = self._column(name, count, "USiuf", "text, with .astype(str)").tolist()
        return [
            (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip() for value in values
        ]

    def over_time(
        self, name: str, space: spaces.Space[Any], steps: np.ndarray, before: int, is_picture: bool = False
    ) -> list[np.ndarray]:
        """Each segment's entries: `before` of them, and one for each step. The padding past those is not read."""
        array, shape = self._array(name, "biuf", "numbers"), space.shape or ()
        needed = (len(steps), int(steps.max()) + before, *shape)
        if array.ndim < 2 or len(array) != needed[0] or array.shape[1] < needed[1] or array.shape[2:] != shape:
            time = f"step + {before}" if before else "step"
            raise self.refusal(
                name, f"has the shape {list(array.shape)}, and needs {list(needed)}: [segment, {time}, …]"
            )
        rows = [row[: count + before] for row, count in zip(array, steps, strict=True)]
        self.require(name, np.array([not np.isnan(row).any() for row in rows]), "has a value that is NaN")
        if not before or not np.issubdtype(space.dtype, np.floating):  # only a reading may be beyond any seen
            self.require(name, np.array([np.isfinite(row).all() for row in rows]), "has a value that is infinite")
        low, high = _bounds(space, is_picture)
        is_whole = not np.issubdtype(space.dtype, np.floating)
        inside = (((low <= row) & (row <= high)) | (np.isinf(row) & (not is_picture)) for row in rows)
        fits = [each.all() and not (is_whole and (row % 1).any()) for each, row in zip(inside, rows, strict=True)]
        self.require(name, np.array(fits), f"has a value that is not in {str(space)[:80]}")
        return rows
