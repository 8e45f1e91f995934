"""The Audit and Reward views, going on from them, and comparing runs. The server is `rlhp ui`'s, over real runs."""

import contextlib
import json
import re
import shutil

import pytest
from playwright.sync_api import expect

from rlhp.core.labels import opposite
from rlhp.preferences.pacing import PAUSED
from rlhp.runs.browsing.many import ManyRuns
from rlhp.storage.run_folder import RunFolder
from rlhp.web.server import Server
from rlhp.web.site import open_site
from tests.support.runs import DEADLINE, here, labels, summary
from tests.support.stored import STORED
from tests.support.toys import LINE
from tests.support.written import content_of
from tests.web.browser.pages import assert_accessible, go_to, plays_in_step

pytestmark = pytest.mark.slow

SLOW = {"timeout": 1000 * DEADLINE}
STEPS = 12_000


class Runs:
    def __init__(self, root, link, visit):
        self.root, self._link, self._visit = root, link, visit

    def add(self, source, name=None):
        return RunFolder(shutil.copytree(source, self.root / (name or source.name)))

    def open(self, name=None, view=None):
        page = self._visit(self._link)
        if name:
            page.goto(f"{self._link.partition('/?')[0]}/runs/{name}/#{view}")
        return page


@pytest.fixture
def runs(tmp_path, visit):
    site, many = open_site("127.0.0.1", None, None, print), ManyRuns(tmp_path)
    with contextlib.closing(many), contextlib.closing(Server(site, many)):
        yield Runs(tmp_path, site.link, visit)


def audited(folder):
    """In this process, which has TensorFlow loaded already."""
    here("audit", folder.path)
    return folder


def with_stages(folder, shares):
    """shares: of the steps. The agent is untrained at those that map to False, and as it ended at the others."""
    files = sorted(folder.stages.path.glob("*.npz"))
    untrained, final = files[0].read_bytes(), files[-1].read_bytes()
    for file in files:
        file.unlink()
    for share, has_learned in shares.items():
        folder.stages.clip(round(share * STEPS)).with_suffix(".npz").write_bytes(final if has_learned else untrained)
    return folder


@pytest.fixture(scope="module")
def improving(trained, tmp_path_factory):
    """A run whose audit advises longer training."""
    folder = RunFolder(shutil.copytree(trained("oracle"), tmp_path_factory.mktemp("improving") / "oracle"))
    return audited(with_stages(folder, {0: False, 0.66: False, 1: True})).path


def measure(page, name):
    return page.locator("#measures li").filter(has=page.get_by_text(name, exact=True))


