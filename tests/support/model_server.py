"""A stand-in for an OpenAI-compatible server, on this machine's loopback."""

import contextlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def terms(*formulas):
    return json.dumps(
        {"terms": [{"formula": one, "weight": 1.0, "name": f"term {i}"} for i, one in enumerate(formulas)]}
    )


def text_of(body):
    """All that a request says."""
    contents = [message["content"] for message in body["messages"]]
    return "\n".join(one if isinstance(one, str) else one[-1]["text"] for one in contents)


def has_picture(body):
    return not isinstance(body["messages"][0]["content"], str)


def is_a_query(body):
    return text_of(body).startswith("Judge")


def judge_of_line(body, sign=1):
    """Prefers the clip whose first signal has the larger mean, and is less sure of a close pair."""
    a, b = (float(re.search(r"mean (\S+),", part)[1]) for part in text_of(body).split("as signals over time:")[1:])
    better = "equal" if a == b else "A" if sign * (a - b) > 0 else "B"
    return json.dumps({"better": better, "confidence": "high" if abs(a - b) > 0.5 else "low"})


class ModelServer(contextlib.AbstractContextManager):
    """reply: from a request's body to the model's text, to (status, bytes, headers), or to a function that writes.

    seen: (path, headers, body) of each request. released: is set as it closes, for a reply that waits.
    """

    def __init__(self, reply, models=("tiny",)):
        self.reply, self.seen, self.released = reply, [], threading.Event()
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                outer.seen.append((self.path, dict(self.headers), None))
                self.send(200, json.dumps({"data": [{"id": name} for name in models]}).encode())

            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                outer.seen.append((self.path, dict(self.headers), body))
                answer = outer.reply(body)
                if isinstance(answer, str):
                    whole = {"choices": [{"message": {"content": answer}}], "usage": {"total_tokens": 100}}
                    answer = 200, json.dumps(whole).encode()
                with contextlib.suppress(OSError):
                    answer(self) if callable(answer) else self.send(*answer)

            def send(self, status, data, headers=()):
                self.send_response(status)
                for header in (("Content-Type", "application/json"), ("Content-Length", len(data)), *headers):
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *words):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def bodies(self):
        return [body for _, _, body in self.seen if body]

    def __exit__(self, *exception):
        self.released.set()
        self._server.shutdown()
        self._server.server_close()
