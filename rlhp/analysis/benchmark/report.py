"""A benchmark's report: a page, a Markdown table, a CSV and the plots."""

import math
import re
from collections.abc import Mapping, Sequence

from rlhp.analysis.benchmark import plots
from rlhp.analysis.benchmark.folder import BenchmarkFolder, Result
from rlhp.analysis.benchmark.plan import Run, text_of
from rlhp.analysis.benchmark.scores import Group, groups, iqm, measures
from rlhp.runs.output.figures import rendered
from rlhp.storage.files import write_atomically
from rlhp.storage.tables import to_csv
from rlhp.web.files import page_as_file

_HEAD = (
    *(
        "Environment",
        "Settings",
        "Seeds",
        "Score",
        "95% interval",
        "Worst score",
        "Runs that succeed",
        "Each seed's score",
        "Return",
        "True reward",
    ),
    *("Random", "Reward accuracy", "Teacher's errors", "Equal", "Skipped", "Seconds"),
    *("Each seed's return", "Worst return", "Success", "Worst success", "Published"),
)
_WHERE_KNOWN = ("Success", "Worst success", "Published")
_BY_CONTROLS = (
    "Score",
    "95% interval",
    "Worst score",
    "Runs that succeed",
    "Each seed's score",
    "True reward",
    "Random",
)
_MAIN = (*_HEAD[:7], "Return", "True reward", "Success", "Published")
_GOOD_SCORE = 0.8
_METHOD = (
    "A score is (return − random policy) / (the same learner on the true reward − random policy). Scores and returns "
    "are interquartile means over seeds. The interval is a bootstrap over seeds, controls included. Reward accuracy "
    "is on new, untied labels before any training on them. A teacher's errors are its left and right answers that "
    "chose the lower true return. Success, where the task defines it, is the mean over seeds. "
    f"A run succeeds at a score of {_GOOD_SCORE}."
)


def write_report(folder: BenchmarkFolder) -> str:
    """Returns the table's main columns, for the terminal. Runs that are missing or failed are named, not scored."""
    title, runs = folder.stored_plan()
    results = {run.name: folder.result(run) for run in runs}
    found = groups(runs, results)
    columns = {name: cells for name, *cells in zip(_HEAD, *map(_row, found), strict=True)}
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
    rest = _rows({name: cells for name, cells in columns.items() if name in _HEAD[:2] or name not in in_main})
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


def _return(value: float) -> str:
    return _number(value, ".0f" if abs(value) >= 100 else ".1f")


def _number(value: float, form: str) -> str:
    return format(value, form) if math.isfinite(value) else "n/a"


def _row(group: Group) -> Sequence[str]:
    done = len(group.trials)
    names = [group.env, group.label(), str(done) if done == group.planned else f"{done} of {group.planned}"]
    if not done:
        return names + [""] * (len(_HEAD) - len(names) - 1) + [group.published]
    low, high = group.interval
    shares = ("reward_accuracy", "teacher_error_rate", "teacher_equal_rate", "teacher_skip_rate")
    return [
        *names,
        _number(group.score, ".2f"),
        f"{low:.2f} to {high:.2f}" if math.isfinite(low + high) else "n/a",
        _number(group.scores.min(), ".2f"),
        f"{(group.scores >= _GOOD_SCORE).sum()} of {done}",
        " ".join(_number(score, ".2f") for score in group.scores),
        *map(_return, iqm(group.returns)),
        *(_number(group.mean(name), ".0%") for name in shares),
        _number(group.mean("seconds"), ".0f"),
        " ".join(map(_return, group.returns[0])),
        _return(group.returns[0].min()),
        _number(group.mean("success_rate"), ".0%"),
        _number(min(group.each("success_rate"), default=math.nan), ".0%"),
        group.published,
    ]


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
