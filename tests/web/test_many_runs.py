"""The server of `rlhp ui`, over copies of a stored run, and the live view of runs with no person."""

import contextlib
import json
import shutil

import httpx
import pytest

from rlhp.runs.browsing.many import ManyRuns
from rlhp.storage.run_folder import RunFolder
from rlhp.web.server import Server
from rlhp.web.site import open_site
from tests.support.runs import here, summary, wait_for
from tests.support.stored import STORED
from tests.support.toys import LINE


def client_of(link):
    address, _, token = link.partition("/?token=")
    return httpx.Client(base_url=address, headers={"Authorization": f"Bearer {token}"}, timeout=120)


@pytest.fixture
def http(tmp_path):
    (tmp_path / "runs").mkdir()
    site, runs = open_site("127.0.0.1", None, None, print), ManyRuns(tmp_path / "runs")
    with contextlib.closing(runs), contextlib.closing(Server(site, runs)), client_of(site.link) as client:
        yield client


def copy(to):
    return shutil.copytree(STORED / "format_1", to, ignore=shutil.ignore_patterns("web.json"))


def listing(http):
    return {run["name"]: run for run in http.get("/api/runs").json()["runs"]}


@pytest.mark.parametrize("name", ["run.json", "summary.json", "preferences.db", "config.toml", "metrics.jsonl"])
@pytest.mark.parametrize("content", [None, b"", b'{"format_version": 1, "ste', b'{"format_version": 1}', b"\xff" * 999])
def test_a_damaged_run_is_listed_as_such_and_costs_only_itself(tmp_path, http, name, content):
    """A run can do without its log, and one with no summary was killed."""
    path = copy(tmp_path / "runs" / "hurt") / name
    copy(tmp_path / "runs" / "deep" / "whole")
    path.unlink() if content is None else path.write_bytes(content)
    found = listing(http)
    assert found.keys() == {"hurt", "deep/whole"}
    assert [found["deep/whole"][key] for key in ("status", "steps", "labels")] == ["finished", 2000, 12]
    is_killed = (name, content) == ("summary.json", None)
    status = "finished" if name == "metrics.jsonl" else "interrupted" if is_killed else "damaged"
    assert (found["hurt"]["status"], found["hurt"]["error"] is None) == (status, status == "finished")
    for route in ("status", "live", "labels"):
        reply = http.get(f"/runs/hurt/api/{route}")
        assert reply.status_code == (422 if status == "damaged" else 200)
        assert status != "damaged" or "hurt" in reply.json()["error"]


def test_a_run_with_no_summary_is_running_while_it_is_locked_and_can_then_only_be_read(tmp_path, http):
    folder = RunFolder(copy(tmp_path / "runs" / "a"))
    folder.summary.unlink()
    with folder.writing():
        assert (listing(http)["a"]["status"], listing(http)["a"]["steps"]) == ("running", 2000)
        assert http.get("/runs/a/api/status").json()["read_only"]
        assert http.delete("/runs/a/api/labels/1").status_code == 409
    assert listing(http)["a"]["status"] == "interrupted"
    assert http.delete("/runs/a/api/labels/1?labeller=North").status_code == 200
    assert listing(http)["a"]["labels"] == 11 and not folder.is_locked()


def test_no_path_leads_outside_the_folder_and_the_guards_hold(tmp_path, http):
    outside, inside = copy(tmp_path / "outside"), copy(tmp_path / "runs" / "inside")
    (tmp_path / "runs" / "link").symlink_to(outside)
    assert listing(http).keys() == {"inside"}
    for path in ("link", "%2e%2e/outside", "..%2foutside", "inside/%2e%2e/%2e%2e/outside", f"%2f{outside}"):
        assert http.get(f"/runs/{path}/api/status").status_code == 404, path
    assert http.get("/runs/inside/run.json").status_code == 404
    assert http.get("/runs/inside/episodes/first.mp4").content == (inside / "first_episode.mp4").read_bytes()
    assert http.get("/runs/inside", follow_redirects=True).url.path == "/runs/inside/"

    for path in ("/", "/api/runs", "/runs/inside/", "/runs/inside/api/labels"):
        assert http.get(path, headers={"Authorization": ""}).status_code == 401
    for path in ("resume", "audit"):
        assert http.post(f"/runs/inside/api/{path}", json={}, headers={"Origin": "null"}).status_code == 403

    (inside / "policy.mp4").unlink(missing_ok=True)
    (inside / "policy.mp4").symlink_to(outside / "run.json")
    assert http.get("/runs/inside/episodes/latest.mp4").status_code == 403
    assert "outside" in listing(http)["inside"]["error"]


def test_a_folder_that_is_not_there_is_named(tmp_path):
    assert "There is no folder" in here("ui", tmp_path / "nowhere", status=2)


@pytest.mark.slow
@pytest.mark.parametrize(
    "words", [["train_policy_with_original_rewards"], ["train", "--synthetic_prefs"]], ids=" ".join
)
def test_a_run_with_no_person_has_a_live_view_which_ui_passes_on(tmp_path, http, start, words):
    folder, endless = tmp_path / "runs" / "a", ["--test_mode", "--million_timesteps", 100, "--lockstep"]
    run = start(*words, LINE, *endless, "--ui", "web", "--log_dir", folder)
    with client_of(run.link) as own:
        run.until(lambda: own.get("/api/live").json()["curves"]["true_return"], "a curve")
        assert own.get(own.get("/api/live").json()["stages"][0]["clip"]).headers["content-type"] == "video/mp4"
    assert listing(http)["a"]["status"] == "running"
    assert http.post("/runs/a/api/control", json={"action": "pause"}).status_code == 202
    wait_for(lambda: http.get("/runs/a/api/status").json()["phase"] == "paused", "the pause")
    run.says("steps, paused")
    run.process.terminate()
    assert "warning" not in run.ends(143)
    status = json.loads(http.get("/runs/a/api/status").text)
    assert (status["state"], status["steps"]) == ("interrupted", summary(folder)["steps"])
