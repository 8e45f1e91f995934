"""Queries of more than two clips."""

from playwright.sync_api import expect

from rlhp.core.labels import BestWorst
from tests.web.browser.pages import clips_in, plays_in_step, shows

SMALL_PHONE = {"width": 320, "height": 640}


def test_keys_pick_the_best_and_the_worst_and_undo_goes_back_one_step(served, visit):
    first, second, pair = *served.offer(2, size=4), *served.offer(1)
    page = visit(served.link)
    shows(page, first)
    plays_in_step(page, "#picks", 4)
    assert clips_in(page, "#picks") == list(map(served.database.clip, first.clips))
    for key in ("l", "5", "1", "1", "3"):  # no side, no such clip, a pick that is dropped, and one that stays
        page.keyboard.press(key)
    expect(page.locator("#picks .caption")).to_have_text(["1", "2", "3 · best", "4"])
    expect(page.locator("#prompt")).to_contain_text("Now pick the worst")
    page.keyboard.press("2")
    shows(page, second)
    assert served.answers() == [(first.id, BestWorst(2, 1))]

    page.keyboard.press("4")
    page.keyboard.press("u")
    expect(page.locator("#prompt")).to_contain_text("Pick the best")
    expect(page.locator("#receipt")).to_have_text("Saved: clip 3 is best, 2 is worst")
    page.keyboard.press("Backspace")
    shows(page, first)
    assert served.answers() == [] and clips_in(page, "#picks") == list(map(served.database.clip, first.clips))

    for query, keys in ((first, "14"), (second, "2e"), (pair, "12r")):
        shows(page, query)
        page.keyboard.type(keys)
    expect(page.locator("#receipt")).to_have_text("Saved: right is better")
    assert served.answers() == [(first.id, BestWorst(0, 3)), (second.id, "equal"), (pair.id, "right")]


def test_six_clips_fit_a_small_phone_and_are_picked_by_touch(served, visit):
    [query] = served.offer(1, size=6)
    page = visit(served.link, viewport=SMALL_PHONE, has_touch=True, is_mobile=True)
    shows(page, query)
    expect(page.locator("#picks video")).to_have_count(6)
    for part in page.locator("#picks video, .answers button:visible, #undo").all():
        expect(part).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("document.documentElement.scrollWidth") == SMALL_PHONE["width"]
    assert clips_in(page, "#picks") == list(map(served.database.clip, query.clips))
    page.get_by_role("button", name="Clip 6").tap()
    page.get_by_role("button", name="Clip 1").tap()
    expect(page.locator("#receipt")).to_contain_text("Saved")
    assert served.answers() == [(query.id, BestWorst(5, 0))]


def test_a_refusal_numbers_the_clips_as_their_captions_do(served, visit):
    first, _ = served.offer(2, size=4)
    page = visit(served.link)
    shows(page, first)
    served.queue.answer(first.id, BestWorst(0, 3), page.get_by_label("Your name").input_value())
    page.keyboard.type("23")
    expect(page.locator("#receipt")).to_contain_text("already has the answer 'clip 1 is best, 4 is worst'")


def test_history_shows_every_clip_and_corrects_the_picks(served, visit):
    [label_id] = served.label([BestWorst(2, 0)], size=4)
    served.database.add_predictions({}, {label_id: 0.8})
    page = visit(served.link, "history")
    captions, verdict = page.locator(".record .caption"), page.locator(".record .verdict")
    expect(captions).to_have_text(["1 · worst", "2", "3 · best", "4"])
    expect(verdict).to_have_text("Disputed · ensemble: 1 over 3, 80%")
    expect(page.locator(".record video")).to_have_count(4)
    assert clips_in(page, ".record") == list(map(served.database.clip, served.database.label(label_id).clips))

    page.get_by_role("button", name="Clip 2").click()
    expect(captions).to_have_text(["1", "2 · best", "3", "4"])
    page.get_by_role("button", name="Clip 4").click()
    expect(captions).to_have_text(["1", "2 · best", "3", "4 · worst"])
    expect(verdict).to_have_text("No prediction yet")
    assert served.database.label(label_id).answer == BestWorst(1, 3)
    page.get_by_role("button", name="Equal").click()
    expect(captions).to_have_text(["1", "2", "3", "4"])
    assert served.database.label(label_id).answer == "equal"
