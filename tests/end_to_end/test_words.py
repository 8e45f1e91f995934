"""Runs with a language model, for which a stand-in answers."""

import json
import threading

import httpx
import pytest

import rlhp
from rlhp.core.errors import RunError
from rlhp.storage.database import Database
from rlhp.storage.terms import stored_terms
from tests.support.model_server import ModelServer, has_picture, is_a_query, judge_of_line, terms, text_of
from tests.support.parts import QUICK_LINE
from tests.support.runs import final_state, here, labels, summary
from tests.support.toys import LINE, SHORT

RIGHT = {"instructions": "Go to the right."}
KEY = "sk-never-to-be-stored"


def teaches(body, sign=1):
    return judge_of_line(body, sign) if is_a_query(body) else "I have no idea."


def page_of(run):
    address, token = run.link.split("/?token=")
    return httpx.Client(base_url=address, headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False)


def answer(run, page, choose, labeller="North"):
    """One query, as a person would. choose: from its clips' mean places to a choice."""
    query = run.until(
        lambda: (reply := page.get("/api/query", params={"labeller": labeller})).status_code == 200 and reply.json(),
        "a query",
    )
    with Database(run.folder / "preferences.db") as database:
        places = [database.segment(name).observations.mean() for name in database.query(query["id"]).clips]
    assert (
        page.post(
            "/api/labels", json={"query": query["id"], "choice": choose(*places), "labeller": labeller}
        ).status_code
        == 201
    )
    return query["id"]


def further_right(left, right):
    return "left" if left > right else "right"


def with_page(start, folder, *words, **options):
    run = start("train", LINE, *SHORT, "--no_video", "--ui", "web", "--log_dir", folder, *words, **options)
    run.folder = folder
    return run, page_of(run)


def test_words_alone_train_and_a_resumed_run_asks_nothing_again(tmp_path, capsys):
    with ModelServer(lambda body: terms("observation")) as server:
        rlhp.train(LINE, model=server.url, log_dir=tmp_path, **RIGHT, **QUICK_LINE | {"n_prefs": 0})
        assert capsys.readouterr().out.count(f"Sent to {server.url}") == 1
        here("resume", tmp_path, "--million_timesteps", 0.018)
    assert len(server.bodies) == 1 and "Go to the right." in text_of(server.bodies[0])
    assert summary(tmp_path)["model"] == {"requests": 1, "tokens": 100} and summary(tmp_path)["true_return"] > 20


def test_labels_overrule_wrong_words_and_a_lockstep_run_repeats_itself(tmp_path):
    with ModelServer(lambda body: terms("-observation")) as server:
        for name in "ab":
            rlhp.train(LINE, teacher="oracle", model=server.url, log_dir=tmp_path / name, **RIGHT, **QUICK_LINE)
    with Database(tmp_path / "a" / "preferences.db") as database:
        assert [term.origin for term in stored_terms(database)] == ["model"]
    assert summary(tmp_path / "a")["true_return"] > 20 and final_state(tmp_path / "a") == final_state(tmp_path / "b")


def test_the_model_is_asked_again_when_no_term_explains_the_labels(tmp_path):
    with ModelServer(lambda body: terms("observation")) as server:
        rlhp.train(LINE, teacher="mistake", mistake_rate=0.5, model=server.url, log_dir=tmp_path, **RIGHT, **QUICK_LINE)
    later = [text_of(body) for body in server.bodies[1:]]
    assert 1 <= len(later) <= 3 and all("does not explain" in text and "Preferred:" in text for text in later)


def test_a_note_revises_the_terms_and_nobody_waits_for_a_slow_server(tmp_path, start):
    may_answer = threading.Event()

    def reply(body):
        may_answer.wait()
        return terms("-abs(observation - 0.5)" if "but less" in text_of(body) else "observation")

    with ModelServer(reply) as server:
        words = "--model", server.url, "--instructions", "Go right.", "--n_prefs", 12
        run, page = with_page(start, tmp_path, *words, env={"RLHP_MODEL_KEY": KEY})
        run.until(lambda: server.bodies, "the first request")
        queries = [answer(run, page, further_right) for _ in range(8)]
        run.until(lambda: page.get("/api/status").json()["steps"], "training")
        assert page.get("/api/status").json()["model"]["is_asking"]
        may_answer.set()
        note = {"text": "Like the left one, but less", "query": queries[-1], "labeller": "North"}
        assert page.post("/api/notes", json=note).status_code == 201

        def own():
            return [term["formula"] for term in page.get("/api/terms").json()["terms"] if term["is_own"]]

        run.until(lambda: "-abs(observation - 0.5)" in own(), "the revised term")
        assert page.post("/api/control", json={"action": "finish"}).status_code == 202
        output = run.ends()
    revision = text_of(server.bodies[-1])
    assert "The reward is now" in revision and "Left:\n  seconds" in revision and len(server.bodies) == 2
    assert server.seen[-1][1]["authorization"] == f"Bearer {KEY}" and KEY not in output
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_a_dead_server_ends_no_run_and_its_words_are_sent_once_it_is_back(tmp_path, capsys):
    with ModelServer(lambda body: lambda handler: handler.connection.close()) as server:
        rlhp.train(LINE, teacher="oracle", model=server.url, log_dir=tmp_path, **RIGHT, **QUICK_LINE)
        assert capsys.readouterr().err.count("Cannot reach") == 1 and summary(tmp_path)["labels"] == 40
        server.reply = lambda body: terms("observation > 0.5")
        here("resume", tmp_path)
        assert "is finished" in here("resume", tmp_path)
    assert "observation > 0.5" in here("explain", tmp_path) and "A model wrote it" in here("explain", tmp_path)


