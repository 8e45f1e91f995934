"""The real server on a loopback port, over a stocked queue."""

import contextlib
import json
import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import pytest

from rlhp.preferences.progress import Progress
from rlhp.preferences.query_queue import QueryQueue
from rlhp.runs.wiring.web import web_server
from rlhp.video import mp4
from rlhp.video.episodes import EpisodeClips
from rlhp.video.renderer import Renderer
from rlhp.web.site import open_site
from tests.support.parts import add_query, job_in, record
from tests.support.toys import LINE


@pytest.fixture
def served(tmp_path):
    with contextlib.ExitStack() as stack:
        job = stack.enter_context(job_in(tmp_path / "run", env=LINE, synthetic_prefs=True))
        job = replace(job, site=open_site("127.0.0.1", None, None, print))
        database = stack.enter_context(job.folder.open_database())
        for number in range(3):
            add_query(database, number, b"0123456789")
        queue = QueryQueue(database, Progress("training", n_prefs=2, allowed=2), 60)
        renderer = stack.enter_context(contextlib.closing(Renderer(job.spec)))
        yield (
            job,
            queue,
            stack.enter_context(
                contextlib.closing(web_server(job, queue, renderer, EpisodeClips(renderer, job.folder)))
            ),
        )


def connect(job, **headers):
    return httpx.Client(base_url=job.site.link.split("/?")[0], headers=headers, timeout=60)


@pytest.fixture
def http(served):
    with connect(served[0], Authorization=f"Bearer {served[0].site.token}") as client:
        yield client


def answer(http, query=1, choice="left", labeller="a", **options):
    return http.post("/api/labels", json={"query": query, "choice": choice, "labeller": labeller}, **options)


def test_a_labels_life(http):
    assert http.get("/api/status").json().keys() >= {"phase", "steps", "labels", "n_prefs", "waiting_for"}
    first = http.get("/api/query?labeller=a").json()
    assert http.get("/api/query?labeller=a").json() == first
    second = http.get(f"/api/query?labeller=a&after={first['id']}").json()

    stored, again = answer(http, first["id"]), answer(http, first["id"])
    assert (stored.status_code, again.status_code, again.json()) == (201, 200, stored.json())
    assert answer(http, first["id"], "right").status_code == 409
    last = answer(http, second["id"], "skip").json()["id"]
    assert http.get("/api/query?labeller=a").status_code == 410

    assert http.patch(f"/api/labels/{stored.json()['id']}", json={"choice": "equal"}).status_code == 200
    page = http.get("/api/labels?limit=1").json()
    assert (page["total"], page["labels"][0]["choice"], page["labels"][0]["left"]) == (2, "equal", first["left"])
    assert http.get(page["next"]).json()["labels"][0]["id"] == last

    assert [http.delete(f"/api/labels/{last}").status_code for _ in range(2)] == [200, 404]
    assert http.get("/api/query?labeller=a").json() == second


def test_between_rounds_there_is_no_pair(served, http):
    served[1].progress = Progress("training", n_prefs=2, allowed=0)
    assert http.get("/api/query?labeller=a").status_code == 204


def test_a_request_that_waits_when_the_server_stops_gets_no_error(served, http, monkeypatch):
    _, queue, server = served
    waiting = threading.Event()
    monkeypatch.setattr(queue, "next_query", lambda labeller, after: waiting.set())
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(http.get, "/api/query?labeller=a")
        assert waiting.wait(60)
        server.close()
        assert reply.result().status_code == 204


def test_disputed_labels_come_first(served, http):
    ids = [answer(http, query, choice).json()["id"] for query, choice in [(1, "left"), (2, "right"), (3, "skip")]]
    served[1].database.add_predictions({}, dict.fromkeys(ids, 0.9))
    assert [label["query"] for label in http.get("/api/labels?order=disputed").json()["labels"]] == [2, 1, 3]


def test_clips_can_be_sought_and_a_synthetic_teachers_are_made_on_request(served, http):
    job, queue, _ = served
    path = http.get("/api/query?labeller=a").json()["left"]
    parts = [http.get(path, headers={"Range": f"bytes={part}"}) for part in ("2-4", "8-", "-3", "10-")]
    assert [(part.status_code, part.content) for part in parts[:3]] == [(206, b"234"), (206, b"89"), (206, b"789")]
    assert parts[3].status_code == 416
    unseen = queue.database.add_segment(record(job.spec, 1, 7)[0])
    assert len(mp4.decode(http.get(f"/clips/{unseen}.mp4").content)) == 7


