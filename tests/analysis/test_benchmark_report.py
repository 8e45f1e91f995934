import csv
from dataclasses import replace

import numpy as np
import pytest

from rlhp.analysis.benchmark.folder import BenchmarkFolder
from rlhp.analysis.benchmark.plan import Run
from rlhp.analysis.benchmark.report import write_report
from rlhp.analysis.benchmark.scores import groups, iqm

MARKUP = "=<script>$x|y$</script>"


def made_up(returns):
    """The random policy scores −100, and the true reward 100."""
    runs, results = [], {}
    for seed, value in enumerate(returns):
        settings = {"env": MARKUP, "seed": seed, "teacher": "oracle", "n_prefs": 10}
        controls = {kind: f"{kind}{seed}" for kind in ("random", "true_reward")}
        run = Run(f"run{seed}", "preferences", settings, {"teacher": MARKUP, "n_prefs": 10}, controls)
        runs += [run, *(replace(run, name=name, kind=kind, shown={}, controls={}) for kind, name in controls.items())]
        for new, score in zip(runs[-3:], (value, -100, 100), strict=True):
            results[new.name] = {
                **{"status": "finished", "true_return": score, "seconds": 1, "hardware": "abacus"},
                **{"versions": {"rlhp": "9"}, "curve": [[1, 1, -100], [2, 2, score]], "accuracy": [0.5, 1]},
            }
    return runs, results


def test_the_score_is_the_interquartile_mean_between_the_controls():
    assert iqm([-1000, 1, 2, 6, 1000]) == 3
    (group,) = groups(*made_up([-900, 0, 50, 100, 300]))
    np.testing.assert_allclose(group.scores, [-4, 0.5, 0.75, 1, 2])
    assert group.score == pytest.approx(0.75)
    assert -4 <= group.interval[0] < 0.5 and 1 < group.interval[1] <= 2
    assert groups(*made_up([50, 50, 50]))[0].interval == (0.75, 0.75)


def test_success_rates_and_published_figures_show_where_there_are_some(tmp_path):
    def report(runs, results):
        folder = BenchmarkFolder(tmp_path)
        folder.store_plan("a", runs)
        for run in runs:
            folder.store_result(run, results[run.name])
        head, _, row = (line.strip("| ").split("|") for line in write_report(folder).replace("x|y", "").splitlines())
        return {name.strip(): cell.strip() for name, cell in zip(head, row, strict=True)}

    runs, results = made_up([0, 50])
    assert not report(runs, results).keys() & {"Success", "Published"}
    for name, rate in {"run0": 0.5, "run1": 1.0}.items():
        results[name]["evaluation"] = {"success_rate": rate}
    row = report([replace(run, published="80% from 4,000") for run in runs], results)
    assert (row["Success"], row["Published"]) == ("75%", "80% from 4,000")
    row = report(*made_up([0, 60, 100]))
    assert (row["Worst score"], row["Runs that succeed"]) == ("0.50", "2 of 3")


def test_a_control_that_learned_nothing_gives_a_warning_and_no_interval(tmp_path):
    runs, results = made_up([-98, -98, -98])
    for seed, (true, random) in enumerate([(-99, -100), (-97, -104), (-100, -96)]):
        results[f"true_reward{seed}"]["true_return"], results[f"random{seed}"]["true_return"] = true, random
    folder = BenchmarkFolder(tmp_path)
    folder.store_plan("a", runs)
    for run in runs:
        folder.store_result(run, results[run.name])
    for text in (write_report(folder), *((tmp_path / name).read_text() for name in ("report.html", "report.md"))):
        assert "the score means nothing" in text
    assert np.isnan(groups(runs, results)[0].interval).all()


def test_without_controls_a_report_has_returns_and_no_scores(tmp_path):
    runs, results = made_up([30, 50])
    runs, folder = [replace(run, controls={}) for run in runs[::3]], BenchmarkFolder(tmp_path)
    folder.store_plan("a", runs)
    for run in runs:
        folder.store_result(run, results[run.name])
    table = write_report(folder)
    assert "40.0" in table and "Score" not in table and "30.0 50.0" in (tmp_path / "report.md").read_text()


def test_a_report_keeps_text_as_text_and_names_what_it_could_not_score(tmp_path):
    runs, results = made_up([0, 50, 100, 100])
    results["run2"] = {"status": "failed", "error": MARKUP}
    del results["random3"]
    folder = BenchmarkFolder(tmp_path)
    folder.store_plan(MARKUP, runs)
    for run in runs:
        if run.name in results:
            folder.store_result(run, results[run.name])
    assert "2 of 4" in write_report(folder)

    page, markdown = ((tmp_path / name).read_text() for name in ("report.html", "report.md"))
    assert "<script>" not in page and "Failed: =&lt;script&gt;" in page and "abacus" in page and "rlhp 9" in page
    assert "<script>" not in markdown and "x\\|y" in markdown and "0.50 0.75" in markdown
    rows = list(csv.DictReader((tmp_path / "runs.csv").read_text().splitlines()))
    assert [row["score"] for row in rows[::3]] == ["0.5", "0.75", "", ""]
    assert (len(rows), rows[0]["env"], rows[1]["true_return"], rows[10]["status"]) == (
        12,
        f"'{MARKUP}",
        "-100",
        "missing",
    )
    assert [path.read_bytes()[:4] for path in tmp_path.glob("plots/*.pdf")] == [b"%PDF"] * 5
