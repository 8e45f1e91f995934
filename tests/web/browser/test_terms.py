"""Reading and editing the terms in the Reward view, on a real run."""

import json
import re
import signal

import pytest
from playwright.sync_api import expect

from tests.support.runs import DEADLINE, TRAIN, here
from tests.support.toys import LEAN, LINE
from tests.web.browser.pages import PHONE, assert_accessible, go_to

pytestmark = pytest.mark.slow

GUESS = '[[term]]\nformula = "observation"\nweight = 2\nname = "<b>right"'
WALL = "ever(observation > 0.9)"


def go_to_terms(page):
    """They do not wait for the explanation, which would take a process of its own."""
    page.route("**/api/explanation", lambda route: route.fulfill(json={"state": "working", "report": None}))
    go_to(page, "Reward")


def row(page, formula):
    return page.locator("#terms li").filter(has=page.get_by_text(formula, exact=True))


def button(page, formula, name):
    return row(page, formula).get_by_role("button", name=name, exact=True)


def test_edits_by_keys_and_by_touch_reach_a_running_reward_and_are_kept(start, visit, tmp_path):
    folder, file = tmp_path / "run", tmp_path / "terms.toml"
    file.write_text(GUESS)
    words = "--terms", file, "--n_prefs", 0, "--million_timesteps", 100, "--ui", "web", "--log_dir", folder
    run = start(TRAIN, LINE, *LEAN, *words)
    page = visit(run.link, "live")
    run.until(lambda: (folder / "reward_predictor_checkpoints" / "last").exists(), "the first fit")
    page.get_by_role("button", name="Pause training").click(timeout=1000 * DEADLINE)
    go_to_terms(page)
    expect(row(page, "observation")).to_contain_text("<b>right: pays when observation is high")
    expect(row(page, "observation").locator(".standing")).to_have_text("Weight 2. You guessed 2.")

    page.keyboard.press("t")
    page.keyboard.type("ever(obsrvation > 0.9)")
    page.keyboard.press("Tab")
    page.keyboard.type("-0,5\n")
    expect(page.locator("#new-term .problem")).to_contain_text("Did you mean observation?")
    page.get_by_label("Formula of a new term").fill(WALL)
    page.keyboard.press("Enter")
    expect(row(page, WALL).locator(".standing")).to_have_text("Weight −0.5. You guessed −0.5.")
    button(page, WALL, "Fix weight…").press("Enter")
    page.keyboard.type("3\n")
    expect(row(page, WALL).locator(".standing")).to_have_text("Fixed at 3. You guessed −0.5.")
    expect(button(page, WALL, "Fix weight…")).to_be_focused()
    button(page, "observation", "Remove").press("Enter")
    expect(page.locator("#unpaid-terms .standing")).to_have_text("Weight 2. You guessed 2. You removed it.")
    expect(button(page, "observation", "Restore")).to_be_focused()
    button(page, WALL, "Remove").press("Enter")
    expect(row(page, WALL).get_by_role("alert")).to_contain_text("the reward needs a term with a weight")
    assert_accessible(page)

    phone = visit(run.link, "live", viewport=PHONE, has_touch=True, is_mobile=True)
    go_to_terms(phone)
    button(phone, "observation", "Restore").tap()
    expect(page.locator("#paid-terms .share")).to_have_text([re.compile("%")] * 2)
    run.process.send_signal(signal.SIGINT)
    run.ends(130)
    terms = json.loads(here("explain", folder, "--json"))["terms"]
    assert {term["formula"]: (term["weight"], term["pending"]) for term in terms} == {
        "observation": (2, False),
        WALL: (3, False),
    }
