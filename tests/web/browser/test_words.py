"""Neither, marks, words and the verdict, each by keys on a desktop and by touch on a phone."""

import contextlib
import re

import pytest
from playwright.sync_api import expect

from rlhp.preferences.progress import Advice
from rlhp.storage.terms import stored_terms
from rlhp.video.renderer import Renderer
from tests.support.model_server import terms
from tests.support.parts import job_in
from tests.support.runs import wait_for
from tests.support.toys import LINE
from tests.web.browser.pages import PHONE, assert_accessible, go_to, record, rename, shows, times, until, watched
from tests.web.browser.served import ServedRun, film


class Hands:
    """Does each thing by its key, or else by touching its button."""

    def __init__(self, page, touches):
        self.page, self.touches = page, touches
        self._devtools = page.context.new_cdp_session(page)

    def do(self, key, selector):
        self.page.locator(selector).tap() if self.touches else self.page.keyboard.press(key)

    def press(self, selector):
        self.page.locator(selector).tap() if self.touches else self.page.locator(selector).press("Enter")

    def _touch(self, kind, selector=None, share=0.5):
        box = selector and self.page.locator(selector).bounding_box()
        points = [{"x": box["x"] + share * box["width"], "y": box["y"] + box["height"] / 2}] if box else []
        self._devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    @contextlib.contextmanager
    def holding(self, key, selector):
        self._touch("touchStart", selector) if self.touches else self.page.keyboard.down(key)
        yield
        self._touch("touchEnd") if self.touches else self.page.keyboard.up(key)

    def drag(self, selector, start, end):
        if self.touches:
            for kind, share in ("touchStart", start), ("touchMove", (start + end) / 2), ("touchMove", end):
                self._touch(kind, selector, share)
            return self._touch("touchEnd")
        box, mouse = self.page.locator(selector).bounding_box(), self.page.mouse
        mouse.move(box["x"] + start * box["width"], box["y"] + box["height"] / 2)
        mouse.down()
        mouse.move(box["x"] + end * box["width"], box["y"] + box["height"] / 2, steps=3)
        mouse.up()


@pytest.fixture(params=["keys", "touch"])
def hands_on(request, visit):
    def hands_on(served, view=""):
        phone = {"viewport": PHONE, "has_touch": True, "is_mobile": True} if request.param == "touch" else {}
        return Hands(visit(served.link, view, permissions=["clipboard-read", "clipboard-write"], **phone), bool(phone))

    return hands_on


@pytest.fixture
def line(tmp_path):
    """A run whose reward has terms."""
    with job_in(tmp_path / "run", env=LINE, ui="web") as job, contextlib.closing(Renderer(job.spec)) as renderer:
        served = ServedRun(job, renderer, film(job.spec, renderer, 6, 20))
        yield served
        served.stop()
        served.database.close()


def marks_of(served, count):
    wait_for(lambda: len(served.database.marks()) == count, f"{count} marks")
    return served.database.marks()


def test_a_run_of_neithers_asks_for_words_and_history_can_correct_one(served, hands_on):
    queries = served.offer(4)
    page = (hands := hands_on(served)).page
    for query in queries[:3]:
        shows(page, query)
        expect(page.locator("#wish")).to_be_hidden()
        hands.do("n", ".answers [data-choice=neither]")
    shows(page, queries[3])
    page.get_by_label("Nothing like it yet").fill("Nearer the <b>middle</b>")
    hands.do("Enter", "#wish .primary")
    expect(page.locator("#wish")).to_be_hidden()
    (note,) = wait_for(served.database.notes, "the note")
    assert (note.text, note.kind, note.clips) == ("Nearer the <b>middle</b>", "note", queries[3].clips)
    assert served.answers() == [(query.id, "neither") for query in queries[:3]]
    go_to(page, "History")
    expect(page.locator("#said li")).to_contain_text("Nearer the <b>middle</b>")
    watched(page, 2)
    hands.press(".record[data-id='2'] [data-choice=left]")
    expect(record(page, 2)).to_have_attribute("data-choice", "left")
    hands.press(".record[data-id='2'] [data-choice=neither]")
    expect(record(page, 2)).to_have_attribute("data-choice", "neither")


