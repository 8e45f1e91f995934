"""The page that `export_queries` writes, opened as a file."""

import itertools
from pathlib import Path

import pytest
from playwright.sync_api import expect

from rlhp.core.errors import UsageError
from rlhp.core.labels import BestWorst
from rlhp.exchange import importing, sheet
from rlhp.storage.database import Database
from tests.web.browser.exported import MARKUP, export
from tests.web.browser.pages import SECONDS, assert_accessible, plays_in_step, rename


@pytest.fixture
def opened(browser, filmed, tmp_path):
    """Exports four queries, and returns their page. It may not throw, nor ask for anything but its clips."""
    context = browser.new_context(viewport={"width": 320, "height": 640})
    context.set_default_timeout(1000 * SECONDS)
    faults, asked = [], []
    context.on("weberror", lambda error: faults.append(error.error.stack))
    context.on("request", lambda request: asked.append(request.url))

    def opened(**options):
        page = context.new_page()
        page.goto(export(tmp_path, filmed[1], **options))
        return page

    yield opened
    context.close()
    assert faults == []
    assert [url for url in asked if not url.endswith(("index.html", ".mp4", ".gif"))] == []


def reaches(page, number):
    expect(page.locator("#pair")).to_have_attribute("data-query", str(number))


def ready(page, number):
    reaches(page, number)
    expect(page.locator("[data-choice=equal]")).to_have_attribute("aria-disabled", "false")


def answer(page, first, keys):
    for number, key in enumerate(keys, first):
        ready(page, number)
        page.keyboard.press(key)
    expect(page.locator("#pair")).not_to_have_attribute("data-query", str(number))


