"""The preference component, with the test playing the policy, the reward process and the person."""

import contextlib
from dataclasses import replace

import httpx
import pytest

from rlhp.core.errors import RunError
from rlhp.core.labels import BestWorst
from rlhp.preferences.labellers import Share, describe_labellers
from rlhp.preferences.schedule import Plan
from rlhp.runs.wiring.preferences import preference_component
from rlhp.runtime.messages import Experience, LabelNotice, Notice, Orders, PoolSample, Scores
from rlhp.web.site import open_site
from tests.support.awkward import named
from tests.support.parts import job_in, record
from tests.support.runs import labels, wait_for
from tests.support.toys import LINE


class Rig:
    def __init__(self, job):
        self.job, self.component, self.sent = job, preference_component(job), {}
        self.queue = self.component.components[0].queue
        self.inbox = [Experience(0, tuple(record(job.spec, 30, 5)))]
        self.http = httpx.Client(base_url=job.site.link.split("/?")[0], params={"token": job.site.token}, timeout=60)

    def step(self):
        inbox, self.inbox = self.inbox, []
        for message in self.component.step(inbox):
            self.sent[type(message)] = message
            if isinstance(message, PoolSample):
                self.inbox.append(Scores(None))

    def answer(self, choice="left"):
        queue = self.queue
        query = wait_for(lambda: self.step() or queue.next_query("a"), "a pair", 60)
        queue.answer(query.id, choice, "a", "synthetic")
        self.step()

    def control(self, action, **more):
        assert self.http.post("/api/control", json={"action": action, **more}).status_code == 202
        self.step()

    def status(self):
        self.step()
        return self.http.get("/api/status").json()

    @property
    def clearance(self):
        return self.sent[LabelNotice].clearance


@pytest.fixture
def rig(tmp_path):
    with contextlib.ExitStack() as stack:

        def make(**values):
            values = {"n_prefs": 6, "n_initial_prefs": 2, "n_rounds": 2, "min_segments_to_test": 20} | values
            rig = Rig(stack.enter_context(job_in(tmp_path / "run", env=LINE, ui="web", segment_length=5, **values)))
            stack.callback(rig.component.close)
            return rig

        yield make


def test_a_person_is_told_of_the_next_round_and_may_label_ahead_pause_extend_and_finish(rig):
    rig = rig()
    rig.answer()
    assert rig.clearance.steps == 0
    rig.answer()
    assert 0 < rig.status()["next_round"]["step"] <= rig.clearance.steps
    assert rig.queue.next_query("a") is None

    rig.control("keep_labelling")
    before = rig.clearance.steps
    rig.answer()
    assert rig.clearance.steps > before

    rig.control("pause")
    assert rig.sent[Orders].paused
    rig.control("unpause")
    assert not rig.sent[Orders].paused

    rig.inbox.append(Experience(490_000, ()))
    rig.control("more_labels", count=3)
    assert rig.status()["n_prefs"] == 9
    assert rig.clearance.total_steps > 500_000

    rig.control("finish")
    assert rig.clearance.final
    assert rig.http.get("/api/query", params={"labeller": "a", "token": rig.job.site.token}).status_code == 410
    with rig.job.folder.open_database() as database:
        assert Plan.stored(database).n_prefs == 3


def test_skips_use_the_budget_and_a_run_of_nothing_else_stops(rig):
    rig = rig()
    for _ in range(5):
        rig.answer("skip")
        assert rig.clearance.steps == 0
    with pytest.raises(RunError, match="skipped all 6 queries"):
        rig.answer("skip")


@pytest.mark.parametrize("slip", ["undo", "correction"])
def test_a_person_who_takes_back_their_only_answer_after_finishing_is_asked_for_another(rig, slip):
    rig = rig()
    rig.answer()
    rig.control("finish")
    if slip == "undo":
        rig.queue.withdraw(1)
        rig.answer("skip")
    else:
        rig.queue.correct(1, "skip")
    rig.answer("skip")
    assert not rig.clearance.final and "can’t tell" in rig.status()["warning"]
    rig.answer()
    assert rig.clearance.final and rig.status()["warning"] is None


def test_some_pairs_are_asked_again_with_sides_swapped(rig, tmp_path):
    rig = rig(n_prefs=20, n_initial_prefs=20, repeat_fraction=0.5)
    for _ in range(20):
        rig.answer()
    by_query = {label.query: label for label in labels(tmp_path / "run")}
    repeats = [label for label in by_query.values() if label.repeat_of]
    assert 3 <= len(repeats) <= 10
    assert all((r.left, r.right) == (by_query[r.repeat_of].right, by_query[r.repeat_of].left) for r in repeats)