def test_a_moment_is_marked_by_a_hold_or_a_drag_and_undone_and_corrected(served, hands_on):
    (query, _) = served.offer(2)
    page = (hands := hands_on(served)).page
    shows(page, query)
    page.keyboard.press("g")  # no clip has been chosen
    hands.do("m", "#marking")
    page.locator("#speed").dblclick()
    until(page, "() => document.querySelector('#pair video').currentTime < 0.4")
    before = times(page)[0]
    with hands.holding("g", "#marks [data-good=true]"):
        during = wait_for(lambda: (now := times(page)[0]) > before + 0.3 and now, "the clip to play on")
    (held,) = marks_of(served, 1)
    assert (held.clip, held.good, held.source) == (query.clips[0], True, "human")
    assert before - 0.1 <= held.start < during <= held.end

    hands.do("c", "#marks .which")
    expect(page.locator("#pair .frame").last).to_have_class(re.compile("chosen"))
    hands.drag("#stage .bands", 0.25, 0.75)
    hands.do("b", "#marks [data-good=false]")
    dragged, duration = marks_of(served, 2)[1], page.evaluate("document.querySelector('#pair video').duration")
    assert (dragged.clip, dragged.good) == (query.clips[1], False)
    assert (dragged.start, dragged.end) == pytest.approx((duration / 4, 3 * duration / 4), abs=0.12)
    expect(page.locator("#stage .bands .bad")).to_be_visible()
    assert page.evaluate("document.querySelector('#receipt-row').getBoundingClientRect().bottom <= innerHeight")
    hands.do("u", "#undo")
    assert marks_of(served, 1) == [held] and shows(page) == query.id and not served.answers()
    assert_accessible(page)

    go_to(page, "History")
    expect(page.locator(f".mark-record[data-id='{dragged.id}']")).to_contain_text("Withdrawn")
    hands.press(f".mark-record[data-id='{dragged.id}'] .withdraw")
    hands.press(f".mark-record[data-id='{held.id}'] [data-good=false]")
    wait_for(lambda: [mark.good for mark in served.database.marks()] == [False, False], "both changes")
    assert_accessible(page)


def test_the_page_asks_what_is_wanted_and_takes_a_chats_answer(line, hands_on):
    line.offer(3)
    line.label(["left"])
    line.queue.withdraw(1)
    line.database.set_state("signal_ranges", [["observation", -1, 1, 0], ["action", 0, 1, 0]])
    page = (hands := hands_on(line)).page
    query = shows(page)
    assert page.evaluate("document.querySelector('.answers').getBoundingClientRect().bottom <= innerHeight")
    page.get_by_label("What should the agent do?").press_sequentially("Go left, never right")
    hands.do("Enter", "#wish .primary")
    expect(page.locator("#chat [name=prompt]")).to_have_value(re.compile("Go left, never right"))
    hands.do("Enter", "#copy")
    expect(page.locator("#words .outcome")).to_have_text("Copied.")
    assert "observation: -1 to 1" in page.evaluate("navigator.clipboard.readText()")
    for answer, outcome in (
        ("No JSON here", "holds no list"),
        (f"Sure!\n{terms('-observation', 'speed')}\nEnjoy.", "1 term taken"),
    ):
        hands.press("#chat [name=answer]")
        page.locator("#chat [name=answer]").fill(answer)
        hands.press("#chat .primary")
        expect(page.locator("#words .outcome")).to_contain_text(outcome)
    expect(page.locator("#chat [name=prompt]")).to_have_value(re.compile("no signal speed"))
    assert [(term.formula.text(), term.origin) for term in stored_terms(line.database)] == [("-obs[0]", "model")]
    assert_accessible(page)
    hands.do("Escape", "#words .close")
    expect(page.locator("#instructions")).to_have_text("Go left, never right")
    assert shows(page) == query and not line.answers()  # no letter that was typed was taken for an answer


