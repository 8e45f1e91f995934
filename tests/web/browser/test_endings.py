"""What the page offers and says as a run ends."""

import re

from playwright.sync_api import expect

from rlhp.reward.diagnostics import coverage
from tests.web.browser.pages import go_to, shows


def test_a_run_cannot_be_finished_on_a_skip_though_its_agent_has_moved(served, visit):
    first, second = served.offer(2)
    page = visit(served.link)
    shows(page, first)
    page.keyboard.press("l")
    shows(page, second)
    served.post(phase="training", steps=200)
    expect(page.get_by_role("button", name="Finish")).to_be_enabled()
    page.keyboard.press("u")
    shows(page, first)
    page.keyboard.press("Enter")
    shows(page, second)
    refused = page.request.post(served.link.replace("/?", "/api/control?"), data={"action": "finish"})
    assert refused.status == 409 and "can’t tell" in refused.json()["error"]
    expect(page.get_by_role("button", name="Finish")).to_be_disabled()
    page.keyboard.press("r")
    expect(page.get_by_role("button", name="Finish")).to_be_enabled()


def test_the_page_of_a_run_that_died_promises_nothing(served, visit):
    served.label(["left"])
    served.post(phase="training", n_prefs=1)
    page = visit(served.link)
    expect(page.locator("#rest")).to_contain_text("The agent trains on them")
    served.stop()
    expect(page.locator("#connection")).to_be_visible()
    assert "trains" not in page.locator("#rest").inner_text()
    expect(page.locator("#activity")).to_be_hidden()
    expect(page.locator("#connection")).to_contain_text(f"rlhp resume {served.job.folder.path}")


def test_a_warning_names_no_button_that_is_gone(served, visit):
    served.post(phase="evaluating", warning=coverage.MEND)
    page = visit(served.link)
    go_to(page, "Live")
    expect(page.locator("#warning")).to_contain_text("--n_prefs")
    named = re.findall(r'["“](.+?)["”]', page.locator("#warning").inner_text())
    assert [name for name in named if not page.get_by_role("button", name=name).count()] == []
