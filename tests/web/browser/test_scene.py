"""Poses, the camera and charts, against real commands."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import rlhp
from rlhp.storage.database import Database
from rlhp.storage.settings_file import read_view
from rlhp.storage.terms import stored_terms
from rlhp.video import mp4
from tests.support.robots import ARM, GREENHOUSE
from tests.support.runs import DEADLINE, here, wait_for
from tests.web.browser.pages import PHONE, assert_accessible, clips_in, go_to, shows, until
from tests.web.browser.test_words import Hands

ON_A_PHONE = {"viewport": PHONE, "has_touch": True, "is_mobile": True}


def picture_of(page, dialog):
    """Once it has loaded."""
    return until(
        page,
        "(image) => (image = document.querySelector(image)).complete && image.naturalWidth && image.src",
        f"{dialog} img",
    )


def test_the_arm_learns_a_loop_of_two_poses(start, visit, tmp_path):
    run = start("train", ARM, "--ui", "web", "--million_timesteps", 0.15, "--verdict_timeout", 0, "--log_dir", tmp_path)
    page = visit(run.link)
    shows(page)
    page.get_by_role("button", name="Not now").click()
    page.keyboard.press("p")
    shoulder, elbow = (page.locator("#pose").get_by_label(name) for name in ("shoulder", "elbow"))
    expect(shoulder).to_be_focused()
    at_rest = picture_of(page, "#pose")
    for _ in range(50):
        page.keyboard.press("ArrowRight")
    wait_for(lambda: picture_of(page, "#pose") != at_rest, "the picture to follow")
    page.get_by_role("button", name="Add a pose").press("Enter")
    page.get_by_label("Go through them").select_option("loop")
    page.get_by_role("button", name="Use these poses").press("Enter")
    expect(page.locator("#pose .outcome")).to_contain_text("Poses 1 and 2 are all but the same")
    elbow.fill("90")
    page.get_by_role("button", name="Pose 1").press("Enter")
    expect(elbow).to_have_value("0")
    expect(shoulder).to_have_attribute("aria-valuetext", "50°")
    assert_accessible(page)
    page.get_by_role("button", name="Use these poses").press("Enter")
    expect(page.locator("#receipt")).to_have_text("2 poses taken")
    page.get_by_role("button", name="Finish").click()
    page.locator("#dialog-yes").click()
    page.close()
    run.ends(seconds=3 * DEADLINE)

    taught = rlhp.load(tmp_path)
    env, agent, seen = taught.make_env(), taught.agent(), []
    observation = env.reset(seed=1)[0]
    for _ in range(200):
        seen.append(observation := env.step(agent(observation))[0])
    shoulders, elbows = np.degrees(seen)[20:, :2].T
    ends = np.sign(elbows - 45)[np.abs(elbows - 45) > 20]
    assert abs(shoulders.mean() - 50) < 15 and 6 <= np.count_nonzero(np.diff(ends)) <= 13  # a move a second, for nine


@pytest.mark.parametrize("touches", [False, True], ids=["keys", "touch"])
def test_the_camera_turns_and_a_chart_joins_the_clips(start, visit, tmp_path, touches):
    page = visit(start("train", ARM, "--ui", "web", "--log_dir", tmp_path).link, **ON_A_PHONE if touches else {})
    hands, query = Hands(page, touches), shows(page)
    hands.press("#wish [type=reset]")
    before = mp4.decode(clips_in(page, "#pair")[0])
    hands.do("o", "#look")
    turn = page.locator("#view").get_by_label("Turn the camera")
    expect(turn).to_have_value("90")
    turn.tap(position={"x": 0.9 * turn.bounding_box()["width"], "y": 10}) if touches else turn.press("PageUp")
    page.get_by_label("Find a signal").fill("tip_z")
    box = page.get_by_label("hand_tip_z", exact=True)
    box.tap() if touches else box.press("Space")
    camera = f"{turn.input_value()},-10"
    hands.press("#view .primary")
    expect(page.locator("#pair .signal bdi")).to_have_text(["hand_tip_z"] * 2)
    after = mp4.decode(clips_in(page, "#pair")[0])
    assert shows(page) == query and read_view(tmp_path / "config.toml") == (camera, ("hand_tip_z",))
    assert np.abs(after[:, : before.shape[1]].astype(int) - before).mean() > 2

    hands.do("p", "#show-pose")
    page.locator("#pose").get_by_label("wrist").fill("40")
    hands.press("#pose-add")
    hands.press("#pose-remove")
    hands.press("#pose .primary")
    expect(page.locator("#receipt")).to_have_text("1 pose taken")
    with Database(tmp_path / "preferences.db") as database:
        assert stored_terms(database)[0].name == "wrist as posed"

    hands.do("o", "#look")
    expect(box).to_be_checked()
    if not touches:
        assert_accessible(page)
    hands.press("#view-usual")
    expect(page.locator("#pair .signals")).to_have_count(0)


def assert_legible(page, where):
    """On the narrowest phone: no small text, nothing cut off, and the same axes on both sides."""
    page.set_viewport_size({"width": 320, "height": 568})
    left, right = (page.locator(f"{where} .signals").nth(i) for i in range(2))
    expect(right.locator(".signal")).to_have_count(5)
    assert left.locator(".ends").all_inner_texts() == right.locator(".ends").all_inner_texts()
    parts = left.locator("bdi, .ends span").evaluate_all(
        "(all) => all.map((one) => [parseFloat(getComputedStyle(one).fontSize), one.scrollWidth - one.clientWidth])"
    )
    assert all(size >= 11 and cut <= 0 for size, cut in parts)
    assert all(plot.bounding_box()["height"] > 20 for plot in left.locator("svg").all())
    assert_accessible(page)


def test_charts_read_on_stage_in_history_and_in_an_export(start, visit, browser, tmp_path):
    run = start("train", GREENHOUSE, "--metric", "cost", "--ui", "web", "--n_prefs", 4, "--log_dir", tmp_path / "run")
    page = visit(run.link)
    shows(page)
    page.get_by_role("button", name="Not now").click()
    expect(page.locator("#pair .total").first).to_contain_text("Total cost")
    expect(page.locator("#pair .frame").first).to_have_accessible_description(re.compile("inside goes from"))
    assert_legible(page, "#pair")
    shows(page)
    page.keyboard.press("l")
    expect(page.locator("#receipt")).to_contain_text("Saved")
    go_to(page, "History")
    assert_legible(page, ".record")
    page.close()
    run.kill()

    here("export_queries", tmp_path / "run", tmp_path / "out", "--n", 1)
    with browser.new_page() as sheet:
        sheet.goto((tmp_path / "out" / "index.html").as_uri())
        assert_legible(sheet, "#pair")
