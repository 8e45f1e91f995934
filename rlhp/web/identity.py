"""A tab may outlive its run, and another run may take the address. So a request may name the run that it is for."""

from starlette.datastructures import Headers
from starlette.routing import BaseRoute, Match
from starlette.types import Receive, Scope, Send

from rlhp.web.guard import RUN_HEADER, refusal

ANOTHER_RUN = 412


def is_for_another(headers: Headers, run_id: str) -> bool:
    return headers.get(RUN_HEADER, run_id) != run_id


class OtherRuns(BaseRoute):
    """Stands first among a run's routes, and refuses every request that is meant for another run."""

    def __init__(self, run_id: str) -> None:
        self._run_id = run_id

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return Match.FULL if is_for_another(Headers(scope=scope), self._run_id) else Match.NONE, {}

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        await refusal(ANOTHER_RUN, "Another run has taken this address.")(scope, receive, send)
