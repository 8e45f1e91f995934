"""A benchmark's `report.html`, opened as a file."""

from playwright.sync_api import expect

from rlhp.analysis.benchmark.folder import BenchmarkFolder
from rlhp.analysis.benchmark.report import write_report
from tests.analysis.test_benchmark_report import MARKUP, made_up
from tests.web.browser.pages import assert_accessible


def test_it_holds_its_tables_and_plots_and_keeps_text_as_text(visit, tmp_path):
    runs, results = made_up([0, 50, 100])
    results["run2"] = {"status": "failed", "error": MARKUP}
    folder = BenchmarkFolder(tmp_path)
    folder.store_plan(MARKUP, runs)
    for run in runs:
        folder.store_result(run, results[run.name])
    write_report(folder)
    page = visit((tmp_path / "report.html").as_uri())
    expect(page).to_have_title(MARKUP)
    expect(page.get_by_role("rowheader")).to_have_text([MARKUP] * 2)
    expect(page.get_by_role("cell", name="0.50 0.75")).to_be_attached()
    expect(page.locator("#benchmark-view")).to_contain_text(f"Failed: {MARKUP}")
    assert (
        page.locator("#benchmark-view img").evaluate_all("(plots) => plots.map((plot) => plot.naturalWidth > 0)")
        == [True] * 5
    )
    assert_accessible(page)
