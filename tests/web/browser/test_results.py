"""What the Live view says of a run's figures, and its strip of stages."""

from playwright.sync_api import expect

from rlhp.runtime.messages import Evaluation


def test_a_short_perfect_record_is_not_called_poor(served, visit):
    served.database.add_predictions(dict.fromkeys(served.label(["left"] * 7), 0.8), {})
    served.keep_stages({0: 0.0, 500: 1.0}, foresight=2.3)
    page = visit(served.link, "live")
    expect(page.locator("#predicted-text")).to_contain_text("foresaw 7 of 7")
    expect(page.locator("#trend")).to_contain_text("predicts the answers well so far")

    served.database.add_predictions(dict.fromkeys(served.label(["right"] * 6), 0.8), {})
    expect(page.locator("#predicted-text")).to_contain_text("foresaw 7 of 13")
    expect(page.locator("#trend")).to_contain_text("too little above chance")


def test_a_finished_run_has_one_final_score_and_says_what_its_curve_is(served, visit):
    served.keep_stages({0: 0.0})
    served.log("policy/true_return_mean", [(100, -5.0), (300, 12.5)])
    page = visit(served.link, "live")
    expect(page.locator("#true-return .latest")).to_have_text("12.5")
    served.post(phase="finished", steps=10_000, n_prefs=0, result=Evaluation(100, 42.5, 3.25, 30, 50, 1000))
    expect(page.locator("#result-score")).to_contain_text("True return 42.5")
    expect(page.locator("#true-return .latest")).to_be_empty()
    expect(page.locator("#result")).to_contain_text("the finished agent’s score")
    expect(page.locator("#true-return p")).to_contain_text("need not end at the final score")


def test_a_stage_that_could_not_be_drawn_is_drawn_once_the_run_is_resumed(served, visit):
    served.keep_stages({0: 0.0, 500: 1.0})
    stage = served.job.folder.stages.clip(500).with_suffix(".npz")
    whole = stage.read_bytes()
    stage.write_bytes(whole[:99])
    page = visit(served.link, "live")
    page.locator("#strip").scroll_into_view_if_needed()
    expect(page.locator("#strip video")).to_have_count(1)
    expect(page.locator("#strip .frame[data-empty*='damaged']")).to_have_count(1)

    stage.write_bytes(whole)
    served.restart()
    served.post(phase="starting")
    expect(page.locator("#strip video")).to_have_count(2)
