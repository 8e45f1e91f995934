"""Writes the stored results into the manual, between each `<!-- results: NAME -->` and the `<!-- end -->` after it."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from benchmarks import definitions, results
from benchmarks.definitions import ROOT, Table
from benchmarks.results import Result

PAGES = ROOT / "README.md", ROOT / "docs" / "results.md"
SUCCESS = 0.8
MARKED = re.compile(r"(<!-- results: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_COLUMNS = {  # each figure's heading and format
    "score": ("Score", ".2f"),
    "return": ("Return", ",.1f"),
    "true_return": ("On the true reward", ",.1f"),
    "success": ("Success", ".0%"),
    "labels": ("Labels", ",.0f"),
    "ties": ("Ties", ".0%"),
    "steps": ("Steps", ",.0f"),
    "minutes": ("Minutes", ".1f"),
    "longest": ("Minutes at most", ".1f"),
    "megabytes": ("MB", ",.0f"),
    "published": ("Best published", ""),
    "ratio": ("Times as fast", ".2f"),
    "ours": ("rlhp", ",.1f"),
    "theirs": ("The peer", ",.1f"),
    "their_return": ("The peer's return", ",.1f"),
    "usual": ("Seconds", ".3f"),
    "tenfold": ("At ten times the size", ".3f"),
}
_OUTCOMES = {"supported": "Supported", "unsure": "Cannot tell", "distrusted": "Distrusted"}


def _markdown(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]]) + "\n" if rows else ""


def _shown(column: str, value: float) -> str:
    return format(value, _COLUMNS[column][1]).replace("-", "−")


def _values(column: str, own: Sequence[Result]) -> list[float]:
    return [float(one.figures[column]) for one in own if column in one.figures]


def _cell(column: str, own: Sequence[Result]) -> str:
    values = _values("minutes" if column == "longest" else column, own)
    return _shown(column, max(values) if column == "longest" else fmean(values)) if values else ""


def table_of(table: Table, stored: Sequence[Result]) -> str:
    """The first column has each seed, their mean and the worst. The others have the mean."""
    (first, *others), lines, missing, shown = table.columns, [], [], list[Result]()
    each_seed = any(len(row.seeds) > 1 for row in table.rows)
    for row in table.rows:
        if not (own := [one for one in stored if (one.table, one.row) == (row.table, row.name)]):
            missing.append(row.name)
            continue
        values, shown = _values(first, own), shown + own
        cells = [_cell(first, own)]
        if each_seed:
            each = " ".join(_shown(first, value) for value in values)
            cells = [" ".join(str(one.seed) for one in own), each, *cells, _shown(first, min(values))]
        cells += [str(row.values.get(column, "")) if column == "published" else _cell(column, own) for column in others]
        lines.append([row.name, *cells])
    heading, *headings = (_COLUMNS[column][0] for column in table.columns)
    headings = ["Seeds", heading, "Mean", "Worst", *headings] if each_seed else [heading, *headings]
    origins = dict.fromkeys(f"commit {one.commit} on {one.machine}" for one in shown)
    notes = [f"Measured at {'; and at '.join(origins)}."] * bool(origins)
    notes += [f"Not measured: {'; '.join(missing)}." if shown else "This has not been measured."] * bool(missing)
    return "\n".join(filter(None, (_markdown(["", *headings], lines), " ".join(notes) + "\n")))


def headline(tables: dict[str, Table], stored: Sequence[Result]) -> str:
    """A line for each table or row that has one."""
    lines = []
    for name, table in tables.items():
        groups: dict[str, list[Result]] = {}
        for row in table.rows:
            own = groups.setdefault(row.values.get("headline", ""), [])
            own += [one for one in stored if (one.table, one.row) == (name, row.name)]
        for text, own in groups.items():
            if text and own:
                column = "score" if "score" in own[0].figures else table.columns[0]
                values = _values(column, own)
                count = f"{sum(value >= SUCCESS for value in values)} of " * (column == "score") + str(len(values))
                figures = f"{_COLUMNS[column][0].lower()} {_cell(column, own)}", _shown(column, min(values))
                lines.append([text, count, *figures, _cell("minutes", own)])
    return _markdown(["Task", "Runs, and those that score 0.8", "Mean", "Worst", "Minutes"], lines)


def audit(stored: Sequence[Result]) -> str:
    """What the audit said of each run that has a score."""
    runs = (one.figures for one in stored if {"score", "audit"} <= one.figures.keys())
    counts = Counter((float(figures["score"]) >= SUCCESS, figures["audit"]) for figures in runs)
    fates = {True: "succeeded", False: "failed"} if counts else {}
    lines = [[fate, *(str(counts[good, outcome]) for outcome in _OUTCOMES)] for good, fate in fates.items()]
    return _markdown(["Runs that", *_OUTCOMES.values()], lines) or "This has not been measured.\n"


def filled_in(text: str) -> str:
    tables, stored = definitions.read(), results.read()
    made = {name: table_of(table, stored) for name, table in tables.items()}
    made |= {"headline": headline(tables, stored), "audit": audit(stored)}
    return MARKED.sub(lambda found: f"{found[1]}{made[found[2]]}{found[3]}", text)


def write() -> None:
    for page in PAGES:
        page.write_text(filled_in(page.read_text(encoding="utf-8")), encoding="utf-8")