def saved(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save the answers").click()
    return sheet.read(download.value.path())


def answers_in(page):
    return [(row.labeller, row.answer) for row in saved(page).answers]


@pytest.fixture
def database(filmed):
    """Of the run that exported the pairs."""
    with Database(None, create=True) as database, database.transaction():
        clips = [database.add_segment(recording) for recording, _ in filmed[1]]
        for pair in itertools.pairwise(clips):
            database.add_query(*pair)
        yield database


def imported(found, database):
    return importing.store(found.answers, Path("answers.csv"), database, "imported", 0)


def test_pairs_are_answered_by_the_same_keys_and_outlast_a_reload(opened, filmed):
    page = opened()
    expect(page.locator("#instructions, #env")).to_have_text([MARKUP] * 2)
    expect(page).to_have_title(MARKUP)
    plays_in_step(page)
    rename(page, '=Zoë "L", R')
    answer(page, 1, ["ArrowLeft", "Enter", "e"])
    page.reload()
    ready(page, 4)
    expect(page.locator("#count")).to_have_text("Query 4 of 4")
    page.get_by_role("button", name="Undo").dblclick()
    ready(page, 3)
    page.get_by_role("button", name="Right is better").dblclick()
    found = saved(page)
    assert [row.answer for row in found.answers] == ["left", "skip", "right"] and found.unanswered == 1
    assert {row.labeller for row in found.answers} == {'=Zoë "L", R'}
    assert found.answers[0].clips == tuple(recording.segment.id for recording, _ in filmed[1][:2])
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    for part in page.locator("#save, #pair video, .answers button, #undo").all():
        expect(part).to_be_in_viewport(ratio=0.99)
    assert_accessible(page)


def test_gifs_are_shown_and_answered(opened):
    page = opened(kind="gif")
    ready(page, 1)
    expect(page.locator("#pair img:visible")).to_have_count(2)
    expect(page.locator("#scrubber")).to_be_hidden()
    answer(page, 1, "rl")
    assert answers_in(page) == [("", "right"), ("", "left")]


def test_larger_queries_get_a_best_and_a_worst(opened):
    page = opened(head=[*sheet.CLIP_COLUMNS[:4], "best", "worst", "choice"])
    plays_in_step(page, "#picks", 4)
    for number, keys in enumerate(["l51132", "2e", "41", "12"], 1):
        ready(page, number)
        page.keyboard.type(keys)
    expect(page.get_by_role("heading", name="That’s all")).to_be_visible()
    assert [row.answer for row in saved(page).answers] == [BestWorst(2, 1), "equal", BestWorst(3, 0), BestWorst(0, 1)]


def test_answers_that_gain_a_name_between_two_imports_count_once(opened, database):
    page = opened()
    answer(page, 1, "lr")
    half = saved(page)
    assert imported(half, database) == 2
    page.reload()
    rename(page, "North")
    answer(page, 3, "el")
    assert [imported(found, database) for found in (saved(page), half, saved(page))] == [2, 0, 0]
    assert [(label.labeller, label.answer) for label in database.labels()] == answers_in(page)
    with Database(None, create=True) as another_run, pytest.raises(UsageError, match="never paired these clips"):
        imported(half, another_run)


def test_a_second_person_gives_their_own_answers_and_the_first_keeps_theirs(opened):
    page = opened()
    rename(page, "North")
    answer(page, 1, "ll")
    rename(page, "South")
    reaches(page, 1)
    answer(page, 1, "r")
    assert answers_in(page) == [("South", "right")]
    page.close()

    page = opened()
    ready(page, 1)
    page.get_by_role("button", name="Go on as North (2 answers)").click()
    answer(page, 3, "e")
    assert answers_in(page) == [("North", "left"), ("North", "left"), ("North", "equal")]


def test_answers_with_no_name_go_only_to_someone_who_says_that_they_gave_them(opened):
    first = opened()
    answer(first, 1, "ll")
    first.close()
    for name, reply, place in (("South", "dismiss", 1), ("North", "accept", 3)):
        page = opened()
        ready(page, 3)
        page.once("dialog", lambda dialog, reply=reply: getattr(dialog, reply)())
        rename(page, name)
        expect(page.locator("#sheet-note")).to_be_hidden()
        ready(page, place)
    assert answers_in(page) == [("North", "left")] * 2


def test_two_tabs_follow_each_other(opened):
    one, other = opened(), opened()
    ready(other, 1)
    answer(one, 1, "lr")
    answer(other, 3, "e")
    answer(one, 4, "l")
    other.reload()
    assert [choice for _, choice in answers_in(other)] == ["left", "right", "equal", "left"]


def test_answers_outlast_a_reload_where_local_storage_comes_back_empty(opened):
    """As Chromium's does for a file, now and then."""
    page = opened()
    answer(page, 1, "lre")
    page.evaluate("localStorage.clear()")
    page.reload()
    ready(page, 4)


def test_where_nothing_can_be_kept_the_page_says_so_and_still_saves(opened):
    page = opened()
    page.add_init_script("IDBFactory.prototype.open = () => { throw new DOMException('', 'SecurityError'); }")
    page.reload()
    answer(page, 1, "r")
    expect(page.locator("#sheet-note")).to_contain_text("Save the answers before then")
    assert answers_in(page) == [("", "right")]


def test_no_answer_is_taken_on_clips_that_are_scrolled_away_or_missing(opened, filmed, tmp_path):
    page = opened(instructions="Judge with care.\n" * 40)
    missing = f"{filmed[1][2][0].segment.id}.mp4"  # of the second pair and the third
    (tmp_path / missing).unlink()
    plays_in_step(page)
    page.get_by_role("button", name="Show all the instructions").click()
    page.keyboard.press("l")
    expect(page.locator("#problem")).to_contain_text("out of view")
    expect(page.locator("#pair")).to_be_in_viewport(ratio=0.99)
    answer(page, 1, "r")
    for number in (2, 3):
        reaches(page, number)
        expect(page.get_by_text("“Can’t tell” passes over")).to_be_visible()
        expect(page.locator("#pair .frame:empty")).to_have_attribute("data-empty", f"Cannot play {missing}.")
        page.keyboard.type("le")
        page.keyboard.press("Enter")
    ready(page, 4)
    found = saved(page)
    assert [row.answer for row in found.answers] == ["right"] and found.unanswered == 3
