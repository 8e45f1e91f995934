"""The one place that talks to a model's server. Each request is counted and stored, and none is sent twice."""

import base64
import hashlib
import importlib.util
import json
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from functools import cached_property
from typing import Any, TypeVar

from rlhp.config.model import KEY_VARIABLE, ModelSettings
from rlhp.core.errors import RunError, UsageError
from rlhp.storage.word_tables import WordTables

_MOST_BYTES, _LONGEST_CAUSE = 1 << 20, 200
_PAUSES = 0.5, 2.0  # seconds, before a busy server is asked again
_BUSY, _MALFORMED = (408, 429, 502, 503, 504), (400, 422)
_HEADERS = "host", "accept", "content-type", "content-length", "user-agent", "x-stainless-raw-response"
_CHARACTERS_A_TOKEN = 3
Outcome = TypeVar("Outcome")


class ModelError(RunError):
    """status: the server's, if it answered with an error."""

    def __init__(self, text: str, status: int | None = None) -> None:
        super().__init__(text)
        self.status = status

    @property
    def is_refusal(self) -> bool:
        """Whether another kind of request might be answered."""
        return self.status is not None and self.status not in (*_BUSY, 401, 403, 404)


class CapError(ModelError):
    """Nothing more will be sent."""


def check_installed() -> None:
    if importlib.util.find_spec("openai") is None:
        raise UsageError("--model needs the model extra: pip install '.[model]'")
    if not all(" " < letter <= "~" for letter in _key()):
        raise UsageError(f"{KEY_VARIABLE} holds a space, or a character that no key has.")


def _key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()