def test_a_model_teaches_from_pictures_and_signals_with_requests_side_by_side(tmp_path):
    together = threading.Barrier(4)

    def reply(body):
        if is_a_query(body) and sum(map(is_a_query, server.bodies)) <= 4 and not together.broken:
            together.wait(60)
        return teaches(body)

    with ModelServer(reply) as server:
        rlhp.train(LINE, teacher="model", model=server.url, model_name="tiny", log_dir=tmp_path, **RIGHT, **QUICK_LINE)
    queries = [*filter(is_a_query, server.bodies)]
    assert len(queries) == 80 and all(map(has_picture, queries)) and not together.broken
    assert {(label.labeller, label.source) for label in labels(tmp_path)} == {("tiny", "model")}
    assert summary(tmp_path)["true_return"] > 20


@pytest.mark.parametrize(
    "refusal", [(500, b"image input is not supported"), (400, b"At most 0 image(s) may be provided")]
)
def test_a_server_without_eyes_gets_text_and_a_cap_finishes_the_run(tmp_path, capsys, refusal):
    with ModelServer(lambda body: refusal if has_picture(body) else teaches(body)) as server:
        rlhp.train(LINE, teacher="model", model=server.url, model_requests=60, log_dir=tmp_path, **RIGHT, **QUICK_LINE)
    said = capsys.readouterr().err
    assert "takes no pictures" in said and "--model_requests" in said and len(server.bodies) == 60
    assert 16 <= summary(tmp_path)["labels"] < 30 and summary(tmp_path)["status"] == "finished"


@pytest.mark.parametrize(
    ("reply", "cause"), [("Both are lovely.", "picks no clip"), ('{"better": "A"}', "skipped all")]
)
def test_a_model_that_babbles_or_always_takes_one_side_teaches_nothing(tmp_path, monkeypatch, reply, cause):
    monkeypatch.setattr("rlhp.preferences.teachers.model._PAUSES", (0, 0))
    with ModelServer(lambda body: reply) as server, pytest.raises(RunError, match=cause):
        rlhp.train(LINE, teacher="model", model=server.url, log_dir=tmp_path, **RIGHT, **QUICK_LINE)
    assert all(label.choice == "skip" for label in labels(tmp_path))


@pytest.mark.parametrize(("sign", "weight"), [(1, 1), (-1, 0)])
def test_spot_checks_say_how_far_a_model_can_be_believed(tmp_path, start, sign, weight):
    with ModelServer(lambda body: teaches(body, sign)) as server:
        words = "--teacher", "model", "--model", server.url, "--instructions", "Go right.", "--n_prefs", 24
        run, page = with_page(start, tmp_path, *words, "--spot_checks", 10)
        checked = {answer(run, page, further_right) for _ in range(9)}
        belief = next(one["belief"] for one in page.get("/api/labellers").json()["labellers"] if one["name"] == "model")
        checked.add(answer(run, page, further_right))
        run.ends()
    by_model = {label.query for label in labels(tmp_path) if label.source == "model"}
    assert len(by_model) == 24 and len(checked) == 10 and checked < by_model
    assert (belief["checked"], belief["weight"]) == (9, weight) and summary(tmp_path)["true_return"] > 10


def test_spot_checks_that_are_added_on_resume_are_of_the_models_own_queries(tmp_path, start):
    with ModelServer(teaches) as server:
        rlhp.train(LINE, teacher="model", model=server.url, log_dir=tmp_path, **RIGHT, **QUICK_LINE | {"n_prefs": 8})
        assert "needs --model" in here("resume", tmp_path, "--model", "", "--million_timesteps", 0.02, status=2)
        by_model, run = (
            {label.query for label in labels(tmp_path)},
            start("resume", tmp_path, "--spot_checks", 2, "--ui", "web"),
        )
        run.folder = tmp_path
        assert {answer(run, page_of(run), further_right) for _ in range(2)} < by_model
        run.ends()


