"""No answer is taken on clips that the person cannot see."""

import pytest
from playwright.sync_api import expect

from tests.web.browser.pages import go_to, plays_in_step, record, shows, until

# In the page, so that the key comes in the same instant however slow the machine is.
PRESS = "document.body.dispatchEvent(new KeyboardEvent('keydown', { key: 'l', bubbles: true }))"
SET_HIDDEN = """(hidden) => {
    Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
}"""
CANNOT_PLAY = "This browser cannot play the clip (H.264)."
USUAL = "Pick the clip in which the dot gets closer to the centre."
LONG = "Prefer the clip in which the dot gets to the centre soonest, and stays there. " * 8 + "Ties are rare."


def only_then_answers(served, page, query):
    """Any answer that got through before would stand in this one's place."""
    expect(page.locator("#pair")).to_have_attribute("data-query", str(query.id))
    shows(page, query)
    page.keyboard.press("r")
    expect(page.locator("#receipt")).to_have_text("Saved: right is better")
    assert served.answers() == [(query.id, "right")]


def test_a_round_that_opens_above_the_window_takes_no_answer(served, visit):
    served.post(phase="training", allowed=0, waiting_for=None, next_round_step=2000)
    served.keep_stages({0: 0.0, 300: 0.25})
    served.log("policy/true_return_mean", [(100, -5.0), (200, 3.0)])
    [query] = served.offer(1)
    page = visit(served.link, viewport={"width": 960, "height": 900})
    page.locator("#true-return").scroll_into_view_if_needed()
    served.post(allowed=1, waiting_for="labels")
    expect(page.locator("#pair video")).to_have_count(2)
    page.locator("#true-return").scroll_into_view_if_needed()
    plays_in_step(page)
    expect(page.locator("#pair")).not_to_be_in_viewport(ratio=0.1)

    before = page.evaluate("scrollY")
    page.keyboard.press("ArrowUp")
    until(page, f"() => scrollY < {before} || document.querySelector('#receipt').textContent")
    assert page.locator("#receipt").text_content() == ""
    page.get_by_role("button", name="Clips are waiting").click()
    shows(page, query)

    page.evaluate(f"() => {{ scrollTo(0, 1e4); {PRESS}; }}")
    expect(page.locator("#problem")).to_contain_text("out of view")
    expect(page.locator("#pair")).to_be_in_viewport(ratio=0.99)
    only_then_answers(served, page, query)


def test_arrows_that_scroll_the_clips_into_view_do_not_go_on_to_answer(served, visit):
    [query] = served.offer(1)
    page = visit(served.link, viewport={"width": 960, "height": 600})
    shows(page, query)
    page.evaluate("() => { const now = performance.now(); performance.now = () => now; scrollTo(0, 1e4); }")
    expect(page.locator("#pair")).not_to_be_in_viewport(ratio=0.5)
    page.keyboard.press("ArrowUp")
    until(page, "() => { scrollTo(0, 0); return document.querySelector('.answers button').ariaDisabled === 'false'; }")
    page.keyboard.press("ArrowUp")
    only_then_answers(served, page, query)


def test_a_hidden_tab_and_another_view_take_no_answer_nor_does_the_moment_of_return(served, visit):
    [query] = served.offer(1)
    page = visit(served.link)
    shows(page, query)
    page.evaluate(SET_HIDDEN, True)
    page.keyboard.press("l")
    page.evaluate(f"() => {{ ({SET_HIDDEN})(false); {PRESS}; }}")
    shows(page, query)
    go_to(page, "Live")
    expect(page.locator(".answers button").first).to_have_attribute("aria-disabled", "true")
    page.keyboard.press("l")
    page.evaluate(f"() => addEventListener('hashchange', () => {PRESS})")
    go_to(page, "Label")
    only_then_answers(served, page, query)


def test_a_clip_that_does_not_play_takes_no_answer_and_no_correction(served, visit, monkeypatch):
    [label_id], [query] = served.label(["left"]), served.offer(1)
    with monkeypatch.context() as patch:
        patch.setattr(served.database, "clip", lambda name: b"no video")
        page = visit(served.link)
        expect(page.locator("#pair .frame").first).to_have_attribute("data-empty", CANNOT_PLAY)
        page.evaluate("new Promise((resolve) => setTimeout(resolve, 400))")  # after any timer that would allow it
        page.keyboard.press("l")
        go_to(page, "History")
        expect(record(page, label_id).locator(".frame").first).to_have_attribute("data-empty", CANNOT_PLAY)
        record(page, label_id).get_by_role("button", name="Equal").press("Enter")
        until(page, "() => document.querySelector('#problem:not([hidden]), .changes li')")
    assert served.answers() == [(query.id - 1, "left")]
    expect(page.locator("#problem")).to_contain_text("its clips were not in view")


def test_a_correction_by_key_needs_its_clips_on_screen(served, visit):
    ids = served.label(["left"] * 12)
    page = visit(served.link, "history")
    expect(record(page, ids[-1]).locator("video")).to_have_count(2)
    record(page, ids[-1]).get_by_role("button", name="Equal").focus()
    page.evaluate("scrollTo(0, 1e4)")
    page.keyboard.press("Enter")
    until(page, "() => document.querySelector('#problem:not([hidden]), .changes li')")
    assert served.database.label(ids[-1]).answer == "left"
    expect(record(page, ids[-1]).locator(".clips")).to_be_in_viewport(ratio=0.99)


@pytest.mark.parametrize("instructions", [USUAL, LONG], ids=["short", "long"])
@pytest.mark.parametrize("size", [2, 4, 6])
def test_clips_answers_and_undo_share_the_screen(served, visit, size, instructions):
    served.restart(instructions=instructions)
    served.offer(1, size)
    page = visit(served.link)
    expect(page.locator("#stage video")).to_have_count(size)
    for width, height in [(375, 553), (320, 568), (390, 664), (667, 331), (960, 900), (1280, 720)]:
        page.set_viewport_size({"width": width, "height": height})
        for part in page.locator("#stage video, .answers button:visible, #undo").all():
            expect(part, f"at {width}×{height}").to_be_in_viewport(ratio=0.99)
        shows(page)


def test_instructions_that_are_cut_say_so_and_open(served, visit):
    served.restart(instructions=LONG)
    served.offer(1)
    page = visit(served.link, viewport={"width": 375, "height": 553})
    is_cut = "(heading) => heading.scrollHeight > heading.clientHeight + 2"
    shows(page)
    assert page.locator("#instructions").evaluate(is_cut)
    page.get_by_role("button", name="Show all the instructions").click()
    assert not page.locator("#instructions").evaluate(is_cut)
    page.get_by_role("button", name="Show less").click()
    shows(page)
    served.restart(instructions="Go left.")
    expect(page.get_by_role("button", name="Show all the instructions")).to_be_hidden()
