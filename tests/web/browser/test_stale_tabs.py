"""A tab that outlives its run, its instructions or its clips."""

import contextlib
import shutil
from urllib.parse import urlsplit

import httpx
import pytest
from playwright.sync_api import expect

from rlhp.envs.make import capture_for_clips
from rlhp.runs.browsing.many import ManyRuns
from rlhp.web.server import Server
from rlhp.web.site import open_site
from tests.support.parts import job_in
from tests.web.browser.conftest import ENV
from tests.web.browser.pages import clips_in, record, shows, until
from tests.web.browser.served import ServedRun


@pytest.fixture
def serving(filmed, tmp_path, monkeypatch):
    """Each run has the same name, port and token, and is deleted once it has stopped."""
    monkeypatch.setattr("rlhp.runs.setup.env_problems.in_pictures", lambda spec: ([], capture_for_clips(spec)))
    monkeypatch.setenv("RLHP_TOKEN", "a-token")
    port = {}

    @contextlib.contextmanager
    def serving(footage=filmed[1]):
        with job_in(tmp_path / "runs/a", env=ENV, ui="web", **port) as job:
            port["port"], served = urlsplit(job.site.link).port, ServedRun(job, filmed[0], footage)
            with contextlib.closing(served.database), contextlib.ExitStack() as stack:
                stack.callback(served.stop)
                yield served
        shutil.rmtree(tmp_path / "runs/a")

    return serving


@pytest.fixture
def ui(tmp_path, monkeypatch):
    """The link to the run `a` under `rlhp ui`."""
    monkeypatch.setenv("RLHP_TOKEN", "a-token")
    site, runs = open_site("127.0.0.1", None, None, print), ManyRuns(tmp_path / "runs")
    with contextlib.closing(runs), contextlib.closing(Server(site, runs)):
        yield site.link


def stop_polling(page):
    """As in the two seconds between polls."""
    page.route("**/api/status", lambda route: route.abort())
    expect(page.locator("#connection")).to_be_visible()


@pytest.mark.parametrize("is_relayed", [False, True])
def test_an_answer_in_an_old_tab_is_not_stored_in_the_run_that_took_its_place(serving, ui, visit, filmed, is_relayed):
    with serving() as old:
        old.offer(1)
        page = visit(ui if is_relayed else old.link)
        if is_relayed:
            page.goto(ui.replace("/?", "/runs/a/?"))
        shows(page)
        stop_polling(page)
    with serving(filmed[1][::-1]) as new:
        [query] = new.offer(1)
        page.keyboard.press("l")
        expect(page.locator("#receipt")).to_contain_text("aved")
        assert new.answers() == []
        page.unroute("**/api/status")
        expect(page.locator("#problem")).to_contain_text("Another run has taken this address")
        shows(page, query)
        page.keyboard.press("r")
        expect(page.locator("#receipt")).to_have_text("Saved: right is better")
        assert new.answers() == [(query.id, "right")]


def test_an_answer_that_waited_is_dropped_and_no_clip_comes_from_the_old_runs_cache(serving, visit, filmed):
    with serving() as old:
        old.offer(1)
        page = visit(old.link)
        shows(page)
    page.keyboard.press("l")
    expect(page.locator("#receipt")).to_contain_text("Not saved yet")
    # The same segments, drawn otherwise, as after a change to `render` under the same seed.
    redrawn = [(recording, clip) for (recording, _), (_, clip) in zip(filmed[1], filmed[1][::-1], strict=True)]
    with serving(redrawn) as new:
        [query] = new.offer(1)
        expect(page.locator("#receipt")).not_to_contain_text("Not saved")
        assert new.answers() == []
        expect(page.locator("#problem")).to_contain_text("Another run")
        shows(page, query)
        assert clips_in(page, "#pair") == [clip for _, clip in redrawn[:2]]


def test_an_old_tab_changes_no_label_of_the_new_run_and_does_not_steer_it(serving, visit):
    with serving() as old:
        [label_id] = old.label(["left"])
        page = visit(old.link, "history")
        expect(record(page, label_id).locator("video")).to_have_count(2)
        stop_polling(page)
    with serving() as new:
        new.label(["left"])
        for view, button, confirms in (("history", "Equal", 0), ("history", "Withdraw", 1), ("live", "Finish", 1)):
            page.evaluate("(view) => { location.hash = view; }", view)
            with page.expect_response(lambda response: response.request.method != "GET") as sent:
                page.get_by_role("button", name=button).click()
                if confirms:
                    page.keyboard.press("Enter")
            assert sent.value.status == 412
        assert new.database.counts().revision == 1 and new.queue.take_requests() == []


def test_ui_passes_nothing_on_to_another_run_at_a_remembered_port(serving, ui, tmp_path):
    with serving() as served, job_in(tmp_path / "runs/b", env=ENV, synthetic_prefs=True) as other:
        [query] = served.offer(1)
        shutil.copy(served.job.folder.web, other.folder.web)
        answer = {"query": query.id, "choice": "left", "labeller": "North"}
        assert httpx.post(ui.replace("/?", "/runs/b/api/labels?"), json=answer, timeout=60).status_code == 503
        assert served.answers() == []


def test_an_answer_is_not_stored_under_instructions_that_came_after_it(served, visit):
    [query] = served.offer(1)
    page = visit(served.link)
    shows(page, query)
    served.stop()
    page.keyboard.press("l")
    expect(page.locator("#receipt")).to_contain_text("Not saved yet")
    served.restart(instructions="Keep away from the centre.")
    expect(page.locator("#receipt")).not_to_contain_text("Not saved yet")
    assert served.answers() == []
    expect(page.locator("#receipt")).to_contain_text("The instructions have changed")
    expect(page.locator("#instructions")).to_have_text("Keep away from the centre.")
    shows(page, query)
    page.keyboard.press("r")
    expect(page.locator("#receipt")).to_have_text("Saved: right is better")


def test_an_answer_is_not_stored_on_other_clips_under_the_same_number(served, visit):
    """As when the folder is replaced by a copy that went its own way."""
    [query] = served.offer(1)
    page = visit(served.link)
    shows(page, query)
    with served.database.transaction():
        served.database._rows("UPDATE query_segments SET position = position + 2 WHERE position = 0")
    page.keyboard.press("l")
    until(page, "() => /saved/i.test(document.querySelector('#receipt').textContent)")
    assert served.answers() == []
    expect(page.locator("#receipt")).to_contain_text("other clips")
