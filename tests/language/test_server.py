import json

import pytest

from rlhp.config.model import KEY_VARIABLE, ModelSettings
from rlhp.language import server as module
from rlhp.language.server import CapError, ModelError, Server
from rlhp.storage.database import Database
from tests.support.model_server import ModelServer

KEY = "sk-never-to-be-stored"


@pytest.fixture
def database(monkeypatch):
    monkeypatch.setattr(module, "_PAUSES", (0, 0))
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    with Database(None, create=True) as database:
        yield database


def ask(stand_in, database, text="Hello", **settings):
    return Server(ModelSettings.from_flat({"model": stand_in.url, **settings}), database).ask([text], {}, 50)


def test_a_request_is_stored_with_its_answer_and_never_sent_twice(database):
    with ModelServer(lambda body: body["messages"][0]["content"].upper()) as stand_in:
        assert [ask(stand_in, database, text) for text in ("a", "b", "a")] == ["A", "B", "A"]
    assert [body["model"] for body in stand_in.bodies] == ["tiny", "tiny"] and database.usage() == (2, 200)


def test_only_the_given_address_hears_anything_and_the_key_is_never_stored(database, monkeypatch):
    with ModelServer(lambda body: "elsewhere") as other, ModelServer(lambda body: f"Your key is {KEY}") as stand_in:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY", "OPENAI_BASE_URL"):
            monkeypatch.setenv(name, other.url)
        for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
            monkeypatch.setenv(name, "of-another-service")
        monkeypatch.delenv("NO_PROXY", raising=False), monkeypatch.delenv("no_proxy", raising=False)
        assert ask(stand_in, database) == "Your key is [key]"
        stand_in.reply = lambda body: (307, KEY.encode(), [("Location", f"{other.url}/chat/completions")])
        with pytest.raises(ModelError, match="answered 307") as error:
            ask(stand_in, database, "Again")
        monkeypatch.delenv(KEY_VARIABLE)
        stand_in.reply = lambda body: "open"
        ask(stand_in, database, "With no key")
    first, *_, last = ({name.lower(): value for name, value in headers.items()} for _, headers, _ in stand_in.seen)
    assert first["authorization"] == f"Bearer {KEY}" and "authorization" not in last
    assert not other.seen and "another-service" not in str(stand_in.seen)
    assert KEY not in str(error.value) + "".join(database._sql.iterdump())


def test_a_loading_server_is_asked_again_and_one_that_refuses_a_schema_is_asked_plainly(database):
    replies = iter([(503, b"loading"), (400, b"unknown field response_format"), "first", "second"])
    with ModelServer(lambda body: next(replies)) as stand_in:
        server = Server(ModelSettings.from_flat({"model": stand_in.url}), database)
        assert [server.ask([text], {}, 50) for text in "ab"] == ["first", "second"]
    assert ["response_format" in body for body in stand_in.bodies] == [True, True, False, False]
    assert database.usage().requests == 4


def dribble(handler):
    handler.send_response(200)
    handler.end_headers()
    while not handler.server.released.wait(0.02):
        handler.wfile.write(b" ")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((503, b"full"), "answered 503"),
        ((401, b"\x1b[2Jno"), r"answered 401: '\\x1b.*RLHP_MODEL_KEY"),
        ((200, b"<html>Sign in</html>"), "cannot be read"),
        ((200, b'{"choices": []}'), "no chat completion"),
        ((200, b'{"choices": [{"message": {"content": 7}}]}'), "no chat completion"),
        ((200, b"[" * 100_000), "cannot be read"),
        ((200, json.dumps("x" * 2_000_000).encode()), "longer than a megabyte"),
        (lambda handler: handler.connection.close(), "Cannot reach"),
        (lambda handler: handler.server.released.wait(), "no answer in 1 seconds"),
        (dribble, "no answer in 1 seconds"),
    ],
    ids=range(10),
)
def test_each_failure_is_named(database, reply, cause):
    with ModelServer(lambda body: reply) as stand_in, pytest.raises(ModelError, match=cause):
        stand_in._server.released = stand_in.released
        ask(stand_in, database, model_name="tiny", model_timeout=1 if "seconds" in cause else 60)
    assert database.usage().requests == len(stand_in.bodies)


@pytest.mark.parametrize("cap", [{"model_requests": 2}, {"model_tokens": 150}])
def test_nothing_is_sent_past_a_cap_and_stored_answers_still_serve(database, cap):
    with ModelServer(lambda body: "fine") as stand_in:
        ask(stand_in, database, "a", **cap), ask(stand_in, database, "b", **cap)
        with pytest.raises(CapError, match=f"--{next(iter(cap))}"):
            ask(stand_in, database, "c", **cap)
        assert ask(stand_in, database, "a", **cap) == "fine" and len(stand_in.bodies) == 2


def test_with_no_address_no_client_is_made(database):
    server = Server(ModelSettings(), database)
    server.__dict__["_client"] = None  # so that even a failing test sends nothing
    with pytest.raises(ModelError, match="Give --model"):
        server.ask(["Hello"], {}, 50)


def test_among_several_models_the_user_must_choose(database):
    with ModelServer(lambda body: body["model"], models=("small", "large")) as stand_in:
        with pytest.raises(ModelError, match="--model_name one of 'small, large'"):
            ask(stand_in, database)
        assert ask(stand_in, database, model_name="large") == "large"
