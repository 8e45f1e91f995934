from playwright.sync_api import expect

from tests.support.runs import wait_for
from tests.web.browser.pages import PHONE, SECONDS, clips_in, go_to, plays_in_step, rename, shows, times, until

KEYS = {
    "l": "left",
    "ArrowLeft": "left",
    "R": "right",
    "ArrowRight": "right",
    "e": "equal",
    "ArrowUp": "equal",
    "Enter": "skip",
    "ArrowDown": "skip",
}
BUTTONS = {"Left is better": "left", "Right is better": "right", "Equally good": "equal", "Can’t tell": "skip"}


def test_keys_answer_the_pair_that_plays(served, visit):
    queries = served.offer(len(KEYS) + 1)
    page = visit(served.link)
    plays_in_step(page)
    assert "token" not in page.url
    expect(page.locator("#instructions")).to_have_text(served.job.settings.person.instructions)
    for query, key in zip(queries, KEYS, strict=False):
        shows(page, query)
        assert clips_in(page, "#pair") == [served.database.clip(query.left), served.database.clip(query.right)]
        page.keyboard.press(key)
    shows(page, queries[-1])
    assert served.answers() == [(query.id, choice) for query, choice in zip(queries, KEYS.values(), strict=False)]
    first = served.database.labels()[0]
    assert (first.labeller, first.source) == (page.get_by_label("Your name").input_value(), "human")
    assert 0.3 < first.seconds < 2 * SECONDS  # it was watched to its end


def test_buttons_answer_and_fit_a_phone(served, visit):
    queries = served.offer(len(BUTTONS) + 1)
    page = visit(served.link, viewport=PHONE, has_touch=True, is_mobile=True)
    plays_in_step(page)
    for part in page.locator("#pair video, .answers button, #undo").all():
        expect(part).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    for query, name in zip(queries, BUTTONS, strict=False):
        shows(page, query)
        page.get_by_role("button", name=name).click()
    shows(page, queries[-1])
    assert [choice for _, choice in served.answers()] == list(BUTTONS.values())


def test_keys_give_way_to_the_focus(served, visit):
    queries = served.offer(5)
    page = visit(served.link)
    shows(page, queries[0])
    page.get_by_label("Your name").fill("")
    page.keyboard.type("Fleur R")
    for key in ("ArrowLeft", "Enter", "Control+e", "Alt+l", "Meta+r"):
        page.keyboard.press(key)
    page.locator("#scrubber").press("ArrowRight")
    page.get_by_role("link", name="Label", exact=True).press("Enter")
    page.get_by_role("button", name="Equally good").press("Enter")
    shows(page, queries[1])
    page.get_by_role("button", name="Right is better").click()
    shows(page, queries[2])
    page.keyboard.press("Enter")  # the key's own meaning, not the click again
    shows(page, queries[3])
    page.keyboard.down("l")
    shows(page, queries[4])
    page.keyboard.down("l")  # held down
    page.keyboard.up("l")
    page.keyboard.press("r")
    expect(page.locator("#count")).to_have_text("5 of 40")
    assert [choice for _, choice in served.answers()] == ["equal", "right", "skip", "left", "right"]
    assert {label.labeller for label in served.database.labels()} == {"Fleur R"}


def test_pause_scrubber_and_speed_move_both_clips(served, visit):
    served.offer(1)
    page = visit(served.link)
    until(page, "() => document.querySelector('#pair video')?.currentTime > 0")
    page.keyboard.press("Space")
    assert page.locator("#pair video").evaluate_all("(videos) => videos.map((video) => video.paused)") == [True] * 2
    page.locator("#scrubber").fill("0")
    page.locator("#scrubber").fill("10")
    assert [int(time * served.job.spec.fps) for time in times(page)] == [10, 10]
    page.get_by_role("button", name="Speed").click()
    page.get_by_role("button", name="Play", exact=True).click()
    assert page.locator("#pair video").evaluate_all("(videos) => videos.map((v) => v.playbackRate)") == [0.5] * 2
    plays_in_step(page)
    assert served.answers() == []


def test_the_next_pair_is_loaded_ahead(served, visit):
    queries = served.offer(2)
    page = visit(served.link)
    shows(page, queries[0])
    until(page, "() => Object.keys(blobs).length === 4")
    page.route("**/api/query*", lambda route: route.abort())
    page.route("**/clips/*", lambda route: route.abort())
    page.keyboard.press("l")
    shows(page, queries[1])
    plays_in_step(page)


