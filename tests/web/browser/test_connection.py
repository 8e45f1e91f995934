from playwright.sync_api import expect

from rlhp.core.errors import StorageError
from tests.web.browser.pages import shows, until


def test_an_answer_waits_for_a_run_that_is_resumed(served, visit):
    queries = served.offer(3)
    page = visit(served.link)
    shows(page, queries[0])
    until(page, "() => Object.keys(blobs).length === 4")
    served.stop()
    page.keyboard.press("l")
    expect(page.locator("#receipt")).to_contain_text("Not saved yet")
    expect(page.locator("#connection")).to_contain_text("Connection lost")
    page.keyboard.press("r")
    expect(page.locator("#pair")).to_have_attribute("data-query", str(queries[0].id))
    expect(page.locator("#count")).to_have_text("0 of 40")
    assert served.answers() == []

    served.restart()
    shows(page, queries[1])
    expect(page.locator("#receipt")).to_have_text("Saved: left is better")
    expect(page.locator("#connection")).to_be_hidden()
    page.keyboard.press("e")
    shows(page, queries[2])
    assert served.answers() == [(queries[0].id, "left"), (queries[1].id, "equal")]


def test_a_lost_reply_doubles_neither_an_answer_nor_an_undo(served, visit):
    queries = served.offer(3)
    page = visit(served.link)
    shows(page, queries[0])
    page.keyboard.press("r")
    shows(page, queries[1])
    page.evaluate("""() => {
        const send = fetch;
        window.lost = new Set();
        window.fetch = async (path, options) => {
            const response = await send(path, options);
            if (options.method === "GET" || lost.has(options.method)) return response;
            lost.add(options.method);
            throw new TypeError("Failed to fetch");
        };
    }""")
    page.keyboard.press("l")
    shows(page, queries[2])
    assert served.answers() == [(queries[0].id, "right"), (queries[1].id, "left")]
    page.keyboard.press("u")
    shows(page, queries[1])
    until(page, "() => lost.size === 2")
    assert served.answers() == [(queries[0].id, "right")]


def test_a_full_disk_is_named_and_outlasted(served, visit, monkeypatch):
    def refuse(*_):
        raise StorageError("Cannot write: database or disk is full.")

    queries = served.offer(2)
    page = visit(served.link)
    shows(page, queries[0])
    with monkeypatch.context() as patch:
        patch.setattr(served.database, "add_label", refuse)
        page.keyboard.press("e")
        expect(page.locator("#receipt")).to_contain_text("Not saved yet. Cannot write: database or disk is full.")
    shows(page, queries[1])
    assert served.answers() == [(queries[0].id, "equal")]


def test_a_pair_answered_in_another_tab_is_not_shown_as_saved(served, visit):
    queries = served.offer(2)
    page = visit(served.link)
    shows(page, queries[0])
    served.queue.answer(queries[0].id, "right", page.get_by_label("Your name").input_value())
    page.keyboard.press("l")
    shows(page, queries[1])
    expect(page.locator("#receipt")).to_contain_text("Not saved. Query 1 already has the answer 'right'")
    assert served.answers() == [(queries[0].id, "right")]


def test_without_the_token_it_points_to_the_link(served, visit):
    page = visit(served.link, "live")
    expect(page.locator("#progress")).to_be_visible()
    page.context.clear_cookies()
    expect(page.locator("#connection")).to_contain_text("Open the link that rlhp printed")


def test_two_people_get_no_pair_in_common_across_a_resume(served, visit):
    served.offer(14)
    pages = [visit(served.link) for _ in range(2)]
    for page in pages:
        until(page, "() => Object.keys(blobs).length === 4")
    served.restart()
    shown = []
    for page in pages * 5:
        shown.append(shows(page))
        page.keyboard.press("l")
        expect(page.locator("#pair")).not_to_have_attribute("data-query", str(shown[-1]))
    assert sorted(query for query, _ in served.answers()) == sorted(set(shown)) and len(set(shown)) == 10