def in_background(work: Callable[..., Outcome], *arguments: Any) -> Future[Outcome]:
    """In a daemon thread. An executor's would keep the process from ending while a server is silent."""
    future: Future[Outcome] = Future()

    def run() -> None:
        try:
            future.set_result(work(*arguments))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Server:
    """Safe to call from any thread. labels: that the model is to give, which raise the cap."""

    def __init__(self, settings: ModelSettings, database: WordTables, labels: Callable[[], int] = lambda: 0) -> None:
        self._settings, self._database, self._labels = settings, database, labels
        self._is_plain = False  # it refuses a schema, or a limit on tokens
        self._naming = threading.Lock()

    def ask(self, turns: Sequence[str], schema: Mapping[str, Any], tokens: int, png: bytes | None = None) -> str:
        """turns: the user's and the model's, by turns. schema: of the answer's properties. png: goes with the first."""
        picture = png and hashlib.sha256(png).hexdigest()
        request = json.dumps({"model": self._settings.name, "turns": turns, "picture": picture})
        digest = hashlib.sha256(request.encode()).hexdigest()
        if (stored := self._database.stored_answer(digest)) is not None:
            return stored
        messages: list[dict[str, Any]] = [
            {"role": "assistant" if i % 2 else "user", "content": _storable(text)} for i, text in enumerate(turns)
        ]
        if png:
            image = {"url": f"data:image/png;base64,{base64.b64encode(png).decode()}"}
            messages[0]["content"] = [{"type": "image_url", "image_url": image}, {"type": "text", "text": turns[0]}]
        form = {"type": "object", "properties": schema, "required": [*schema], "additionalProperties": False}
        answer_format = {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": form}}
        pauses, is_plain = [*_PAUSES], self._is_plain
        while True:
            options = {} if is_plain else {"response_format": answer_format, "max_tokens": tokens}
            try:
                answer = self._counted(digest, request, {"messages": messages, **options})
            except ModelError as error:
                if error.status in _MALFORMED and not is_plain:
                    is_plain = True
                elif error.status in _BUSY and pauses:
                    time.sleep(pauses.pop(0))
                else:
                    raise
            else:
                self._is_plain |= is_plain
                return answer

    def _counted(self, digest: str, request: str, body: dict[str, Any]) -> str:
        settings, database = self._settings, self._database
        if not settings.url:  # the client has an address of its own for that case
            raise ModelError("There is no model to ask. Give --model.")
        self._check_caps()
        with self._naming:
            name = self._name
        with database.lock:
            self._check_caps()
            number = database.add_request(digest, request)
        try:
            reply = self._fetched(lambda: self._completion(model=name, **body))
            try:
                answer = _storable(reply["choices"][0]["message"]["content"] or "")
            except (LookupError, TypeError, AttributeError):
                raise ModelError(f"{settings.url} answered with no chat completion. Check --model.") from None
        except ModelError as error:
            database.end_request(number, None, str(error), 0)
            raise
        tokens = reply["usage"].get("total_tokens") if isinstance(reply.get("usage"), dict) else None
        if not (isinstance(tokens, int) and 0 < tokens < 2**31):
            tokens = (len(request) + len(answer)) // _CHARACTERS_A_TOKEN
        database.end_request(number, answer, None, tokens)
        return answer

    def _check_caps(self) -> None:
        used, most = self._database.usage(), self._settings.most_requests(self._labels())
        if used.requests >= most:
            raise CapError(f"The model is asked no more, after {used.requests:,} requests (--model_requests).")
        if used.tokens >= self._settings.tokens:
            raise CapError(f"The model is asked no more, after {used.tokens:,} tokens (--model_tokens).")

    @cached_property
    def _name(self) -> str:
        """A server that lists no models has only one, and ignores the name."""
        if self._settings.name:
            return self._settings.name
        try:
            listing = self._fetched(lambda: self._client.get("/models", cast_to=object))
            names = [str(one["id"]) for one in listing["data"]]
        except (LookupError, TypeError):
            names = []
        except ModelError as error:
            if error.status in (None, *_BUSY):
                raise
            names = []
        if names[1:]:
            listed = _storable(", ".join(names))
            raise ModelError(f"{self._settings.url} has several models. Give --model_name one of {listed!r:.300}.")
        return names[0] if names else "default"

    @cached_property
    def _client(self) -> Any:
        """It follows no proxy and no redirect, and sends nothing that the environment holds for another service."""
        import openai

        def strip(request: Any) -> None:
            for name in [name for name in request.headers if name not in _HEADERS]:
                del request.headers[name]
            request.headers.update({"authorization": f"Bearer {_key()}"} if _key() else {})

        http = openai.DefaultHttpxClient(trust_env=False, follow_redirects=False, event_hooks={"request": [strip]})
        options: dict[str, Any] = {"timeout": self._settings.timeout, "max_retries": 0, "http_client": http}
        return openai.OpenAI(base_url=self._settings.url, api_key="unused", **options)

    def _completion(self, **body: Any) -> Any:
        data, deadline = bytearray(), time.monotonic() + self._settings.timeout
        with self._client.chat.completions.with_streaming_response.create(**body) as response:
            for chunk in response.iter_bytes():
                data += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError
                if len(data) > _MOST_BYTES:
                    raise ValueError("it is longer than a megabyte")
        return json.loads(data)

    def _fetched(self, fetch: Callable[[], Any]) -> Any:
        """The client's own time limit starts again with each byte, so a server that dribbles would never reach it."""
        import openai

        url, seconds = self._settings.url, self._settings.timeout
        try:
            return in_background(fetch).result(seconds)
        except (TimeoutError, openai.APITimeoutError):
            raise ModelError(f"{url} gave no answer in {seconds:g} seconds (--model_timeout).") from None
        except openai.APIStatusError as error:
            cause, status = _storable(" ".join(error.response.text.split()))[:_LONGEST_CAUSE], error.status_code
            mend = (
                f" Check {KEY_VARIABLE}."
                if status in (401, 403)
                else " Check --model and --model_name." * (status == 404)
            )
            raise ModelError(f"{url} answered {status}: {cause!r}.{mend}", status) from None
        except openai.APIConnectionError as error:
            raise ModelError(f"Cannot reach {url}: {_storable(str(error.__cause__ or error))!r:.200}.") from None
        except Exception as error:
            raise ModelError(f"The answer of {url} cannot be read: {_storable(str(error))!r:.200}.") from None


def _storable(text: str) -> str:
    """A server may echo the key, or send half of a character. A key of a few letters is a placeholder."""
    text = text.encode(errors="replace").decode()
    return text.replace(_key(), "[key]") if len(_key()) > 5 else text