def test_training_on_withdrawals_asks_for_no_label_and_for_consent_to_more_steps(trained, runs):
    folder = runs.add(trained("oracle"))
    folder.config.write_text(re.sub(r'\nteacher = "oracle"', "", folder.config.read_text()))  # it is a person's
    with folder.open_database() as database:
        withdrawn = database.set_withdrawn([3, 4, 5], True)
        for name in (name for label in withdrawn for name in label.clips):
            database.add_segment(database.recording(name), b"a clip that the person saw")
    page = runs.open("oracle", "history")
    page.get_by_role("button", name="Train on the changes").click()
    expect(page.get_by_label("More steps")).to_have_value(str(STEPS // 2))
    assert summary(folder.path)["status"] == "finished" and not folder.is_locked()

    held = []
    page.route("**/api/resume", lambda route: held.append(route))
    page.get_by_label("More steps").fill("0")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Starting the run again")).to_be_visible()
    expect(page.get_by_role("button", name="Train on the changes")).to_be_disabled()
    page.unroute("**/api/resume")  # which lets it go on
    expect(page.get_by_text("Starting the run again")).to_be_hidden(**SLOW)
    expect(page.get_by_role("link", name="Result")).to_be_visible(**SLOW)
    expect(page.locator("#result-title")).to_have_text(f"Finished after 37 labels and {STEPS:,} steps")
    expect(page.locator("#resume")).to_be_hidden()  # since no change is left to learn from
    with folder.open_database() as database:
        assert database.open_queries() == []
        assert len(database.set_withdrawn([3, 4, 5], False)) == 3


def test_a_finished_run_asks_for_no_label_in_place_of_a_withdrawn_one(trained, tmp_path):
    folder = RunFolder(shutil.copytree(trained("oracle"), tmp_path / "run"))
    with folder.open_database() as database:
        database.set_withdrawn([3, 4, 5], True)
    here("resume", folder.path, "--million_timesteps", (STEPS + 800) / 1e6)
    assert (len(labels(folder.path)), summary(folder.path)["steps"]) == (37, STEPS + 800)


def test_a_curve_that_has_gone_flat_is_not_called_still_improving_and_has_one_accuracy(trained, runs):
    audited(with_stages(runs.add(trained("oracle")), {0: False, 0.46: False, 0.71: True, 1: True}))
    page = runs.open("oracle", "audit")
    expect(measure(page, "Progress made in the last third").locator(".value b")).to_have_text("0%")
    expect(page.locator("#audit-card")).to_have_attribute("data-outcome", "supported")

    accuracy = page.locator("#predicted").text_content()
    expect(measure(page, "Answers predicted").locator(".value b")).to_have_text(accuracy)
    expect(page.locator("#measures .value b").filter(has_text="%")).to_have_text([accuracy, re.compile(r"\d+%"), "0%"])
    go_to(page, "Labellers")
    expect(page.locator(".person div").filter(has_text="foresaw").locator(".figure")).to_have_text(accuracy)


def test_longer_training_is_a_button_and_advice_that_was_followed_ends(improving, runs):
    folder = runs.add(improving)
    with folder.open_database() as database:
        database.set_state(PAUSED, True)  # so that the resumed run waits for the test
    page = runs.open("oracle", "audit")
    expect(page.locator("#audit-verdict")).to_contain_text("still improving")
    page.get_by_role("button", name="Train for longer").click()
    expect(page.get_by_label("More steps")).to_have_value(str(STEPS))
    assert_accessible(page)
    page.keyboard.press("Enter")
    expect(page.locator("#activity")).to_have_text("Training is paused.", **SLOW)
    expect(page.locator("#steps-text")).to_have_text(f"{STEPS:,} of {2 * STEPS:,} steps")

    go_to(page, "Audit")
    expect(page.locator("#audit-advice")).to_contain_text("no longer applies")
    expect(page.locator("#audit-card :is(button, code):visible")).to_have_count(0)


def test_advice_ends_when_a_label_changes(improving, runs):
    folder = runs.add(improving)
    page = runs.open("oracle", "audit")
    expect(page.locator("#audit-command")).to_contain_text("--million_timesteps")
    with folder.open_database() as database:
        database.withdraw(3)
    expect(page.locator("#audit-command")).to_be_hidden()
    expect(page.locator("#audit-card button:visible")).to_have_text(["Train on the changes…"])


def test_a_reward_that_goes_against_the_true_one_is_not_green(trained, runs, visit):
    folder = audited(runs.add(trained("inverted")))
    page = runs.open("inverted", "audit")
    expect(measure(page, "Correlation with the true reward, by clip")).to_contain_text("✗")
    expect(page.locator("#audit-card")).to_have_attribute("data-outcome", "unsure")
    expect(page.locator("#audit-verdict")).to_contain_text("goes against the environment's own")
    expect(page.locator("#audit-charts svg")).to_have_count(3)
    findings = "#audit-verdict, #audit-advice, #measures li, #disputed .verdict"
    served = page.locator(findings).all_text_contents()

    page = visit(folder.audit.as_uri())
    expect(page.locator("#audit-card")).to_have_attribute("data-outcome", "unsure")
    assert page.locator(findings).all_text_contents() == served


def test_the_written_audit_has_plots_and_clips_and_changes_nothing(trained, runs, visit):
    folder = runs.add(trained("oracle"), "a <i>run")
    with folder.open_database() as database:
        for label in sorted(database.labels(), key=lambda label: -abs(label.latest_prediction - 0.5))[:5]:
            database.correct(label.id, opposite(label.choice), "<b>North")
    page = visit(audited(folder).audit.as_uri())
    expect(page).to_have_title("Audit of a <i>run")
    expect(page.locator("#audit-command")).to_contain_text("rlhp resume")
    expect(page.locator("#audit-charts svg")).to_have_count(3)
    page.locator("#highest-clips").scroll_into_view_if_needed()
    plays_in_step(page, "#highest-clips", 3)
    page.locator(".record").first.scroll_into_view_if_needed()
    plays_in_step(page, ".record:first-child")
    expect(page.locator(".record").first).to_contain_text("Corrected by <b>North")
    expect(page.locator(".record:has(.frame:visible)")).to_have_count(4)
    expect(page.locator(".record")).to_have_count(len(content_of(folder.audit)["report"]["disputed"]))
    expect(page.locator(":is(button:enabled, a, input):visible")).to_have_text(["Pause clips"] * 3)
    assert_accessible(page)


def test_a_reward_on_pictures_is_explained_by_where_it_draws_the_dot(runs):
    runs.add(STORED / "format_1_moving_dot", "dot")
    page = runs.open("dot", "reward")
    expect(page.locator("#reward-summary")).to_be_visible(**SLOW)
    expect(page.locator("#reward-summary")).to_contain_text("moves towards the centre")
    expect(page.get_by_role("img", name="Arrows over the picture")).to_be_visible()
    captions = page.locator("#heat-maps figcaption")
    expect(captions.first).not_to_contain_text("wrong way")
    expect(captions.last).not_to_contain_text("right way")
    assert_accessible(page)


def test_runs_are_ranked_within_their_environment_and_settings_are_in_words(trained, runs):
    for source in (trained("inverted"), trained("oracle"), STORED / "format_1_pendulum"):
        runs.add(source)
    twin = runs.add(trained("oracle"), "twin")
    written = summary(twin.path)
    written["evaluation"]["mean"] -= 0.1 * written["evaluation"]["std"]
    twin.summary.write_text(json.dumps(written))
    page = runs.open()
    page.evaluate("location.hash = 'run=inverted&run=format_1_pendulum&run=oracle'")
    expect(page.get_by_role("rowheader", name="--n_prefs")).to_contain_text("New labels to ask for")
    expect(page.locator(".standing h2")).to_have_text([LINE, "Pendulum-v1"])
    line, pendulum = page.locator(".standing").all()
    expect(line.locator(".outcome")).to_contain_text("oracle did better")
    expect(line.locator("polyline")).to_have_count(2)
    expect(pendulum.locator(".outcome")).to_contain_text("No other run")
    assert_accessible(page)

    page.evaluate("location.hash = 'run=twin&run=oracle'")
    expect(page.locator(".outcome")).to_contain_text(["oracle and twin did about equally well"])
    expect(page.locator("#apart")).to_be_hidden()


def test_an_empty_list_or_search_says_so(runs):
    page = runs.open()
    expect(page.locator("main")).to_contain_text("There is no run here yet", use_inner_text=True)
    runs.add(STORED / "format_1_pendulum")
    expect(page.locator(".run:visible")).to_have_count(1)
    page.get_by_placeholder("Search").fill("<b>hopper")
    expect(page.get_by_role("status")).to_contain_text("has “<b>hopper”")
    page.get_by_role("button", name="Show all runs").click()
    expect(page.locator(".run:visible")).to_have_count(1)


def test_a_stopped_run_has_one_name_for_that_and_a_killed_one_says_so(runs):
    stopped, killed = (runs.add(STORED / "format_1_pendulum", name) for name in ("a", "b"))
    stopped.summary.write_text(json.dumps(summary(stopped.path) | {"status": "interrupted", "evaluation": None}))
    killed.summary.unlink()
    page = runs.open()
    page.get_by_placeholder("Search").fill("stopped")
    expect(page.locator(".run:visible .verdict")).to_have_text(["stopped", "stopped"])
    expect(page.locator(".run").filter(has_text="It was killed").get_by_role("link")).to_have_text("b")
    page.get_by_role("link", name="a", exact=True).click()
    expect(page.locator("#result-title")).to_contain_text("Stopped after")
