"""The route of the live view: how the agent has done so far."""

import contextlib
import threading
import time
from dataclasses import asdict
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from rlhp.core.errors import UsageError
from rlhp.preferences import labellers
from rlhp.storage.database import Database
from rlhp.storage.metrics import Curves
from rlhp.storage.migrations import whole_returns
from rlhp.video.episodes import EpisodeClips
from rlhp.web.shown import RunInfo

_TRUE_RETURN = "policy/true_return_mean"
_MAX_POINTS = 300
_RECENT_LABELS = 30


class Live:
    """watched_at: when a page last asked."""

    def __init__(self, run: RunInfo, database: Database, episodes: EpisodeClips) -> None:
        self._run, self._database, self._episodes = run, database, episodes
        self._curves = Curves(run.folder.metrics, [_TRUE_RETURN])
        self._reading_curves = threading.Lock()
        self._share: tuple[object, labellers.Share] = None, labellers.Share(0, 0)
        self.watched_at: float | None = None
        self.routes = [Route("/api/live", self._live)]

    def _live(self, request: Request) -> Response:
        self.watched_at, stages = time.monotonic(), self._run.folder.stages
        kept, improvement = stages.steps(), stages.scores()
        with self._reading_curves:
            points = whole_returns(self._curves.read()[_TRUE_RETURN], kept, self._run.cuts_episodes)
        predicted = self._predicted()
        sentence = improvement.sentence_beside(predicted.hits, predicted.total)
        return JSONResponse(
            {
                "curves": {
                    "true_return": _thinned(points),
                    "predicted_return": [(stage.steps, stage.gain) for stage in improvement.stages],
                },
                "progress": asdict(improvement) | {"trend": improvement.trend, "sentence": sentence},
                "stages": [self._stage(steps) for steps in kept],
                "predicted": asdict(predicted),
                "episodes": {
                    which: {"steps": steps, "clip": f"/episodes/{which}.mp4"}
                    for which, steps in self._episodes.steps.items()
                },
            }
        )

    def _predicted(self) -> labellers.Share:
        """Pages ask every second, so all labels are read only after a change. Predictions come for the newest."""
        database = self._database
        state, (known, share) = (
            (database.counts().revision, database.labels("newest", limit=_RECENT_LABELS)),
            self._share,
        )
        if state != known:
            self._share = state, (share := labellers.predicted(database.labels()))
        return share

    def _stage(self, steps: int) -> dict[str, Any]:
        true_return = None
        with contextlib.suppress(UsageError):
            true_return = self._run.folder.stages.true_return(steps)
        return {"steps": steps, "clip": f"/stages/{steps}.mp4", "true_return": true_return}


def _thinned(points: list[tuple[int, float]]) -> list[tuple[int, float]]:
    """Evenly spaced, and always with the newest."""
    return points[:: -(len(points) // _MAX_POINTS + 1)][::-1]
