"""Reading a filled-in sheet, as people really save it. What is ambiguous is refused, with its row."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rlhp.core.errors import UsageError
from rlhp.core.labels import MAX_QUERY_SIZE, Answer, BestWorst, Choice, Preference, checked
from rlhp.core.text import read_text
from rlhp.storage.tables import unguarded

MOST_MIB = 20
_SEPARATORS = ",;\t|"
_ROWS_BEFORE_THE_HEAD = 50
CLIP_COLUMNS = tuple(f"clip_{number}" for number in range(1, MAX_QUERY_SIZE + 1))
_SIDES, _PICKS = ("left_clip", "right_clip"), ("best", "worst")
_FOR_PAIRS, _FOR_MORE = (*_SIDES, "choice"), (*CLIP_COLUMNS[:2], *_PICKS)  # a head needs either
# Crowd platforms put "Input." and "Answer." before the columns' names.
_COLUMNS = {
    **{prefix + name.replace("_", ""): name for name in (*_SIDES, *CLIP_COLUMNS) for prefix in ("", "input")},
    **{prefix + name: name for name in ("choice", *_PICKS) for prefix in ("", "answer")},
    **dict.fromkeys(("labeller", "labeler", "workerid"), "labeller"),
    "source": "source",
    "answerid": "answer_id",
}
_SPELLINGS: dict[Choice, tuple[str, ...]] = {
    "left": ("left", "l", "left is better"),
    "right": ("right", "r", "right is better"),
    "equal": ("equal", "e", "tie", "same", "equally good"),
    "neither": ("neither", "n", "both bad", "neither is good"),
    "skip": ("skip", "s", "cant tell"),
}
_CHOICES = {spelling: choice for choice, spellings in _SPELLINGS.items() for spelling in spellings}
_SEGMENT_ID = re.compile(r"(?<![0-9a-f])[0-9a-f]{32}(?![0-9a-f])")
_CLIP_NUMBER = re.compile(r"(?:clip)?[ _#]*([1-9])(?:[.,]0*)?")  # a column with gaps may be saved as decimals
_STRAY = "stray"  # what looks like an answer, in a column of the user's own
_INVISIBLE = "\ufeff\u200b"


@dataclass(frozen=True)
class Row(Preference):
    """labeller, source and answer_id are empty where the file does not tell. The exported page gives the last.

    earlier: how often the instructions had changed since, in the run that it comes from.
    """

    number: int
    labeller: str
    source: str
    answer_id: str = ""
    earlier: int = 0


@dataclass(frozen=True)
class Sheet:
    answers: list[Row]
    unanswered: int


def refusal(path: Path, row: int, problem: str) -> UsageError:
    return UsageError(f"{path}, row {row}: {problem} Nothing was imported.")


def read(path: Path) -> Sheet:
    text = read_text(path, "sheet", MOST_MIB)
    answers, unanswered, strays = [], 0, []
    for row, cells in (_json_rows if text.lstrip().startswith('{"') else _csv_rows)(path, text):
        if _is_answered(cells):
            answers.append(_row(path, row, cells))
        elif any(_clip_in(cells.get(column, "")) for column in ("left_clip", "clip_1")):
            unanswered += 1
            strays += [(row, cells[_STRAY])] if cells.get(_STRAY) else []
    if strays and not answers:
        row, written = strays[0]
        raise refusal(path, row, f"choice is empty, and {written[:40]!r} is in another column. Move it under choice.")
    return Sheet(answers, unanswered)


def choice_in(text: str) -> Choice | None:
    return _CHOICES.get(re.sub(r"""['"‘’“”]|\.$""", "", unicodedata.normalize("NFKC", text).lower()).strip())


def _is_answered(cells: Mapping[str, str]) -> bool:
    return any(cells.get(column) for column in ("choice", *_PICKS))


def _clip_in(text: str) -> str | None:
    """A web address may hold other ids before the file's name."""
    return next(reversed(_SEGMENT_ID.findall(text.lower())), None)


def _row(path: Path, row: int, cells: Mapping[str, str]) -> Row:
    try:
        clips = _clips(cells)
        answer = _answer(cells, clips)
    except ValueError as error:
        raise refusal(path, row, str(error)) from None
    labeller, source = unguarded(cells.get("labeller", "")), cells.get("source", "").lower()
    return Row(clips, answer, row, labeller, source, cells.get("answer_id", ""))


def _clips(cells: Mapping[str, str]) -> tuple[str, ...]:
    size = max((number for number, column in enumerate(CLIP_COLUMNS, 1) if cells.get(column)), default=0)
    clips = []
    for column in CLIP_COLUMNS[: max(size, 2)] if size or "left_clip" not in cells else _SIDES:
        if not (clip := _clip_in(cells.get(column, ""))):
            raise ValueError(f"{column} is {cells.get(column, '')[:60]!r}, which names no exported clip.")
        clips.append(clip)
    return tuple(clips)


def _answer(cells: Mapping[str, str], clips: tuple[str, ...]) -> Answer:
    """`export_prefs` writes the headline pair's choice beside best and worst. Then the two must agree."""
    written, size = cells.get("choice", ""), len(clips)
    choice = choice_in(written)
    advice = f"{'Write left, right,' if size == 2 else 'Fill in best and worst, or write'} equal, neither or skip."
    if written and choice is None:
        raise ValueError(f"the choice {written[:40]!r} is unclear. {advice}")
    if choice and not any(cells.get(column) for column in _PICKS):
        if size > 2 and choice in ("left", "right"):
            raise ValueError(f"the choice {choice} is no answer to {size} clips. {advice}")
        return choice
    best, worst = (_position(column, cells.get(column, ""), clips) for column in _PICKS)
    if best == worst:
        raise ValueError(f"best and worst are both clip {best + 1}. If all are alike, write only equal, under choice.")
    picked = Preference(clips, checked(BestWorst(best, worst), size))
    if choice not in (None, picked.choice):
        raise ValueError(f"the choice {choice} contradicts best and worst. Empty one or the other.")
    return picked.answer


def _position(column: str, text: str, clips: tuple[str, ...]) -> int:
    """From a clip's number, which counts from 1, or from its name."""
    if (clip := _clip_in(text)) in clips:
        return clips.index(clip)
    number = _CLIP_NUMBER.fullmatch(unicodedata.normalize("NFKC", text).lower())
    if not number or int(number[1]) > len(clips):
        raise ValueError(
            f"{column} is {repr(text[:40]) if text else 'empty'}. Give best and worst each a clip's number, from 1 to "
            f"{len(clips)}; or leave both empty, and write equal, neither or skip under choice."
        )
    return int(number[1]) - 1


def _tidy(cell: str) -> str:
    return cell.strip(_INVISIBLE).replace("\N{NO-BREAK SPACE}", " ").strip()


def _names(cells: Sequence[str]) -> list[str | None]:
    """In a sheet of pairs, a column that is called best, say, is one of the user's own."""
    names = [_COLUMNS.get(re.sub(r"[\W_]", "", cell.lower())) if len(cell) < 60 else None for cell in cells]
    is_of_pairs = set(_FOR_PAIRS) <= set(names) and not set(_FOR_MORE) <= set(names)
    return [None if is_of_pairs and name in (*CLIP_COLUMNS, *_PICKS) else name for name in names]


def _is_head(cells: Sequence[str]) -> bool:
    names = set(_names(cells))
    return set(_FOR_PAIRS) <= names or set(_FOR_MORE) <= names


def _is_a_query(line: str, separator: str) -> bool:
    """A note may name a clip too, but not one in each of two cells."""
    return sum(bool(_clip_in(cell)) for cell in line.split(separator)) > 1


def _csv_rows(path: Path, text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Rows count as in a spreadsheet. A later head, as in sheets pasted together, replaces the earlier."""
    top = text.split("\n", _ROWS_BEFORE_THE_HEAD)[:_ROWS_BEFORE_THE_HEAD]
    top.append("\n".join(top))  # a column's name may have a line break
    separator = next((s for line in top for s in _SEPARATORS if _is_head(re.split(f"[{s}\n]", line))), None)
    if separator is None:
        wanted = f"{', '.join(_FOR_PAIRS)}; or {', '.join(_FOR_MORE)}"
        raise UsageError(f"{path} has no row that names the columns {wanted}. Keep the sheet's first row.")
    names: list[str | None] = []
    row = 0
    try:
        for row, cells in enumerate(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), 1):
            if len(cells) == 1 and separator in cells[0]:  # a spreadsheet took the whole line for one cell
                cells = next(csv.reader([cells[0].replace("\n", " ")], delimiter=separator))
            if any(_is_a_query(line, separator) for cell in cells for line in _tidy(cell).split("\n")[1:]):
                raise refusal(path, row, 'a quotation mark (") is not closed, so the rows below run into this one.')
            if _is_head(cells):
                names = _names(cells)
                for name in {name for name in names if name and names.count(name) > 1}:
                    raise refusal(path, row, f"two columns are called {name}. Keep one.")
            elif names:
                found = {name: _tidy(cell) for name, cell in zip(names, cells, strict=False) if name}
                if not _is_answered(found) and any(choice_in(cell) for cell in cells[len(names) :]):
                    raise refusal(path, row, "the answer stands to the right of the last column. Move it under choice.")
                others = (cell for name, cell in zip(names, cells, strict=False) if not name)
                yield row, found | {_STRAY: next(filter(choice_in, others), "")}
            elif any(_SEGMENT_ID.search(cell.lower()) for cell in cells):
                raise refusal(path, row, "a pair stands above the columns' names. Move that row to the top.")
    except csv.Error as error:
        raise refusal(path, row + 1, f"it cannot be read ({error}).") from None
    if not names:
        raise refusal(path, 1, 'a quotation mark (") is not closed.')


def _json_rows(path: Path, text: str) -> Iterator[tuple[int, dict[str, str]]]:
    for row, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                values = dict(json.loads(line))
            except (ValueError, TypeError, RecursionError):
                raise refusal(path, row, "it is not a JSON object.") from None
            cells = zip(_names(list(map(str, values))), values.values(), strict=True)
            yield row, {name: _tidy(str(value)) for name, value in cells if name and value is not None}