def test_undo_goes_back_pair_by_pair_and_a_reload_keeps_the_place(served, visit):
    queries = served.offer(4)
    page = visit(served.link)
    for query in queries[:3]:
        shows(page, query)
        page.keyboard.press("l")
    shows(page, queries[3])
    page.reload()
    shows(page, queries[3])
    page.keyboard.press("u")
    page.keyboard.press("Backspace")
    shows(page, queries[1])
    assert served.answers() == [(queries[0].id, "left")]
    page.reload()
    shows(page, queries[1])
    page.keyboard.press("r")
    shows(page, queries[2])
    assert served.answers() == [(queries[0].id, "left"), (queries[1].id, "right")]


def test_two_labellers_get_their_own_pairs_and_undo_their_own_labels(served, visit):
    served.offer(8)
    pages = [visit(served.link), visit(served.link)]
    names = [page.get_by_label("Your name").input_value() for page in pages]
    shown = [shows(page) for page in pages]
    assert names[0] != names[1] and shown[0] != shown[1]
    for page, key in zip(pages, "lr", strict=True):
        page.keyboard.press(key)
        expect(page.locator("#receipt")).to_contain_text("Saved")
    assert [(label.labeller, label.query) for label in served.database.labels()] == list(zip(names, shown, strict=True))
    pages[0].get_by_role("button", name="Undo").click()
    expect(pages[0].locator("#receipt")).to_have_text("Undone: left is better")
    pages[0].keyboard.press("u")
    expect(pages[0].locator("#receipt")).to_have_text("Nothing of yours to undo")
    assert served.answers() == [(shown[1], "right")]


def test_markup_stays_text(served, visit):
    name = """<img src=x onerror="document.title='owned'"><b>&amp;?#"""
    instructions = "<script>document.title='owned'</script><h2 id=planted>Go <i>left</i></h2>"
    served.restart(instructions=instructions)
    served.offer(3)
    page = visit(served.link)
    shows(page)
    rename(page, name)
    page.keyboard.press("l")
    expect(page.locator("#receipt")).to_contain_text("Saved")
    page.reload()
    expect(page.get_by_label("Your name")).to_have_value(name)
    expect(page.locator("#instructions")).to_have_text(instructions)
    go_to(page, "History")
    expect(page.locator(".record .by")).to_have_text(name)
    go_to(page, "Labellers")
    expect(page.locator(".person h2")).to_have_text(name)
    assert page.locator("main img:not(#places img), main script, main i, #planted").count() == 0
    assert [label.labeller for label in served.database.labels()] == [name]
    rename(page, "x" * 100)
    expect(page.get_by_label("Your name")).to_have_value("x" * 64)


def test_between_rounds(served, visit):
    served.post(phase="training", allowed=0, waiting_for=None, next_round_step=2000, next_round_seconds=31.0)
    queries = served.offer(2)
    page = visit(served.link)
    expect(page.locator("#rest-title")).to_have_text("Next round in about 30 seconds")
    page.keyboard.press("Space")
    assert served.next_requests()[0][0] == "keep_labelling"
    served.post(allowed=1, waiting_for="labels")
    shows(page, queries[0])
    served.post(waiting_for=None)
    assert "Your turn" not in page.title()  # they asked for it
    page.keyboard.press("l")
    page.get_by_role("button", name="Keep labelling now").wait_for()

    page.evaluate("""() => {
        window.calls = [];
        window.Notification = class {
            static requestPermission = async () => "granted";
            constructor(title) { calls.push(title); }
            close() {}
        };
        document.hasFocus = () => false;
        OscillatorNode.prototype.start = () => calls.push("tone");
        OscillatorNode.prototype.stop = () => {};
    }""")
    page.get_by_label("Notify me").check()
    served.post(allowed=2, waiting_for="labels")
    expect(page).to_have_title("● Your turn · rlhp")
    until(page, "() => calls.includes('tone') && calls.includes('rlhp: Your turn')")
    shows(page, queries[1])
    page.keyboard.press("r")
    expect(page).to_have_title(f"{served.job.spec.id} · rlhp")


def test_enough_labels_is_not_the_last_word(served, visit):
    served.post(n_prefs=1)
    queries = served.offer(2)
    page = visit(served.link)
    shows(page, queries[0])
    page.keyboard.press("l")
    expect(page.locator("#rest-title")).to_have_text("That’s all: 1 label given")
    page.keyboard.press("u")
    shows(page, queries[0])
    page.keyboard.press("r")
    expect(page.locator("#rest")).to_be_visible()
    served.post(n_prefs=5)
    shows(page, queries[1])
    served.post(n_prefs=1)  # someone else has pressed Finish
    expect(page.locator("#rest")).to_be_visible()
    wait_for(lambda: not times(page), "the clips to be put away", SECONDS)
    assert served.answers() == [(queries[0].id, "right")]
