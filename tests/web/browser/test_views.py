from playwright.sync_api import expect

from rlhp.runtime.messages import Evaluation
from tests.web.browser.pages import clips_in, go_to, listed, plays_in_step, record, shows, until, watched


def test_history_puts_disputes_first_and_changes_labels(served, visit):
    agreed, disputed, unjudged = served.label(["left", "left", "right"])
    served.database.add_predictions({}, {agreed: 0.9, disputed: 0.2})
    page = visit(served.link, "history")
    expect(page.locator(".record .verdict")).to_have_text(
        ["Disputed · ensemble: right 80%", "Ensemble: left 90%", "No prediction yet"]
    )
    expect(record(page, disputed).locator(".about")).to_contain_text("North · human")
    expect(record(page, disputed).locator(".about")).to_contain_text("took 2.0 s")
    plays_in_step(page, f".record[data-id='{disputed}']")
    label = served.database.label(disputed)
    assert clips_in(page, f".record[data-id='{disputed}']") == list(
        map(served.database.clip, (label.left, label.right))
    )

    watched(page, disputed).get_by_role("button", name="Right").click()
    expect(record(page, disputed).locator(".verdict")).to_have_text("Ensemble: right 80%")
    record(page, agreed).get_by_role("button", name="Withdraw").click()
    page.get_by_role("dialog").get_by_role("button", name="Withdraw").click()
    expect(record(page, agreed).locator(".verdict")).to_have_text("Withdrawn")
    assert [(each.id, each.choice) for each in served.database.labels()] == [(disputed, "right"), (unjudged, "right")]
    page.get_by_role("button", name="Newest first").click()
    expect(page.locator(".record h2")).to_have_text([f"Label {unjudged}", f"Label {disputed}"])

    equal = watched(page, unjudged).get_by_role("button", name="Equal")  # its clips need the server
    served.stop()
    equal.click()
    expect(page.locator("#problem")).to_contain_text("was not changed")
    expect(record(page, unjudged).locator("[aria-pressed=true]")).to_have_text("Right")


def test_history_pages_without_gaps_and_loads_only_clips_in_view(served, visit):
    ids = served.label(["left"] * 20)
    served.database.add_predictions({}, {label_id: label_id / 100 for label_id in ids})
    page = visit(served.link, "history")
    expect(record(page, ids[0]).locator("video")).to_have_count(2)
    assert listed(page) == ids[:12]
    assert record(page, ids[11]).locator("video").count() == 0
    watched(page, ids[0]).get_by_role("button", name="Right").click()  # which sends it to the end of the order
    expect(record(page, ids[0])).to_have_attribute("data-choice", "right")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".record")).to_have_count(20)
    assert listed(page) == ids
    expect(page.get_by_role("button", name="Show more")).to_be_hidden()


def test_a_stored_run_that_is_read_only(served, visit):
    served.label(["left"])
    served.post(phase="stored")
    served.restart(read_only=True)
    page = visit(served.link)
    expect(page.locator("#history-note")).to_contain_text("cannot be changed here")
    expect(page.get_by_role("link")).to_have_text(["Live", "Reward", "Audit", "History", "Labellers"])
    expect(page.locator(".record button:visible:disabled")).to_have_count(6)


def test_labellers(served, visit):
    ids = served.label(["left"] * 11 + ["right"], "North", seconds=1.5)
    page = visit(served.link, "labellers")
    figures = page.locator(".person").first.locator(".figure")
    expect(figures).to_have_text(["12", "1.5 s", "92% left", "–", "–", "–"])
    expect(page.locator(".person")).to_contain_text("leans left")
    expect(page.locator("#repeat-hint")).to_contain_text("--repeat_fraction")
    for label_id, choice, name in ((ids[0], "right", "North"), (ids[1], "left", "South")):
        label = served.database.label(label_id)
        served.queue.answer(served.database.add_query(label.right, label.left, repeat_of=label.query).id, choice, name)
    expect(page.locator(".person h2")).to_have_text(["North", "South"])
    expect(figures).to_have_text(["13", "1.5 s", "85% left", "100%", "0%", "–"])
    expect(page.locator("#repeat-hint")).to_be_hidden()

    north, south = page.locator(".person").all()
    expect(page.locator(".person .warning")).to_have_count(0)
    for careless, share in ((True, 0.82), (False, 0.04)):
        estimates = {"random_share": share, "noise": 1.0, "tie_share": 0.1, "careless": careless}
        served.database.set_state("labeller_model", {"North": estimates})
        expect(figures.last).to_have_text(f"{share:.0%}")
        expect(north.get_by_text("answers look random, so they count for little")).to_have_count(int(careless))
        expect(south).not_to_contain_text("random")


