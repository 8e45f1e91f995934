"""The page against real commands."""

import signal

import pytest
from playwright.sync_api import expect

from tests.support.runs import DEADLINE, TRAIN, Run, labels, summary
from tests.web.browser.pages import plays_in_step, rename, watched

CHOICES = {"l": "left", "r": "right"}


@pytest.fixture(scope="module")
def labelled(browser, tmp_path_factory):
    """A run that was labelled to its end in the page: (folder, page, choices)."""
    folder = tmp_path_factory.mktemp("real") / "run"
    run = Run(TRAIN, "--ui", "web", "--test_mode", "--log_dir", folder, env={"RLHP_TOKEN": "a-token"})
    page = browser.new_page()
    try:
        page.goto(run.link)
        rename(page, "North")
        choices = []
        ready = page.locator("#pair:not([data-query='']):has(video) ~ .answers [aria-disabled=false]").first
        for key in "lr" * 6:
            expect(ready).to_be_visible(timeout=1000 * DEADLINE)
            page.keyboard.press(key)
            expect(page.locator("#receipt")).to_have_text(f"Saved: {CHOICES[key]} is better")
            choices.append(CHOICES[key])
        expect(page.locator("#result")).to_be_visible(timeout=1000 * DEADLINE)
        page.get_by_role("button", name="Pause clips").click()
        run.ends()
        yield folder, page, choices
    finally:
        page.close()
        run.kill()


def test_a_run_is_labelled_to_its_end_and_shows_its_result(labelled):
    folder, page, choices = labelled
    assert [(label.labeller, label.choice) for label in labels(folder)] == [("North", choice) for choice in choices]
    assert summary(folder)["status"] == "finished"
    expect(page.locator("body.gone")).to_be_attached()
    expect(page.locator("#result-title")).to_have_text(
        f"Finished after 12 labels and {summary(folder)['steps']:,} steps"
    )
    expect(page.locator("#result-score")).to_contain_text("True return")
    expect(page.locator("#episodes video")).to_have_count(2)
    expect(page.locator(".plot svg")).to_have_count(2)
    expect(page.locator("#strip video")).to_have_count(2)
    expect(page.locator("#connection")).to_be_hidden()


def test_show_prefs_corrects_a_stored_run(labelled, start, visit):
    folder = labelled[0]
    run = start("show_prefs", folder)
    page = visit(run.link)
    expect(page.locator(".record")).to_have_count(12)
    expect(page.get_by_role("link")).to_have_text(["Result", "Reward", "Audit", "History", "Labellers"])
    plays_in_step(page, ".record:first-child")
    first = page.locator(".record").first
    watched(page, first.get_attribute("data-id")).get_by_role("button", name="Equal").click()
    expect(first).to_have_attribute("data-choice", "equal")
    assert [label.id for label in labels(folder) if label.choice == "equal"] == [int(first.get_attribute("data-id"))]
    run.process.send_signal(signal.SIGINT)
    run.ends(130)
