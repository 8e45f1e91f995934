"""The page that `export_queries` writes, opened as a file."""

import pytest
from playwright.sync_api import expect

from rlhp.analysis import answering
from rlhp.core.labels import BestWorst
from rlhp.exchange import sheet
from tests.web.browser.pages import SECONDS, plays_in_step, rename

MARKUP = "</script><i>$title</i>"


@pytest.fixture
def opened(browser, filmed, tmp_path):
    """Exports four queries, and returns their page."""
    context = browser.new_context(viewport={"width": 320, "height": 640})
    context.set_default_timeout(1000 * SECONDS)
    faults = []
    context.on("weberror", lambda error: faults.append(error.error.stack))

    def opened(clip_columns, answer_columns):
        names = [f"{recording.segment.id}.mp4" for recording, _ in filmed[1]]
        for name, (_, clip) in zip(names, filmed[1], strict=True):
            (tmp_path / name).write_bytes(clip)
        rows = [dict(zip(clip_columns, (names * 2)[i:], strict=False)) for i in range(4)]
        (tmp_path / "index.html").write_bytes(answering.page(MARKUP, MARKUP, [*clip_columns, *answer_columns], rows))
        page = context.new_page()
        page.goto((tmp_path / "index.html").as_uri())
        return page

    yield opened
    context.close()
    assert faults == []


def ready(page, number):
    expect(page.locator("#prompt")).to_contain_text(f"{number} of 4")
    expect(page.locator("#clips")).to_have_attribute("aria-busy", "false")


def saved(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save the answers").click()
    return sheet.read(download.value.path())


def test_pairs_are_answered_by_the_same_keys_and_outlast_a_reload(opened, filmed):
    page = opened(["left_clip", "right_clip"], ["choice"])
    expect(page.locator("h1")).to_have_text(MARKUP)
    plays_in_step(page, "#clips")
    rename(page, '=Zoë "L", R')
    for number, key in enumerate(["ArrowLeft", "Enter", "e"], 1):
        ready(page, number)
        page.keyboard.press(key)
    page.reload()
    ready(page, 4)
    page.get_by_role("button", name="Undo").dblclick()
    ready(page, 3)
    page.get_by_role("button", name="Right is better").dblclick()
    found = saved(page)
    assert [row.answer for row in found.answers] == ["left", "skip", "right"] and found.unanswered == 1
    assert {row.labeller for row in found.answers} == {'=Zoë "L", R'}
    assert found.answers[0].clips == tuple(recording.segment.id for recording, _ in filmed[1][:2])
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_larger_queries_get_a_best_and_a_worst(opened):
    page = opened(sheet.CLIP_COLUMNS[:4], ["best", "worst", "choice"])
    plays_in_step(page, "#clips", 4)
    for number, keys in enumerate(["l51132", "2e", "41", "12"], 1):
        ready(page, number)
        page.keyboard.type(keys)
    expect(page.locator("#prompt")).to_contain_text("That’s all")
    assert [row.answer for row in saved(page).answers] == [BestWorst(2, 1), "equal", BestWorst(3, 0), BestWorst(0, 1)]
