"""Slips of the hand, small screens, and what the page says at odd moments."""

import pytest
from playwright.sync_api import expect

from tests.web.browser.pages import go_to, rename, shows, until, watched

# In the page, so that the second press comes at once however slow the machine is.
PRESS_AGAIN_AT_THE_NEXT_PAIR = """() => {
    const observer = new MutationObserver(() => {
        observer.disconnect();
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "r", bubbles: true }));
    });
    observer.observe(document.querySelector("#pair"), { attributeFilter: ["data-query"] });
}"""


def test_a_bounced_key_and_a_double_click_on_undo_act_once(served, visit):
    queries = served.offer(4)
    page = visit(served.link)
    shows(page, queries[0])
    until(page, "() => Object.keys(blobs).length === 4")
    page.evaluate(PRESS_AGAIN_AT_THE_NEXT_PAIR)
    page.keyboard.press("r")
    shows(page, queries[1])
    page.keyboard.press("l")
    shows(page, queries[2])
    page.get_by_role("button", name="Undo").dblclick()
    shows(page, queries[1])
    assert served.answers() == [(queries[0].id, "right")]


def test_a_bounced_undo_key_acts_once(served, visit):
    served.offer(3)
    page = visit(served.link)
    for _ in range(2):
        first = shows(page)
        page.keyboard.press("l")
        expect(page.locator("#pair")).not_to_have_attribute("data-query", str(first))
    page.evaluate("""() => [1, 2].forEach(() =>
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "u", bubbles: true })))""")
    assert shows(page, served.database.query(first)) == first and len(served.answers()) == 1


def test_the_second_click_on_a_dialog_does_not_reach_what_lay_beneath(served, visit):
    [label_id] = served.label(["left"])
    page = visit(served.link, "history")
    watched(page, label_id).get_by_role("button", name="Right", exact=True).hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.get_by_role("button", name="Equal").click()
    expect(page.locator(".record")).to_have_attribute("data-choice", "equal")
    assert served.database.counts().revision == 2


def test_undo_reaches_past_a_new_name_and_a_reload(served, visit):
    queries = served.offer(4)
    page = visit(served.link)
    shows(page, queries[0])
    page.keyboard.press("l")
    shows(page, queries[1])
    rename(page, "North")
    page.reload()
    shows(page)
    page.keyboard.press("u")
    expect(page.locator("#receipt")).to_have_text("Undone: left is better")


def test_arrows_answer_after_a_click_on_the_scrubber(served, visit):
    served.offer(2)
    page = visit(served.link)
    shows(page)
    page.locator("#scrubber").click()
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#receipt")).to_have_text("Saved: left is better")


@pytest.mark.parametrize(("width", "height"), [(320, 568), (320, 480), (568, 320), (1000, 520)])
def test_clips_answers_and_undo_fit_a_small_screen(served, visit, width, height):
    served.offer(2)
    page = visit(served.link, viewport={"width": width, "height": height})
    shows(page)
    expect(page.locator("#pair video")).to_have_count(2)
    for part in page.locator("#pair video, .answers button, #undo").all():
        expect(part).to_be_in_viewport(ratio=0.99)
        assert part.evaluate("(part) => part.scrollWidth <= part.clientWidth")


def test_the_page_says_what_is_so(served, visit):
    page = visit(served.link, "live")
    expect(page.locator("#labels-text")).to_have_text("0 of 40")
    expect(page.get_by_role("button", name="Finish")).to_be_disabled()
    served.label(["left"] * 3)
    served.post(phase="paused", n_prefs=3, steps=10_240)
    expect(page.locator("#steps-text")).to_have_text("10,240 steps")
    go_to(page, "Label")
    expect(page.locator("#rest-text")).to_have_text("Training is paused.")
    go_to(page, "Labellers")
    expect(page.locator(".person")).to_contain_text("too few to tell")
    stranger = visit(served.link.partition("token=")[0])
    expect(stranger.locator("body")).to_have_text("The token is missing or wrong. Open the link that rlhp printed.")


def test_during_the_final_scoring_nothing_is_offered_that_would_be_dropped(served, visit):
    served.offer(2)
    page = visit(served.link)
    shows(page)
    page.keyboard.press("l")
    expect(page.locator("#receipt")).to_contain_text("Saved")
    served.post(phase="evaluating", n_prefs=1)
    expect(page.locator("#undo")).to_have_attribute("aria-disabled", "true")
    expect(page.locator("#more")).to_be_hidden()
    page.keyboard.press("u")
    go_to(page, "History")
    page.get_by_role("button", name="Withdraw").click()
    page.keyboard.press("Enter")
    expect(page.locator("#problem")).to_contain_text("Training is over")
    assert len(served.answers()) == 1


def test_with_a_task_weight_the_page_says_that_the_agent_trains_on_it(served, visit):
    page = visit(served.link, "live")
    expect(page.locator("#true-return")).to_contain_text("never sees it")
    served.restart(task_reward_weight=2.0)
    expect(page.locator("#true-return h2")).to_have_text("Task return (weight 2)")
    expect(page.locator("#true-return")).to_contain_text("The agent trains on it")
