"""Against `transformers serve` with small open models. What they write is mostly junk, which tests the guards."""

import contextlib
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

import rlhp
from rlhp.config.model import ModelSettings
from rlhp.language.judging import BabbleError, ModelJudge
from rlhp.language.server import Server
from rlhp.storage.database import Database
from tests.support.parts import QUICK_LINE, record, spec_of
from tests.support.runs import summary, wait_for
from tests.support.toys import LINE, Line

TEXT, VISION = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolVLM-256M-Instruct"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = tmp_path_factory.mktemp("server") / "log"
    words = "serve", "--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"
    with log.open("w") as output:
        server = subprocess.Popen(
            [Path(sys.executable).with_name("transformers"), *words], stdout=output, stderr=output
        )

    def is_up():
        assert server.poll() is None, log.read_text()
        try:
            return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False

    try:
        wait_for(is_up, "the model's server")
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


@pytest.fixture(autouse=True)
def brief_answers(monkeypatch):
    """A small model may go on until it is stopped."""
    monkeypatch.setattr("rlhp.language.proposals._ANSWER_TOKENS", 60)
    monkeypatch.setattr("rlhp.language.judging._ANSWER_TOKENS", 40)


def answers_in(database):
    return database._rows("SELECT answer, problem, tokens FROM requests")


def test_a_small_models_terms_cannot_spoil_a_run(url, tmp_path):
    model = {"model": url, "model_name": TEXT, "model_timeout": 400, "instructions": "Go to the right."}
    rlhp.train(LINE, teacher="oracle", log_dir=tmp_path, **model, **QUICK_LINE)
    with Database(tmp_path / "preferences.db") as database:
        answers = answers_in(database)
    assert answers and all(answer is not None and not problem and tokens > 400 for answer, problem, tokens in answers)
    assert summary(tmp_path)["labels"] == 40 and summary(tmp_path)["true_return"] > 20


def test_a_model_with_eyes_is_sent_the_frames_both_ways_round(url):
    spec = spec_of(LINE)

    def draw(recording):
        return Line.render(SimpleNamespace(_x=recording.segment.observations.mean()))[None].repeat(10, 0)

    settings = ModelSettings.from_flat({"model": url, "model_name": VISION, "model_timeout": 400})
    with Database(None, create=True) as database:
        judge = ModelJudge(Server(settings, database), spec, draw, at_once=1)
        with contextlib.suppress(BabbleError):
            judge.judge("Go to the right.", record(spec, 2, 10))
        answers = answers_in(database)
    assert judge.draw is draw and len(answers) == 2
    assert all(answer and not problem and tokens > 600 for answer, problem, tokens in answers)  # the text has under 500