def test_every_route_needs_the_token_and_the_link_sets_a_cookie(served, http):
    job, queue, _ = served
    clip = http.get("/api/query?labeller=a").json()["left"]
    reads = ["/", "/index.html", clip, "/episodes/first.mp4", "/api/query?labeller=b"]
    reads += [f"/api/{name}" for name in ("status", "labels", "live", "labellers")]
    writes = [
        ("POST", "/api/labels"),
        ("POST", "/api/control"),
        ("PATCH", "/api/labels/1"),
        ("DELETE", "/api/labels/1"),
    ]
    for headers in ({}, {"Authorization": "Bearer wrong"}):
        with connect(job, **headers) as stranger:
            for method, path in [("GET", path) for path in [*reads, "/?token=é"]] + writes:
                assert stranger.request(method, path).status_code == 401, path

    with connect(job) as browser:
        assert "HttpOnly" in browser.get(job.site.link).headers["set-cookie"]
        assert browser.get(clip).status_code == 200
        for headers in ({"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
            assert answer(browser, headers=headers).status_code == 403
        assert answer(browser, headers={"Content-Type": "text/plain"}).status_code == 415
        assert queue.counts.labels == 0
        # Through an SSH tunnel, the browser knows the server under another name and port.
        tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
        assert answer(browser, headers=tunnel).status_code == 201


def test_only_its_secret_path_lets_the_page_be_framed_and_the_other_guards_hold_there(served, http):
    job, queue, _ = served
    framed = job.site.framed_link
    assert job.site.token not in framed
    assert "frame-ancestors 'none'" in http.get("/").headers["content-security-policy"]
    with connect(job) as frame:
        page = frame.get(framed)
        assert page.status_code == 200 and "set-cookie" not in page.headers
        assert "default-src 'self'" in (policy := page.headers["content-security-policy"]) and "ancestors" not in policy
        for path in ("/api/status", f"{framed[:-2]}/api/status", f"{framed[:-1]}x/api/status", "/framed/api/status"):
            assert frame.get(path).status_code == 401
        query = frame.get(f"{framed}api/query?labeller=a").json()["id"]
        label = {"url": f"{framed}api/labels", "json": {"query": query, "choice": "left", "labeller": "a"}}
        assert frame.post(**label, headers={"Origin": "http://localhost:8888"}).status_code == 403
        assert queue.counts.labels == 0
        assert frame.post(**label).status_code == 201


def test_malformed_requests_name_the_cause_and_store_nothing(served, http):
    good = '"query": 1, "choice": "left", "labeller": "a"'
    for method, path, body, status, cause in [
        ("POST", "/api/labels", "{", 400, "JSON"),
        ("POST", "/api/labels", "[]", 400, "object"),
        ("POST", "/api/labels", b"\xff\xfe", 400, "JSON"),
        ("POST", "/api/labels", "[" * 3000, 400, "JSON"),
        ("POST", "/api/labels", '{"choice": "left", "labeller": "a"}', 400, "query"),
        ("POST", "/api/labels", f'{{{good}, "query": true}}', 400, "query"),
        ("POST", "/api/labels", f'{{{good}, "query": {10**30}}}', 400, "query"),
        ("POST", "/api/labels", f'{{{good}, "query": 99}}', 404, "query 99"),
        ("POST", "/api/labels", f'{{{good}, "choice": "both"}}', 400, "choice"),
        ("POST", "/api/labels", f'{{{good}, "labeller": "{"x" * 65}"}}', 400, "64"),
        ("POST", "/api/labels", f'{{{good}, "labeller": "a\\u0000"}}', 400, "control"),
        ("POST", "/api/labels", f'{{{good}, "sorce": "model"}}', 400, "sorce"),
        ("POST", "/api/labels", f'{{{good}, "seconds": NaN}}', 400, "seconds"),
        ("POST", "/api/labels", " " * 5000, 413, "4096"),
        ("POST", "/api/labels", iter([b" " * 3000] * 2), 413, "4096"),
        ("POST", "/api/control", '{"action": "dance"}', 400, "action"),
        ("POST", "/api/control", '{"action": "finish"}', 409, "no label"),
        ("PATCH", "/api/labels/x", '{"choice": "left"}', 400, "id"),
        ("PATCH", "/api/labels/5", '{"choice": "left"}', 404, "label 5"),
        ("GET", "/api/query", None, 400, "labeller"),
        ("GET", "/api/query?labeller=a&after=x", None, 400, "after"),
        ("GET", "/api/labels?limit=0", None, 400, "limit"),
        ("GET", "/clips/none.mp4", None, 404, "no segment"),
        ("GET", "/%2e%2e/pyproject.toml", None, 404, "Not Found"),
    ]:
        response = http.request(method, path, content=body)
        assert (response.status_code, cause in response.json()["error"]) == (status, True), (path, response.text)
    assert served[1].counts.revision == 0


def test_a_huge_body_is_refused_before_it_is_sent(served):
    site = served[0].site
    with socket.create_connection(site.listener.getsockname(), timeout=30) as connection:
        head = f"POST /api/labels HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {site.token}\r\n"
        connection.sendall(f"{head}Content-Length: {10**10}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_name_stays_text(http):
    name = "<b>Zoë'); DROP TABLE labels;--"
    assert answer(http, labeller=name).status_code == 201
    assert http.get("/api/labellers").json()["labellers"][0]["name"] == name


def test_ten_labellers_give_a_thousand_answers_and_each_is_stored_once(served):
    job, queue, _ = served
    with queue.database.transaction():
        for number in range(3, 1100):
            queue.put(add_query(queue.database, number))
    queue.progress = Progress("training", n_prefs=2000, allowed=2000)

    def label(number):
        rng, name, given = random.Random(number), f"script {number}", {}
        with connect(job, Authorization=f"Bearer {job.site.token}") as http, ThreadPoolExecutor(2) as twice:
            for _ in range(100):
                query, choice = http.get(f"/api/query?labeller={name}").json()["id"], rng.choice(["left", "right"])
                sends = [twice.submit(answer, http, query, choice, name) for _ in range(1 + (rng.random() < 0.2))]
                replies = sorted((send.result().status_code, send.result().json()["id"]) for send in sends)
                assert replies[-1][0] == 201
                assert replies[:-1] in ([], [(200, replies[-1][1])])
                given[replies[-1][1]] = (query, choice, name)
        return given

    with ThreadPoolExecutor(10) as pool:
        given = {key: value for own in pool.map(label, range(10)) for key, value in own.items()}
    stored = {label.id: (label.query, label.choice, label.labeller) for label in queue.database.labels()}
    assert stored == given
    assert len({query for query, _, _ in stored.values()}) == 1000


def test_a_larger_query_takes_best_and_worst_and_refuses_what_does_not_fit(served, http):
    queue = served[1]
    pair = http.get("/api/query?labeller=b").json()
    assert pair["clips"] == [pair["left"], pair["right"]]
    for query in queue.database.open_queries():
        queue.discard(query)
    queue.put(query := add_query(queue.database, 9, size=4))
    clips = [f"/clips/{name}.mp4" for name in query.clips]
    assert http.get("/api/query?labeller=a").json() == {"id": query.id, "clips": clips}

    def post(query=query.id, **body):
        return http.post("/api/labels", json={"query": query, "labeller": "a", **body})

    stored, again, other = post(best=3, worst=1), post(best=3, worst=1), post(best=3, worst=2)
    assert (stored.status_code, again.status_code, other.status_code) == (201, 200, 409)
    for body, cause in [
        ({"best": 1, "worst": 1}, "the same clip"),
        ({"best": 4, "worst": 1}, "best is 4, and this query's clips are 0 to 3"),
        ({"best": 0, "worst": -1}, "worst: "),
        ({"best": True, "worst": 0}, "best: "),
        ({"best": 0}, "It has best"),
        ({"best": 0, "worst": 1, "choice": "equal"}, "either choice, or best and worst"),
        ({"choice": "left"}, "has 4 clips"),
    ]:
        for refused in (post(**body), http.patch("/api/labels/1", json=body)):
            assert refused.status_code == 400 and cause in refused.json()["error"]
    [label] = http.get("/api/labels").json()["labels"]
    assert (label["clips"], label["best"], label["worst"]) == (clips, 3, 1)
    assert (label["left"], label["right"], label["choice"]) == (clips[1], clips[3], "right")
    assert http.get("/api/status").json()["labels"] == 1

    assert http.patch("/api/labels/1", json={"choice": "skip"}).json()["best"] is None
    assert post(pair["id"], best=1, worst=0).status_code == 201
    assert [label.answer for label in queue.database.labels()] == ["skip", "right"]


def test_a_terms_life(served, http):
    def standing(reply):
        found = reply.json()
        return [(term["formula"], term["guess"], term["fixed"]) for term in found["terms"]], len(found["unpaid_terms"])

    def fix(weight):
        return http.patch("/api/terms", json={"formula": "obs[0]**2", "fixed": weight})

    assert standing(http.get("/api/terms")) == ([], 0)
    added = http.post("/api/terms", json={"formula": "obs[0]**2", "weight": -2})
    assert (added.status_code, added.json()["pending"]) == (201, True)
    assert standing(added) == ([("observation ** 2", -2, None)], 0)
    assert added.json()["terms"][0]["words"] == "pays when observation is near 0"
    assert served[1].counts.revision == 1, "the reward's process is told"

    assert standing(fix(0.5)) == ([("observation ** 2", -2, 0.5)], 0)
    assert standing(fix(0)) == ([], 1)
    assert standing(fix(None)) == standing(added) == standing(http.get("/api/terms"))
    assert [http.delete("/api/terms", params={"formula": "obs[0]**2"}).status_code for _ in range(2)] == [200, 404]
    assert fix(1).status_code == 404 and standing(http.get("/api/terms")) == ([], 0)


def test_a_term_that_cannot_be_used_is_refused_with_the_cause(served, http):
    for body, cause in [
        ({"formula": "1 + obs[7]"}, "at character 5: there is no signal obs[7]"),
        ({"formula": " "}, "needs a formula"),
        ({"formula": "obs[0]", "weight": "1"}, "weight"),
        ({"formula": "obs[0]", "weight": 1e30}, "A weight is a number of at most"),
        ({"formula": "info.is_success"}, "does not record info.is_success"),
        ({"formula": "swing(obs[0], 1) + swing(obs[0], 2)"}, "would remember 6 numbers"),
    ]:
        reply = http.post("/api/terms", json=body)
        assert reply.status_code == 400 and cause in reply.json()["error"], body
    assert served[1].database.counts().revision == 0


def test_a_marks_life(http, served):
    mark = {"query": 1, "clip": 1, "start": 0, "end": 0.05, "good": True, "labeller": "a", "source": "model"}
    clips = http.get("/api/query?labeller=a").json()["clips"]
    statuses = [http.post("/api/marks", json=mark | {"clip": clip}).status_code for clip in (1, "right", clips[1])]
    (listed,) = http.get("/api/marks").json()["marks"]
    assert statuses == [201, 200, 200] and (listed["clip"], listed["end"], listed["source"]) == (
        clips[1],
        0.05,
        "model",
    )
    for change in (
        {"clip": 2},
        {"clip": "top"},
        {"start": -1},
        {"start": 0.06},
        {"end": 9},
        {"good": "yes"},
        {"query": None},
    ):
        assert http.post("/api/marks", json=mark | change).status_code == 400, change
    assert http.post("/api/marks", json=mark | {"query": 9}).status_code == 404
    status = http.get("/api/status").json()
    assert (status["labels"], status["marks"], http.get("/api/labels").json()["total"]) == (0, 1, 0)
    path = f"/api/marks/{listed['id']}"
    assert http.patch(f"/api/labels/{listed['id']}", json={"choice": "left"}).status_code == 404
    assert http.delete(f"/api/marks/{answer(http).json()['id']}").status_code == 404
    assert http.patch(path, json={"good": False}).json()["good"] is False
    assert http.delete(path).json()["withdrawn"] and not served[1].counts.marks


def test_notes_and_verdicts_are_checked_and_stored(http, served):
    said, yes = {"text": "é" * 2000, "labeller": "a"}, {"accepted": True, "labeller": "a", "source": "synthetic"}
    assert http.post("/api/notes", content=json.dumps(said)).status_code == 201
    for change, status in (
        ({"text": " "}, 400),
        ({"text": "x" * 2001}, 400),
        ({"query": 9}, 404),
        ({"text": "x" * 70_000}, 413),
    ):
        assert http.post("/api/notes", json=said | change).status_code == status
    assert [note["text"] for note in http.get("/api/notes").json()["notes"]] == [said["text"]]
    queue = served[1]
    queue.progress = replace(queue.progress, total_steps=100)
    assert http.post("/api/verdict", json=yes).status_code == 409  # there is nothing to finish on
    answer(http, choice="neither")
    assert http.post("/api/verdict", json=yes | {"stage": 50}).status_code == 409
    assert http.post("/api/verdict", json=yes).status_code == 201 and queue.take_requests() == [("accept", 0)]
    assert http.get("/api/status").json()["verdict"]["source"] == "synthetic"
