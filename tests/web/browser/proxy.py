"""A notebook's host in small: it serves one cell's output, and passes requests on to one port of the kernel's."""

import contextlib
import http.client
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

_OF_ONE_HOP = ("connection", "host", "transfer-encoding", "content-length")


class Proxy(ThreadingHTTPServer):
    """prefix: under which the port is reached, or None. is_signed_out: it answers with a page for signing in."""

    def __init__(self, port, prefix):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port, self.prefix, self.notebook, self.is_signed_out = port, prefix, "", False
        self.origin = f"http://localhost:{self.server_port}"
        Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        proxy, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if proxy.is_signed_out or self.path == "/notebook":
            page = "Sign in" if proxy.is_signed_out else proxy.notebook
            return self._reply(200, {"Content-Type": "text/html; charset=utf-8"}, page.encode())
        if proxy.prefix is None or not self.path.startswith(f"{proxy.prefix}/"):
            return self._reply(404, {}, b"")
        # As over plain HTTP to another machine, where a browser sends no Sec-Fetch headers.
        headers = {name: value for name, value in self.headers.items() if not name.lower().startswith("sec-fetch")}
        headers = _passed_on(headers) | {"X-Forwarded-Host": self.headers["Host"]}
        with (
            contextlib.suppress(OSError),
            contextlib.closing(http.client.HTTPConnection("127.0.0.1", proxy.port)) as run,
        ):
            run.request(self.command, self.path.removeprefix(proxy.prefix), body, headers)
            reply = run.getresponse()
            self._reply(reply.status, _passed_on(reply.headers), reply.read())

    do_POST = do_PATCH = do_DELETE = do_GET

    def _reply(self, status, headers, body):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def _passed_on(headers):
    return {name: value for name, value in headers.items() if name.lower() not in _OF_ONE_HOP}
