"""`rlhp ui`, over real runs."""

import shutil
import signal

import pytest
from playwright.sync_api import expect

from rlhp.core.labels import opposite
from rlhp.storage.database import Database
from tests.support.runs import DEADLINE, Run, labels, summary, wait_for
from tests.support.stored import STORED
from tests.web.browser.pages import assert_accessible, go_to, rename, shows, until, watched

SLOW = {"timeout": 1000 * DEADLINE}
ODD_NAME = "study/a <b> #é%20"


@pytest.fixture(scope="module")
def ui(trained, tmp_path_factory):
    """(folder, link). `taught` has one wrong label, and is a person's to go on with."""
    folder = tmp_path_factory.mktemp("runs")
    for name in (ODD_NAME, "taught"):
        shutil.copytree(trained("oracle"), folder / name)
    config = folder / "taught" / "config.toml"
    config.write_text(config.read_text().replace('teacher = "oracle"\n', ""))
    shutil.copytree(STORED / "format_1_pendulum", folder / "released")
    (folder / "torn").mkdir()
    (folder / "torn" / "run.json").write_text('{"format_ver')
    run = Run("ui", folder)
    try:
        yield folder, run.link
        run.process.send_signal(signal.SIGINT)
        assert "Traceback" not in run.ends(130)
    finally:
        run.kill()


def card(page, name, within="#runs"):
    return page.locator(f"{within} .run").filter(has=page.get_by_role("heading", name=name, exact=True))


def test_runs_are_listed_compared_and_opened(ui, visit):
    page = visit(ui[1])
    expect(card(page, "torn")).to_contain_text("damaged")
    expect(card(page, ODD_NAME)).to_contain_text("12,000 steps · 40 labels")
    expect(card(page, ODD_NAME).locator("video")).to_have_count(1, **SLOW)
    expect(card(page, ODD_NAME).locator(".plot svg")).to_have_count(2)
    assert_accessible(page)
    for name in (ODD_NAME, "released"):
        card(page, name).get_by_role("checkbox").check()
    page.get_by_role("button", name="Compare 2 runs").click()
    expect(page.get_by_role("row").filter(has_text="n_prefs")).to_contain_text("40")
    expect(page.get_by_role("rowheader", name="seed", exact=True)).to_have_count(0)
    assert_accessible(page)

    card(page, ODD_NAME, "#compared").get_by_role("link").click()
    expect(page.locator("#result-title")).to_have_text("Finished after 40 labels and 12,000 steps")
    expect(page.locator("#trend")).to_contain_text("is better than at the start")
    expect(page.locator("#strip video")).to_have_count(5, **SLOW)
    assert_accessible(page)
    go_to(page, "Reward")
    expect(page.locator("#reward-summary")).to_contain_text("when observation ", **SLOW)
    expect(page.locator("#inputs svg").first).to_be_visible()
    page.locator("#best-clips").scroll_into_view_if_needed()
    cursor = "() => document.querySelector('#best-clips .cursor')?.getAttribute('x1')"
    first = until(page, cursor)
    wait_for(lambda: page.evaluate(cursor) != first, "the cursor to follow its clip")
    assert_accessible(page)
    go_to(page, "All runs")
    expect(card(page, "released")).to_be_visible()


def test_the_audit_leads_to_a_correction_and_a_stored_run_is_labelled_further(ui, visit):
    folder = ui[0] / "taught"
    with Database(folder / "preferences.db") as database:
        sided = [label for label in database.labels() if label.choice != "equal"]
        wrong = max(sided, key=lambda label: abs(label.latest_prediction - 0.5))
        database.correct(wrong.id, opposite(wrong.choice))
    page = visit(ui[1])
    card(page, "taught").get_by_role("link").click()
    go_to(page, "Audit")
    rename(page, "North")
    expect(page.locator("#audit-verdict")).to_contain_text("1 of the labels changed since", **SLOW)
    expect(page.locator("#measures li").first).to_contain_text("at most 0✗ Fails")
    expect(page.locator("#audit-command")).to_have_text(f"rlhp resume {folder}")
    expect(page.get_by_role("button", name="Train on the changes")).to_be_visible()
    expect(page.locator("#resume")).to_have_js_property("hidden", False)
    assert_accessible(page)
    watched(page, wrong.id).get_by_role("button", name=wrong.choice.title(), exact=True).click()
    expect(page.locator("#audit-view .state")).to_contain_text("have changed since this was made")

    go_to(page, "Result")
    page.get_by_role("button", name="More labels").click()
    page.keyboard.type("1")
    page.keyboard.press("Enter")
    expect(page.locator("#pair video")).to_have_count(2, **SLOW)
    expect(page.locator("#steps-text")).to_contain_text("12,000 of")
    shows(page)
    page.keyboard.press("e")
    page.locator("#verdict").get_by_role("button", name="Not now").click(**SLOW)
    expect(page.locator("#result-title")).to_contain_text("Finished after 41 labels", **SLOW)
    expect(page.get_by_role("link", name="Result")).to_be_visible(**SLOW)
    assert summary(folder)["steps"] > 12_000 and 'ui = "auto"' in (folder / "config.toml").read_text()
    assert (labels(folder)[-1].labeller, labels(folder)[wrong.id - 1].answer) == ("North", wrong.answer)
