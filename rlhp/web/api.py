"""The JSON routes."""

import asyncio
import threading
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from rlhp.config.preferences import PersonSettings
from rlhp.core.labels import Label, Query
from rlhp.preferences import labellers
from rlhp.preferences.query_queue import QueryQueue
from rlhp.storage.metrics import Curves
from rlhp.video.episodes import EpisodeClips
from rlhp.web import forms
from rlhp.web.media import clip_path

_QUERY_WAIT_SECONDS = 3
_QUERY_POLL_SECONDS = 0.03
_CURVES = {"true_return": "policy/true_return_mean", "predicted_return": "policy/predicted_return_mean"}
_MAX_POINTS = 300
_RECENT_LABELS = 30


@dataclass(frozen=True)
class RunInfo:
    """What the page shows of a run besides its queue. metrics: the file that its curves come from."""

    name: str
    env: str
    fps: float
    person: PersonSettings
    metrics: Path
    query_size: int
    task_reward_weight: float = 0.0


class Api:
    """Whatever touches the database runs in a worker thread, so that a slow disk stalls no other request."""

    def __init__(self, run: RunInfo, queue: QueryQueue, episodes: EpisodeClips, read_only: bool) -> None:
        self._run = run
        self._queue = queue
        self._episodes = episodes
        self._read_only = read_only
        self._curves = Curves(run.metrics, _CURVES.values())
        self._reading_curves = threading.Lock()
        self.closing = False  # a request still waiting when the server stops would be cut off with a 500
        self.watched_at: float | None = None  # when a page last asked for the live view
        self.routes = [
            Route("/api/status", self._status),
            Route("/api/query", self._query),
            Route("/api/labels", self._labels),
            Route("/api/labels", self._answer, methods=["POST"]),
            Route("/api/labels/{id}", self._correct, methods=["PATCH"]),
            Route("/api/labels/{id}", self._withdraw, methods=["DELETE"]),
            Route("/api/control", self._control, methods=["POST"]),
            Route("/api/live", self._live),
            Route("/api/labellers", self._labellers),
        ]

    def _describe_run(self) -> dict[str, Any]:
        queue, run = self._queue, self._run
        progress = queue.progress
        counts = queue.database.counts() if self._read_only else queue.counts
        between = queue.between_rounds
        return {
            "phase": progress.phase,
            "steps": progress.steps,
            "labels": counts.new,
            "n_prefs": progress.n_prefs,
            "waiting_for": progress.waiting_for,
            "total_steps": progress.total_steps,
            "loaded_labels": counts.labels - counts.new,
            "revision": counts.revision,
            "next_round": {"step": progress.next_round_step, "seconds": progress.next_round_seconds}
            if between
            else None,
            "result": asdict(progress.result) if progress.result else None,
            "warning": progress.warning,
            "read_only": self._read_only,
            "env": run.env,
            "run": run.name,
            "instructions": run.person.instructions,
            "query_size": run.query_size,
            "task_reward_weight": run.task_reward_weight,
            "fps": run.fps,
            "pause_frames": run.person.n_pause_frames,
        }

    def _status(self, request: Request) -> Response:
        return JSONResponse(self._describe_run())

    async def _query(self, request: Request) -> Response:
        asked = forms.parameters(request, forms.QueryParameters)
        deadline = time.monotonic() + _QUERY_WAIT_SECONDS
        while self._queue.wants_labels:
            if query := await run_in_threadpool(self._queue.next_query, asked.labeller, asked.after):
                return JSONResponse(_describe_query(query))
            if self.closing or time.monotonic() > deadline or await request.is_disconnected():
                return Response(status_code=204)
            await asyncio.sleep(_QUERY_POLL_SECONDS)
        raise HTTPException(410, "No more labels are wanted.")

    def _check_writable(self) -> None:
        if self._read_only:
            raise HTTPException(409, "These labels cannot be changed here: the run is live, or its disk is read-only.")

    async def _answer(self, request: Request) -> Response:
        a = await forms.body(request, forms.NewLabel)
        self._check_writable()
        label_id, is_new = await run_in_threadpool(
            self._queue.answer, a.query, a.answer, a.labeller, a.source, a.seconds
        )
        return JSONResponse({"id": label_id}, 201 if is_new else 200)

    async def _correct(self, request: Request) -> Response:
        label_id = forms.parameters(request, forms.LabelParameters).id
        answer = (await forms.body(request, forms.Correction)).answer
        self._check_writable()
        label = await run_in_threadpool(self._queue.correct, label_id, answer)
        is_pair = len(label.clips) == 2  # otherwise the headline pair and its predictions may have changed too
        return JSONResponse({"id": label_id, "choice": label.choice} if is_pair else _describe_label(label))

    def _withdraw(self, request: Request) -> Response:
        label_id = forms.parameters(request, forms.LabelParameters).id
        self._check_writable()
        self._queue.withdraw(label_id)
        return JSONResponse({"id": label_id})

    def _labels(self, request: Request) -> Response:
        page = forms.parameters(request, forms.PageParameters)
        labels = self._queue.database.labels(page.order, page.offset, page.limit)
        total, end = self._queue.database.counts().labels, page.offset + page.limit
        following = f"/api/labels?order={page.order}&offset={end}&limit={page.limit}" if end < total else None
        return JSONResponse({"labels": [_describe_label(label) for label in labels], "total": total, "next": following})

    async def _control(self, request: Request) -> Response:
        control = await forms.body(request, forms.Control)
        queue = self._queue
        if queue.progress.phase in ("evaluating", "finished", "stored"):
            raise HTTPException(409, "Training is over. To go on, use: rlhp resume RUN --n_prefs N")
        if control.action == "finish" and not queue.can_finish:
            raise HTTPException(409, "There is no label to finish on yet.")
        queue.request(control.action, control.count)
        return JSONResponse({"action": control.action}, 202)

    def _live(self, request: Request) -> Response:
        self.watched_at = time.monotonic()
        with self._reading_curves:
            points = self._curves.read()
            curves = {key: _thinned(points[name]) for key, name in _CURVES.items()}
        judged = [label for label in self._queue.database.labels() if label.first_prediction is not None]
        return JSONResponse(
            {
                "curves": curves,
                "predicted": asdict(labellers.predicted(judged)),
                "predicted_lately": asdict(labellers.predicted(judged[-_RECENT_LABELS:])),
                "episodes": {
                    which: {"steps": steps, "clip": f"/episodes/{which}.mp4"}
                    for which, steps in self._episodes.steps.items()
                },
            }
        )

    def _labellers(self, request: Request) -> Response:
        database = self._queue.database
        described = labellers.describe_labellers(database.labels(), database.state(labellers.MODEL))
        return JSONResponse({"labellers": [asdict(labeller) for labeller in described]})


def _describe_query(query: Query) -> dict[str, Any]:
    """A larger query has no sides, so that a client which knows only pairs cannot take it for one."""
    clips = [clip_path(name) for name in query.clips]
    return {"id": query.id, "clips": clips} | ({"left": clips[0], "right": clips[1]} if len(clips) == 2 else {})


def _describe_label(label: Label) -> dict[str, Any]:
    return {name: value for name, value in vars(label).items() if name != "answer"} | {
        "clips": [clip_path(name) for name in label.clips],
        "best": label.best,
        "worst": label.worst,
        "left": clip_path(label.left),
        "right": clip_path(label.right),
        "choice": label.choice,
        "loaded": bool(label.loaded),
    }


def _thinned(points: list[tuple[int, float]]) -> list[tuple[int, float]]:
    """Evenly spaced, and always with the newest."""
    return points[:: -(len(points) // _MAX_POINTS + 1)][::-1]
