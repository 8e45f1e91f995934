"""A benchmark's report: a page, a Markdown table, a CSV and the plots."""

import math
import re
from collections.abc import Callable, Mapping, Sequence

from rlhp.analysis.benchmark import plots
from rlhp.analysis.benchmark.folder import BenchmarkFolder, Result
from rlhp.analysis.benchmark.plan import Run, text_of
from rlhp.analysis.benchmark.scores import Group, groups, iqm, measures
from rlhp.runs.output.figures import rendered
from rlhp.storage.files import write_atomically
from rlhp.storage.tables import to_csv
from rlhp.web.files import page_as_file

_GOOD_SCORE = 0.8
_METHOD = (
    "A score is (return − random policy) / (the same learner on the true reward − random policy). Scores and returns "
    "are interquartile means over seeds. The interval is a bootstrap over seeds, controls included. Reward accuracy "
    "is on new, untied labels before any training on them. A teacher's errors are its left and right answers that "
    "chose the lower true return. Success, where the task defines it, is the mean over seeds. "
    f"A run succeeds at a score of {_GOOD_SCORE}."
)


def _return(value: float) -> str:
    return _number(value, ".0f" if abs(value) >= 100 else ".1f")


def _number(value: float, form: str) -> str:
    return format(value, form) if math.isfinite(value) else "n/a"


def _interval(low: float, high: float) -> str:
    return f"{low:.2f} to {high:.2f}" if math.isfinite(low + high) else "n/a"


# The columns of figures, each with its cell for a group that has trials.
_Cells = dict[str, Callable[[Group], str]]
_SCORES: _Cells = {
    "Score": lambda group: _number(group.score, ".2f"),
    "95% interval": lambda group: _interval(*group.interval),
    "Worst score": lambda group: _number(group.scores.min(), ".2f"),
    "Runs that succeed": lambda group: f"{(group.scores >= _GOOD_SCORE).sum()} of {len(group.trials)}",
    "Each seed's score": lambda group: " ".join(_number(score, ".2f") for score in group.scores),
}
_FIGURES: _Cells = _SCORES | {
    "Return": lambda group: _return(iqm(group.returns[0])),
    "True reward": lambda group: _return(iqm(group.returns[1])),
    "Random": lambda group: _return(iqm(group.returns[2])),
    "Reward accuracy": lambda group: _number(group.mean("reward_accuracy"), ".0%"),
    "Teacher's errors": lambda group: _number(group.mean("teacher_error_rate"), ".0%"),
    "Equal": lambda group: _number(group.mean("teacher_equal_rate"), ".0%"),
    "Skipped": lambda group: _number(group.mean("teacher_skip_rate"), ".0%"),
    "Seconds": lambda group: _number(group.mean("seconds"), ".0f"),
    "Each seed's return": lambda group: " ".join(map(_return, group.returns[0])),
    "Worst return": lambda group: _return(group.returns[0].min()),
    "Success": lambda group: _number(group.mean("success_rate"), ".0%"),
    "Worst success": lambda group: _number(min(group.each("success_rate"), default=math.nan), ".0%"),
}
_BY_CONTROLS = (*_SCORES, "True reward", "Random")
_WHERE_KNOWN = ("Success", "Worst success", "Published")
_NAMING = ("Environment", "Settings")
_MAIN = (*_NAMING, "Seeds", *list(_SCORES)[:4], "Return", "True reward", "Success", "Published")


def _row(group: Group) -> dict[str, str]:
    done = len(group.trials)
    seeds = str(done) if done == group.planned else f"{done} of {group.planned}"
    figures = {name: cell(group) if done else "" for name, cell in _FIGURES.items()}
    names = {"Environment": group.env, "Settings": group.label(), "Seeds": seeds}
    return names | figures | {"Published": group.published}