def test_a_note_goes_with_the_clips_and_the_page_says_what_the_model_does(line, hands_on):
    line.restart(model="http://127.0.0.1:9/v1", instructions="Go left.")  # only a run's advisor would send anything
    (query,) = line.offer(1)
    page = (hands := hands_on(line)).page
    shows(page, query)
    expect(page.locator("#wish")).to_be_hidden()
    hands.do("w", "#say")
    page.get_by_label("About these clips").press_sequentially("Like the left one, but faster")
    hands.do("Enter", "#note .primary")
    expect(page.locator("#words")).to_be_hidden()
    assert [(note.text, note.clips) for note in line.database.notes()] == [
        ("Like the left one, but faster", query.clips)
    ]
    line.queue.advice = Advice(text="The model wrote 1 term: <img src=x>.")
    expect(page.locator("#advice")).to_have_text("The model wrote 1 term: <img src=x>.")
    assert not line.answers()


def test_whole_episodes_are_marked_rejected_and_at_the_end_accepted(served, hands_on):
    served.label(["left"])
    served.keep_stages({0: 0.0, 4000: 1.0})
    served.post(phase="training", steps=5000, allowed=1)
    page = (hands := hands_on(served)).page
    rename(page, "South")
    expect(page.locator("#judge")).to_be_visible()
    hands.do("v", "#judge")
    expect(page.locator("#verdict .mark").first).to_have_attribute("aria-disabled", "false")
    hands.drag("#verdict .bands", 0.1, 0.4)
    hands.do("b", "#verdict [data-good=false]")
    assert marks_of(served, 1)[0].clip == served.job.folder.stages.openings(4000)[0].id
    expect(page.locator("#verdict .undo")).to_be_visible()
    hands.do("u", "#verdict .undo")
    marks_of(served, 0)
    hands.do("c", "#verdict .which")
    hands.do("n", "#verdict .no")
    page.get_by_label("What is wrong?").press_sequentially("It stays by the wall")
    hands.do("Enter", "#verdict .objection button")
    assert served.next_requests() == [("reject", 0)]
    (objection,) = served.database.notes()
    assert (objection.kind, objection.text, len(objection.clips)) == ("objection", "It stays by the wall", 1)
    expect(page.locator("#standing")).to_have_text("South said that this is not what was meant.")

    served.keep_stages({0: 0.0, 4000: 1.0, 10_000: 2.0})
    served.post(phase="confirming", steps=10_000, n_prefs=1)
    expect(page.locator("#verdict-about")).to_contain_text("step 10,000")
    expect(page.locator("#verdict .yes")).to_have_attribute("aria-disabled", "false")
    assert page.evaluate("document.querySelector('#verdict .yes').getBoundingClientRect().bottom <= innerHeight")
    assert_accessible(page)
    hands.do("y", "#verdict .yes")
    assert served.next_requests() == [("accept", 0)]
    verdict = served.database.standing_verdict()
    assert (verdict.accepted, verdict.stage, verdict.labeller, verdict.source) == (True, 10_000, "South", "human")


def test_the_page_says_how_far_a_model_can_be_believed(served, visit):
    queries = served.offer(8)
    for query in queries:
        served.queue.answer(query.id, "left", "tiny", "model")
    page = visit(served.link, "labellers")
    expect(page.locator(".belief")).to_contain_text("No person has checked this model.")
    for i, query in enumerate(queries):
        served.queue.answer(query.id, "right" if i % 4 else "left", "North")
    expect(page.locator(".belief")).to_have_text(re.compile("on 25% of 8 checked answers.*count for nothing"))
