"""Cleaning up labels."""

from playwright.sync_api import expect

from tests.web.browser.pages import assert_accessible, go_to, listed, record, rename, shows, watched


def test_labels_are_found_by_number_labeller_answer_and_dispute(served, visit):
    north, south = served.label(["left", "right", "equal"]), served.label(["left", "skip"], "<b>South & co")
    served.database.add_predictions({}, {north[0]: 0.9, north[1]: 0.9, south[0]: 0.2})
    page = visit(served.link, "history")

    def finds(*ids):
        expect(page.locator("#history-summary")).to_contain_text(f"{len(ids)} label" if ids else "No label fits")
        expect(page.locator(".record")).to_have_count(len(ids))
        assert sorted(listed(page)) == list(ids)

    page.locator("select[name=labeller]").select_option("<b>South & co")
    finds(*south)
    page.locator("select[name=choice]").select_option("Right")
    finds()
    page.locator("select[name=labeller]").select_option("Anyone")
    finds(north[1])
    page.locator("select[name=choice]").select_option("Any")
    page.locator("select[name=show]").select_option("Disputed")
    finds(north[1], south[0])
    page.get_by_label("Number").fill(str(north[2]))
    finds(north[2])


def test_many_labels_are_withdrawn_and_restored_at_once(served, visit):
    kept, careless = served.label(["left"] * 2), served.label(["right"] * 450, "South")
    page = visit(served.link, "history")
    rename(page, "East")
    page.locator("select[name=labeller]").select_option("South")
    page.get_by_role("button", name="Select all 450").click()
    page.get_by_role("button", name="Withdraw 450 labels").click()
    page.get_by_role("dialog").get_by_role("button", name="Withdraw").dblclick()
    expect(page.locator("#withdraw-selected")).to_be_hidden()
    expect(page.locator(".record .verdict")).to_have_text(["Withdrawn"] * 12)
    assert [label.id for label in served.database.labels()] == kept

    page.locator("select[name=show]").select_option("Withdrawn")
    for label_id in careless[-2:]:
        page.get_by_label(f"Select label {label_id}").check()
    page.get_by_role("button", name="Restore 2 labels").click()
    page.keyboard.press("Enter")
    expect(record(page, careless[-1]).locator(".changes li")).to_contain_text(["Withdrawn by East", "Restored by East"])
    record(page, careless[-3]).get_by_role("button", name="Restore").dblclick()
    expect(record(page, careless[-3])).to_have_attribute("data-choice", "right")
    assert [label.id for label in served.database.labels()] == kept + careless[-3:]


def test_a_correction_is_its_authors_and_can_be_undone(served, visit):
    first, *_ = served.label(["left"] * 10)
    page = visit(served.link, "history")
    rename(page, "South")
    page.get_by_label("Number").fill(str(first))
    watched(page, first).get_by_role("button", name="Right", exact=True).click()
    expect(page.locator(".changes")).to_contain_text("Corrected by South, from “left is better”")
    assert_accessible(page)
    go_to(page, "Labellers")
    expect(page.locator(".person")).to_contain_text("100% left")
    assert_accessible(page)
    go_to(page, "History")
    page.get_by_role("button", name="Put back the first answer").click()
    expect(record(page, first)).to_have_attribute("data-choice", "left")
    expect(page.get_by_role("button", name="Put back the first answer")).to_be_hidden()
    assert served.database.label(first).answers == ["left", "right", "left"]


def test_a_disputed_tie_comes_before_every_undisputed_label(served, visit):
    side, tie, wrong = served.label(["left", "equal", "right"])
    served.database.add_predictions({}, {side: 0.55, tie: 0.8, wrong: 0.7})
    page = visit(served.link, "history")
    expect(page.locator(".record")).to_have_count(3)
    assert listed(page) == [wrong, tie, side]


def test_ticks_outlast_a_new_order_and_their_buttons_stay_in_reach(served, visit):
    ids = served.label(["left"] * 12)
    page = visit(served.link, "history")
    page.get_by_label(f"Select label {ids[0]}", exact=True).check()
    assert page.evaluate("scrollY") > 500
    expect(page.get_by_role("button", name="Withdraw 1 label")).to_be_in_viewport(ratio=0.99)
    page.get_by_role("button", name="Newest first").click()
    expect(page.get_by_label(f"Select label {ids[0]}", exact=True)).to_be_checked()
    page.get_by_role("button", name="Withdraw 1 label").click()
    page.keyboard.press("Enter")
    expect(record(page, ids[0]).locator(".verdict")).to_have_text("Withdrawn")


def test_filters_and_the_order_outlast_a_reload(served, visit):
    served.label(["left", "right"])
    south = served.label(["left", "right", "right"], "South")
    served.database.add_predictions({}, {south[1]: 0.9})
    page = visit(served.link, "history")
    page.locator("select[name=labeller]").select_option("South")
    page.locator("select[name=choice]").select_option("Right")
    page.get_by_role("button", name="Newest first").click()
    page.reload()
    expect(page.locator("#history-summary")).to_contain_text("2 labels found")
    expect(page.locator("select[name=labeller]")).to_have_value("South")
    assert listed(page) == [south[2], south[1]]


def test_a_search_that_finds_nothing_says_so_and_offers_the_way_back(served, visit):
    served.label(["left", "right"])
    page = visit(served.link, "history")
    page.get_by_label("Number").fill("99")
    expect(page.get_by_text("No label fits these filters.")).to_be_in_viewport()
    page.get_by_role("button", name="Clear the filters").click()
    expect(page.locator(".record")).to_have_count(2)
    expect(page.get_by_role("button", name="Clear the filters")).to_be_hidden()


def test_labelling_is_accessible(served, visit):
    served.offer(1)
    page = visit(served.link)
    shows(page)
    assert_accessible(page)
