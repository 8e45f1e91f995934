"""The manual's figures are the stored results, and those come from the runner."""

import json
import re
import sys

import pytest

from benchmarks import __main__ as runner
from benchmarks import definitions, results, tables
from benchmarks.definitions import Row, Table
from rlhp.cli.parser import parse

TABLES = definitions.read()
ROWS = [row for table in TABLES.values() for row in table.rows]


@pytest.mark.parametrize("page", tables.PAGES, ids=lambda page: page.name)
def test_a_pages_tables_equal_the_stored_results(page):
    text = page.read_text()
    assert tables.MARKED.search(text) and tables.filled_in(text) == text, "Run python -m benchmarks."


def test_the_results_page_has_every_table_and_no_other():
    text = tables.PAGES[1].read_text()
    assert {found[2] for found in tables.MARKED.finditer(text)} == {*TABLES, "audit"}
    assert not re.search(r"^\|", tables.MARKED.sub("", text), re.MULTILINE)


def test_every_stored_result_is_of_a_row_and_all_are_of_one_source():
    stored = results.read()
    assert {one[:2] for one in stored} <= {(row.table, row.name) for row in ROWS}
    assert len({one.source for one in stored}) <= 1


def test_every_row_names_a_measure_and_commands_that_the_parser_takes():
    for row in ROWS:
        assert callable(row.function)
        if row.values["measure"] == "teaching:taught":
            parse(["train", *row.words("task", 0, ant="ant.xml"), *row.words("teaching", 0)])
        elif "command" in row.values:
            parse(row.words("command", 0, run="a", scratch="b", more=1, n=1))


def result(row, seed, source="new", **figures):
    return results.Result("t", row, seed, "abc", source, "a laptop", figures)


def test_a_table_has_each_seed_and_the_worst_and_names_what_is_missing():
    table = Table(["score", "longest"], [Row("t", name, {"seeds": [1, 2], "headline": "Both"}) for name in "AB"])
    stored = [result("A", 1, score=0.9, minutes=1), result("A", 2, score=-0.5, minutes=3)]
    assert tables.table_of(table, stored).splitlines()[2:] == [
        "| A | 1 2 | 0.90 −0.50 | 0.20 | −0.50 | 3.0 |",
        "",
        "Measured at commit abc on a laptop. Not measured: B.",
    ]
    assert "| Both | 1 of 2 | score 0.20 | −0.50 | 2.0 |" in tables.headline({"t": table}, stored)


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "PATH", tmp_path / "results.jsonl")
    results.PATH.touch()


def test_a_result_from_new_source_takes_the_place_of_all_its_rows_older_ones(store):
    for one in (result("A", 1, "old"), result("A", 2, "old"), result("B", 1, "old"), result("A", 3), result("A", 1)):
        results.store(one)
    assert [one[1:3] for one in results.read()] == [("A", 1), ("A", 3), ("B", 1)]


@pytest.mark.slow
def test_the_runner_trains_the_baseline_for_the_same_steps_and_measures_nothing_twice(store, tmp_path, monkeypatch):
    task = "Pendulum-v1 --test_mode --lockstep --no_video --million_timesteps 0.0005"
    values = {"measure": "teaching:taught", "task": task, "teaching": "--teacher crowd", "score": "baseline"}
    monkeypatch.setattr(definitions, "read", lambda: {"t": Table(["score"], [Row("t", "A", values | {"seeds": [3]})])})
    monkeypatch.setattr(results, "origin", lambda: results.Origin("abc", runner.own_source(), "a laptop"))
    monkeypatch.setattr(tables, "PAGES", [page := tmp_path / "page.md"])
    monkeypatch.setattr(sys, "argv", ["benchmarks", "t", "--out", str(tmp_path / "out")])
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setenv("PYTHONPATH", "")
    page.write_text("<!-- results: t -->\n<!-- end -->")
    assert runner.main() == 0
    (stored,), summaries = results.read(), [json.loads(path.read_text()) for path in tmp_path.rglob("summary.json")]
    assert [(summary["steps"], summary["seed"]) for summary in summaries] == [(500, 3)] * 2
    assert f"| A | {stored.figures['score']:.2f} |".replace("-", "−") in page.read_text()
    monkeypatch.setattr(Row, "measure", pytest.fail)
    assert runner.main() == 0 and results.read() == [stored]
