"""Stands before every route: the token, cross-site writes, and the size of bodies."""

import hashlib
import hmac
from urllib.parse import quote, unquote

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rlhp.web.site import framed_path

RUN_HEADER = "X-Run"
MAX_BODY_BYTES = 4096
_MAX_WORDS_BYTES, _TAKE_WORDS = 1 << 16, ("/api/notes", "/api/suggestions", "/api/verdict", "/api/poses")
_MAX_FORMULA_BYTES = 1 << 18  # an edit names its term by the formula, and a loop of poses has a long one

_COOKIE_SECONDS = 30 * 24 * 3600
_POLICY = "default-src 'self'; media-src 'self' blob:; img-src 'self' data:; base-uri 'none'; form-action 'self'"
_HEADERS = {
    "Content-Security-Policy": f"{_POLICY}; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def most_bytes(request: Request) -> int:
    if request.method == "PATCH" and request.scope["path"].endswith("/api/terms"):
        return _MAX_FORMULA_BYTES
    return _MAX_WORDS_BYTES if request.scope["path"].endswith(_TAKE_WORDS) else MAX_BODY_BYTES


def too_large(request: Request) -> str:
    return f"The body is larger than the limit of {most_bytes(request)} bytes."


def refusal(status: int, cause: str) -> Response:
    return JSONResponse({"error": cause}, status)


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token
        self._framed = framed_path(token)
        # Browsers share cookies between ports, so each run needs a name of its own.
        self._cookie = f"rlhp_{hashlib.sha256(token.encode()).hexdigest()[:8]}"

    def _matches(self, offered: str) -> bool:
        return hmac.compare_digest(offered.encode(errors="replace"), self._token.encode())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        folder, inside = scope["path"][: len(self._framed)], scope["path"][len(self._framed) :]
        if (
            is_framed := hmac.compare_digest(folder.encode(errors="replace"), self._framed.encode())
            and inside[:1] == "/"
        ):
            scope = {**scope, "path": inside}
        request = Request(scope)
        in_link = self._matches(request.query_params.get("token", ""))

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if is_framed:
                    headers["Content-Security-Policy"] = _POLICY
                headers.setdefault("Cache-Control", "no-store")
                if in_link:
                    value = f"{self._cookie}={quote(self._token, safe='')}"
                    headers.append("Set-Cookie", f"{value}; Max-Age={_COOKIE_SECONDS}; Path=/; HttpOnly; SameSite=Lax")
            await send(message)

        await (self._refuse(request, in_link or is_framed) or self._app)(scope, receive, send_with_headers)

    def _refuse(self, request: Request, in_link: bool) -> Response | None:
        headers = request.headers
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        explicit = in_link or (scheme.lower() == "bearer" and self._matches(bearer.strip()))
        if not (explicit or self._matches(unquote(request.cookies.get(self._cookie, "")))):
            cause = "The token is missing or wrong. Open the link that rlhp printed."
            is_for_a_person = headers.get("accept", "").startswith("text/html")
            response = PlainTextResponse(cause, 401) if is_for_a_person else refusal(401, cause)
            response.headers["WWW-Authenticate"] = "Bearer"
            return response
        if request.method not in ("GET", "HEAD"):
            if _is_cross_site(request):
                return refusal(403, "Another site may not write here.")
            # No form can send this type, and no other site's script without our consent.
            is_json = headers.get("content-type", "").lower().startswith("application/json")
            if request.method == "POST" and not (explicit or is_json):
                return refusal(415, "The body's Content-Type must be application/json.")
        length = headers.get("content-length", "0")
        if not length.isdecimal() or len(length) > 9 or int(length) > most_bytes(request):
            return refusal(413, too_large(request))
        return None


def _is_cross_site(request: Request) -> bool:
    """Another port of this host counts as another site, though the browser sends it our cookie."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    # A proxy may put the browser's host in a header of its own, which no other site's script can set.
    hosts = request.headers.get("host"), request.headers.get("x-forwarded-host", "").partition(",")[0] or None
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] not in hosts
