"""One run's page, and the component that serves it from beside a live run's query queue."""

import math
import time
from collections.abc import Sequence

from starlette.routing import BaseRoute

from rlhp.preferences.query_queue import QueryQueue
from rlhp.runtime.component import Component
from rlhp.runtime.messages import Episode, Message, Role, Status
from rlhp.video.episodes import EpisodeClips
from rlhp.video.renderer import MakesClips
from rlhp.web.api import Api
from rlhp.web.identity import OtherRuns
from rlhp.web.labels import Labels
from rlhp.web.live import Live
from rlhp.web.marks import Marks
from rlhp.web.media import Media
from rlhp.web.reports import Reports
from rlhp.web.server import Server, application
from rlhp.web.shown import Access, RunInfo
from rlhp.web.site import Site
from rlhp.web.terms import Terms
from rlhp.web.viewing import Viewing
from rlhp.web.words import Notes, Verdicts

# After the run has finished: time for a script to get its 410, and for an open page to fetch the result.
_LINGER_SECONDS, _LINGER_FOR_A_PAGE_SECONDS = 1.5, 15
_PAGE_OPEN_SECONDS = 90  # a tab in the background may ask only once a minute


class RunPage:
    def __init__(
        self,
        run: RunInfo,
        queue: QueryQueue,
        renderer: MakesClips,
        episodes: EpisodeClips,
        reports: Reports,
        access: Access,
    ) -> None:
        self.run, self.queue, self.episodes, self.reports = run, queue, episodes, reports
        self.api, self.live = Api(run, queue, access), Live(run, queue.database, episodes)
        parts = self.api, self.live, Labels(run, queue, access), Media(queue.database, renderer, episodes)
        terms = Terms(run, queue, access, renderer)
        self.routes: list[BaseRoute] = [OtherRuns(run.id), *(route for part in parts for route in part.routes)]
        notes, marks = Notes(run, queue, access, renderer, terms.in_use), Marks(queue, access, renderer, episodes)
        self.routes += [*notes.routes, *marks.routes, *Verdicts(run, queue, access, episodes).routes]
        self.viewing = Viewing(run, access, lambda: renderer.spec, terms)
        self.routes += [*self.viewing.routes, *terms.routes, *reports.routes(queue.database)]


class WebServer(Component):
    def __init__(self, site: Site, page: RunPage) -> None:
        self._page = page
        self._server = Server(site, application(page.routes))
        self._close_at = math.inf

    def step(self, inbox: Sequence[Message]) -> list[Message]:
        for message in inbox:
            if isinstance(message, Episode):
                self._page.episodes.add(message)
        self._server.check_alive()
        if self._page.queue.progress.phase != "finished":
            self._close_at = math.inf
        elif self._close_at == math.inf:
            now, watched_at = time.monotonic(), self._page.live.watched_at
            page_open = watched_at is not None and now - watched_at < _PAGE_OPEN_SECONDS
            self._close_at = now + (_LINGER_FOR_A_PAGE_SECONDS if page_open else _LINGER_SECONDS)
        return []

    def status(self) -> Status:
        """It is not done while someone should still get to see the result."""
        done = time.monotonic() >= self._close_at
        return Status(Role.PREFERENCES, "shows the result on the page", outside=True, done=done)

    def close(self) -> None:
        self._page.api.closing = True
        self._server.close()
        self._page.reports.close()
        self._page.viewing.close()