def write_report(folder: BenchmarkFolder) -> str:
    """Returns the table's main columns, for the terminal. Runs that are missing or failed are named, not scored."""
    title, runs = folder.stored_plan()
    results = {run.name: folder.result(run) for run in runs}
    found = groups(runs, results)
    each = [_row(group) for group in found]
    columns = {name: [row[name] for row in each] for name in (*_NAMING, "Seeds", *_FIGURES, "Published")}
    columns = {name: cells for name, cells in columns.items() if name not in _WHERE_KNOWN or set(cells) - {"", "n/a"}}
    has_controls = any(run.controls for run in runs)
    columns = {name: cells for name, cells in columns.items() if has_controls or name not in _BY_CONTROLS}
    metrics = sorted({name for result in results.values() for name in measures(result) if name.startswith("metric ")})
    for name in metrics:
        columns[f"Mean {name}"] = [_number(group.mean(name), ".4g") for group in found]
        columns[f"Each seed's {name}"] = [" ".join(f"{value:.4g}" for value in group.each(name)) for group in found]
    in_main = (*_MAIN, *(f"Mean {name}" for name in metrics))
    rows = _rows(columns)
    notes = _notes(runs, results)
    files = {"runs.csv": _csv(runs, results, found)}
    warnings = [
        f"{group.env}, {group.label()}: the true reward did no better than random play, so the score means nothing."
        for group in found
        if has_controls and group.trials and not group.has_a_scale
    ]
    main = _rows({name: cells for name, cells in columns.items() if name in in_main})
    rest = _rows({name: cells for name, cells in columns.items() if name in _NAMING or name not in in_main})
    figures = []
    if scored := [group for group in found if group.trials and has_controls]:
        for name, (caption, *_) in plots.PLOTS.items():
            figure = plots.draw(name, scored)
            files |= {f"plots/{name}.{kind}": rendered(figure, kind) for kind in ("pdf", "svg")}
            figures.append({"svg": files[f"plots/{name}.svg"].decode(), "caption": caption})
    content = {"title": title, "warnings": warnings, "tables": [main, rest], "method": _METHOD}
    files["report.html"] = page_as_file("benchmark", content | {"plots": figures, "notes": notes})
    blocks = [f"# {_plain(title)}", *map(_plain, warnings), _markdown(rows), _METHOD, *map(_plain, notes)]
    files["report.md"] = ("\n\n".join(blocks) + "\n").encode()
    for name, data in files.items():
        write_atomically(folder.path / name, data, shared=True)
    return "\n\n".join([_markdown(main, escape=False), *warnings])


def _rows(columns: Mapping[str, Sequence[str]]) -> list[Sequence[str]]:
    return [list(columns), *zip(*columns.values(), strict=True)]


def _notes(runs: Sequence[Run], results: Mapping[str, Result]) -> list[str]:
    finished = [result for result in results.values() if result["status"] == "finished"]
    notes = [f"{len(finished):,} of {len(runs):,} runs are finished, controls included."]
    notes += [f"Failed: {run}. {results[run.name]['error']}" for run in runs if results[run.name]["status"] == "failed"]
    notes += sorted({f"Hardware: {result['hardware']}" for result in finished})
    versions = (", ".join(f"{name} {number}" for name, number in result["versions"].items()) for result in finished)
    return notes + sorted({f"Versions: {text}" for text in versions})


def _csv(runs: Sequence[Run], results: Mapping[str, Result], found: Sequence[Group]) -> bytes:
    scores = {t.run.name: s for g in found if g.trials for t, s in zip(g.trials, g.scores.tolist(), strict=True)}
    shown = list(dict.fromkeys(name for run in runs for name in run.shown))
    rows = []
    for run in runs:
        result, score = results[run.name], scores.get(run.name, math.nan)
        settings = {name: run.settings.get(name) for name in shown}
        rows.append(
            {"name": run.name, "kind": run.kind, "env": run.env, "seed": run.seed}
            | {name: text_of(value) if isinstance(value, dict) else value for name, value in settings.items()}
            | {"status": result["status"], "score": score if math.isfinite(score) else None}
            | measures(result)
            | {"error": result.get("error")}
        )
    return to_csv(list(dict.fromkeys(name for row in rows for name in row)), rows)


def _plain(text: str) -> str:
    """Text that Markdown shows as it stands."""
    return re.sub(r"[\\`*|<>\[\]&$]|(?<!\w)_", r"\\\g<0>", " ".join(text.split()))


def _markdown(rows: Sequence[Sequence[str]], escape: bool = True) -> str:
    cells = [[_plain(cell) if escape else cell for cell in row] for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)
