"""The labelling page and the exported one, in Firefox."""

import pytest

from rlhp.core.labels import BestWorst
from rlhp.exchange import sheet
from tests.support.runs import wait_for
from tests.web.browser.exported import export
from tests.web.browser.firefox import launched
from tests.web.browser.pages import SECONDS


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with launched(tmp_path_factory.mktemp("firefox")) as firefox:
        yield firefox
    assert firefox.errors == []


def plays(firefox, selector, count):
    firefox.until(f"$$('{selector} video').filter((video) => video.currentTime > 0).length === {count}")


def shows(firefox, number):
    firefox.until(f"$('#pair').dataset.query === '{number}' && $('.answers button').ariaDisabled === 'false'")


def test_queries_are_answered_undone_and_corrected(served, firefox):
    first, second, larger, last = *served.offer(2), *served.offer(1, size=4), *served.offer(1)
    firefox.open(served.link)
    plays(firefox, "#pair", 2)
    for query, key in ((first, "l"), (second, "u"), (first, "ArrowUp")):
        shows(firefox, query.id)
        firefox.press(key)
    shows(firefox, second.id)
    firefox.click(".answers [data-choice=right]")
    shows(firefox, larger.id)
    plays(firefox, "#picks", 4)
    firefox.resize(375, 553)
    firefox.until("$$('#picks video, #undo').every((part) => part.getBoundingClientRect().bottom <= innerHeight)")
    shows(firefox, larger.id)
    firefox.press("3", "1")
    shows(firefox, last.id)

    firefox.value("scrollTo(0, 1e4)")
    firefox.press("l")
    firefox.until("$('#problem').textContent.includes('out of view')")
    assert served.answers() == [(first.id, "equal"), (second.id, "right"), (larger.id, BestWorst(2, 0))]

    firefox.resize(1280, 800)
    firefox.value("scrollTo(0, 0)")
    firefox.click("nav a[href='#history']")
    label_id = served.database.labels()[0].id
    button = f'.record[data-id="{label_id}"] [data-choice=left]'
    firefox.until(f"$('{button}')?.ariaDisabled === 'false'")
    firefox.click(button)
    firefox.until(f"$('{button}').ariaPressed === 'true'")
    assert served.database.label(label_id).answer == "left"


def test_an_exported_page_keeps_and_saves_its_answers(filmed, firefox, tmp_path):
    firefox.open(export(tmp_path, filmed[1]))
    plays(firefox, "#pair", 2)
    for number, key in ((1, "l"), (2, "l"), (3, "u"), (2, "Enter")):
        shows(firefox, number)
        firefox.press(key)
    shows(firefox, 3)
    firefox.click("#name")
    firefox.press(*"Zoë", "Enter")
    firefox.reload()
    shows(firefox, 3)
    firefox.click(".answers [data-choice=right]")
    shows(firefox, 4)
    assert firefox.value("$('#sheet-note').textContent") == ""
    firefox.click("#save")
    saved = firefox.downloads / "answers.csv"
    wait_for(lambda: saved.exists() and saved.stat().st_size, "the sheet", SECONDS)
    found = [(row.labeller, row.answer) for row in sheet.read(saved).answers]
    assert found == [("Zoë", "left"), ("Zoë", "skip"), ("Zoë", "right")]