def test_live_figures_and_controls(served, visit):
    ids = served.label(["left"] * 4)
    served.offer(2)
    served.database.add_predictions(dict(zip(ids, (0.9, 0.8, 0.7, 0.1), strict=True)), {})
    served.log("policy/true_return_mean", [(100, -5.0), (200, 3.0), (300, 12.5)])
    served.keep_stages({0: 0.0, 300: 0.25})
    served.post(phase="training", steps=2500)
    page = visit(served.link, "live")
    expect(page.locator(".meter span")).to_have_text(["4 of 40", "2,500 of 10,000 steps", "75%"])
    expect(page.get_by_role("img", name="True return: from −5 to 12.5")).to_be_visible()
    expect(page.get_by_role("img", name="Progress by the labels: from 0 to 0.25")).to_be_visible()

    page.get_by_role("button", name="Pause training").click()
    assert served.next_requests()[0][0] == "pause"
    served.post(phase="paused")
    page.get_by_role("button", name="Resume training").click()
    assert served.next_requests()[0][0] == "unpause"
    page.get_by_role("button", name="More labels").click()
    page.keyboard.type("35")
    page.keyboard.press("Enter")
    assert served.next_requests() == [("more_labels", 35)]
    assert served.queue.free_queries == 2  # watching leases none

    go_to(page, "Label")
    shows(page)
    page.keyboard.press("f")
    expect(page.get_by_role("dialog")).to_contain_text("Finish with 4 labels?")
    page.keyboard.press("l")
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    page.keyboard.press("f")
    page.keyboard.press("Enter")
    assert [action for action, _ in served.next_requests()] == ["finish"]
    assert len(served.answers()) == 4


def test_episodes_are_drawn_only_to_be_seen_and_the_result_outlasts_the_server(served, visit):
    served.offer(1)
    served.add_episode(0)
    page = visit(served.link)
    fetched = []
    page.on("request", lambda request: "/episodes/" in request.url and fetched.append(request.url))
    plays_in_step(page)
    assert fetched == []

    go_to(page, "Live")
    expect(page.locator("#episodes figcaption span")).to_have_text(["step 0", "step 0"])
    served.add_episode(4000, which=1)
    expect(page.locator("#episodes figcaption span")).to_have_text(["step 0", "step 4,000"])
    assert len(fetched) == 3

    go_to(page, "Labellers")
    served.add_episode(10_000, which=2)
    served.post(phase="finished", steps=10_000, n_prefs=0, result=Evaluation(100, 42.5, 3.25, 30, 50, 1000))
    expect(page.locator("#latest-episode span")).to_have_text("step 10,000")
    served.stop()
    expect(page.locator("body.gone")).to_be_attached()
    go_to(page, "Label")
    expect(page.locator("#result")).to_be_visible()
    expect(page.locator("#result-score")).to_have_text("True return 42.5 (deviation 3.25, 100 episodes)")
    until(page, "() => document.querySelector('#latest-episode video').currentTime > 0")
    expect(page.locator("#connection")).to_be_hidden()


def test_progress_is_claimed_only_where_the_reward_predicts_the_answers(served, visit):
    page = visit(served.link, "live")
    expect(page.locator("#trend")).to_contain_text("Too early to tell")
    served.keep_stages({0: 0.0, 500: 1.0, 2000: 2.0}, foresight=0.4)
    expect(page.locator("#trend")).to_contain_text("Cannot tell whether the agent is better")
    served.keep_stages({0: 0.0, 500: 1.0, 2000: 2.0})
    expect(page.locator("#trend")).to_have_text("By the labels, the agent at step 2,000 is better than at the start.")
    expect(page.locator("#learned polygon")).to_be_visible()
    page.locator("#strip").scroll_into_view_if_needed()
    expect(page.locator("#strip b")).to_have_text(["Step 0", "Step 500", "Step 2,000"])
    plays_in_step(page, "#strip", 3)


def test_an_older_runs_sums_over_cut_episodes_are_not_called_a_return(served, visit):
    served.log("policy/true_return_mean", [(100, -435.0)])
    page = visit(served.link, "live")
    expect(page.locator("#true-return h2")).to_have_text("True return")
    expect(page.locator("#true-return p")).to_contain_text("own score")
    expect(page.locator("#true-return svg")).to_have_count(0)
    served.keep_stages({200: 0.0})
    served.log("policy/true_return_mean", [(200, -1029.0)])
    expect(page.get_by_role("img", name="True return: from −1,029 to −1,029")).to_be_visible()


def test_a_warning_about_the_reward_comes_and_goes(served, visit):
    page = visit(served.link)
    go_to(page, "Live")
    served.post(warning="The policy has <b>left</b> what the labels cover.")
    expect(page.locator("#warning")).to_have_text("The policy has <b>left</b> what the labels cover.")
    expect(page.locator("#warning")).to_be_visible()
    served.post(warning=None)
    expect(page.locator("#warning")).to_be_hidden()