def test_a_person_takes_over_from_a_model_that_has_failed(tmp_path, start):
    with ModelServer(lambda body: teaches(body) if len(server.bodies) < 12 else (401, b"expired")) as server:
        words = "--teacher", "model", "--model", server.url, "--instructions", "Go right.", "--n_prefs", 8
        run, page = with_page(start, tmp_path, *words, "--spot_checks", 1)
        answer(run, page, further_right)
        run.says("yours to give")
        for _ in range(9 - page.get("/api/status").json()["labels"]):
            answer(run, page, further_right)
        run.ends()
    assert len(labels(tmp_path)) == 9 and {label.source for label in labels(tmp_path)} == {"human", "model"}


def test_no_carries_on_and_yes_finishes_early_with_the_agent_that_was_shown(tmp_path, start):
    run, page = with_page(start, tmp_path, "--n_prefs", 12, "--n_rounds", 1, "--initial_share", 0.9)

    def status():
        page.get("/api/verdict", params={"watching": True})
        return page.get("/api/status").json()

    def label(count):
        for _ in range(count):
            answer(run, page, further_right)
            status()

    label(12)
    run.until(lambda: status()["phase"] == "confirming", "the question")
    stage = run.until(lambda: page.get("/api/verdict", params={"watching": True}).json()["stage"], "the last stage")
    assert page.get(f"/stages/{stage}/0.mp4").headers["content-type"] == "video/mp4"
    no = {"accepted": False, "labeller": "North", "stage": stage, "text": "Too slow"}
    assert page.post("/api/verdict", json=no).status_code == 201
    run.until(lambda: status()["n_prefs"] == 22, "more labels")
    label(5)
    run.until(lambda: status()["steps"] > stage and not status()["verdict"], "training to go on")
    assert page.post("/api/verdict", json={"accepted": True, "labeller": "North", "stage": stage}).status_code == 201
    assert f"The policy of step {stage:,} was accepted" in run.ends()
    ended = summary(tmp_path)
    assert ended["labels"] == 17 and ended["steps"] < 24_000 and ended["verdict"]["accepted"]
    assert (
        "A person watched the agent, and it does what they meant"
        in json.loads(here("audit", tmp_path, "--json"))["verdict"]
    )
    assert "is finished" in here("resume", tmp_path)
    here("resume", tmp_path, "--million_timesteps", 0.026, "--teacher", "oracle")
    assert summary(tmp_path)["verdict"] is None and not json.loads(here("audit", tmp_path, "--json"))["trusted"]


@pytest.mark.parametrize(("least", "accepted"), [(15, True), (1000, False)])
def test_a_synthetic_verdict_ends_a_run_early_and_earns_no_trust(tmp_path, least, accepted):
    rlhp.train(
        LINE, teacher="oracle", accept_return=least, log_dir=tmp_path, **QUICK_LINE | {"million_timesteps": 0.03}
    )
    ended, audit = summary(tmp_path), json.loads(here("audit", tmp_path, "--json"))
    assert (ended["verdict"]["accepted"], ended["verdict"]["source"]) == (accepted, "synthetic")
    assert (ended["steps"] < 30_000) == accepted and not audit["trusted"]
    assert "No person has confirmed" in audit["verdict"] if accepted else audit["outcome"] == "distrusted"


@pytest.mark.parametrize("env", [LINE, "MovingDotNoFrameskip-v0"])
def test_a_run_can_finish_on_marks_alone_and_they_go_with_its_labels(tmp_path, start, env):
    run = start("train", env, "--test_mode", "--no_video", "--ui", "web", "--log_dir", tmp_path / "a")
    page = page_of(run)
    query = run.until(lambda: page.get("/api/query", params={"labeller": "North"}).content, "a query")
    for clip in range(2):
        mark = {"query": json.loads(query)["id"], "clip": clip, "start": 0.1, "end": 0.2, "good": not clip}
        assert page.post("/api/marks", json=mark | {"labeller": "North"}).status_code == 201
    assert page.post("/api/control", json={"action": "finish"}).status_code == 202
    run.ends()
    assert "Wrote 2 marks" in here("export_prefs", tmp_path / "a", tmp_path / "marks.csv", "--marks")
    brief = {"test_mode": True, "lockstep": True, "video": False, "n_prefs": 4}
    rlhp.train(env, teacher="oracle", load_prefs_dir=tmp_path / "a", log_dir=tmp_path / "b", **brief)
    assert [(summary(tmp_path / name)["labels"], summary(tmp_path / name)["marks"]) for name in "ab"] == [
        (0, 2),
        (4, 2),
    ]
    assert "No person has confirmed" in here("audit", tmp_path / "b")