def test_the_web_server_belongs_to_the_run_and_also_serves_one_with_a_synthetic_teacher(tmp_path):
    options = {"n_prefs": 6, "n_initial_prefs": 2, "min_segments_to_test": 20, "segment_length": 5}
    with job_in(tmp_path, env=LINE, synthetic_prefs=True, **options) as job:
        rig = Rig(replace(job, site=open_site("127.0.0.1", None, None, print)))
        with contextlib.closing(rig.component):
            wait_for(lambda: rig.status()["labels"] == 2, "the oracle's labels", 60)
            first = rig.http.get("/api/labels").json()["labels"][0]
            assert first["labeller"] == "oracle" and rig.http.get(first["left"]).status_code == 200


@pytest.mark.parametrize("form", ["blank", "frozen"])
def test_clips_that_go_bad_in_a_run_are_withheld_with_a_warning_until_they_are_good_again(tmp_path, form):
    trigger, sizes = tmp_path / "broken", {"n_prefs": 9, "n_initial_prefs": 9, "min_segments_to_test": 30}
    kwargs = {"form": form, "trigger": str(trigger)}
    with job_in(tmp_path / "run", env=named("Drawn"), env_kwargs=kwargs, ui="web", segment_length=5, **sizes) as job:
        trigger.touch()
        rig = Rig(job)
        with contextlib.closing(rig.component):
            assert f"gone {form}" in wait_for(lambda: rig.status()["warning"], "the warning")
            assert form in rig.sent[Notice].text and rig.queue.next_query("a") is None
            trigger.unlink()
            rig.answer()
            assert rig.status()["warning"] is None


def test_a_larger_query_is_repeated_in_reverse_and_a_short_pool_gives_what_it_has(rig):
    short = {"min_segments_to_test": 5, "pool_sample": 5, "query": "uniform"}  # which shows no earlier segments
    rig = rig(query_size=6, repeat_fraction=0.5, n_prefs=8, n_initial_prefs=8, **short)
    for _ in range(8):
        rig.inbox.append(Experience(0, tuple(record(rig.job.spec, 5, 5, seed=1 + rig.queue.counts.new))))
        rig.answer(BestWorst(0, 4))
    by_query = {label.query: label for label in labels(rig.job.folder.path)}
    repeats = [label for label in by_query.values() if label.repeat_of]
    assert {len(set(label.clips)) for label in by_query.values()} == {5}
    assert repeats and all(label.clips == by_query[label.repeat_of].clips[::-1] for label in repeats)
    # The same keys on the reversed clips contradict all seven pairs.
    assert describe_labellers([repeats[0], by_query[repeats[0].repeat_of]])[0].self_agreement == Share(0, 7)


def test_until_training_is_over_an_undo_or_more_labels_hold_the_policy_and_then_they_are_refused(rig):
    rig = rig(n_prefs=2)
    rig.answer()
    rig.answer()
    total = rig.clearance.total_steps
    assert rig.clearance.final and not rig.sent[Orders].may_finish

    rig.inbox.append(Experience(total))  # it has taken its last step, as the undo comes
    assert rig.http.delete("/api/labels/2").status_code == 200
    assert rig.status()["phase"] == "training" and not rig.sent[Orders].may_finish
    rig.queue.answer(rig.queue.next_query("a").id, "right", "a")
    rig.control("more_labels", count=1)
    assert rig.clearance.total_steps > total and not rig.sent[Orders].may_finish

    rig.inbox.append(Experience(rig.clearance.total_steps))
    rig.answer()
    assert rig.status()["phase"] == "evaluating" and rig.sent[Orders].may_finish
    for refused in (rig.http.delete("/api/labels/1"), rig.http.post("/api/control", json={"action": "more_labels"})):
        assert refused.status_code == 409 and "Training is over" in refused.json()["error"]
    assert (rig.status()["labels"], rig.status()["n_prefs"]) == (3, 3)
    told = rig.sent[LabelNotice]
    assert rig.http.patch("/api/labels/1", json={"choice": "equal"}).status_code == 200
    assert rig.status()["revision"] > rig.sent[LabelNotice].revision == told.revision  # so `resume` will find it


def test_a_pause_and_a_last_request_outlast_the_run(rig):
    first = rig()
    first.control("pause")
    assert first.http.post("/api/control", json={"action": "more_labels", "count": 4}).status_code == 202
    first.component.save()
    again = Rig(replace(first.job, site=open_site("127.0.0.1", None, None, print)))
    with contextlib.closing(again.component):
        status = again.status()
        assert (status["phase"], status["n_prefs"], again.sent[Orders].paused) == ("paused", 10, True)
