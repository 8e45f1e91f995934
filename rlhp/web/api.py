"""The routes that tell of a run, give out its queries, and steer it."""

import asyncio
import time
from dataclasses import asdict
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from rlhp.core.labels import NEITHERS_IN_A_ROW, Query
from rlhp.preferences.query_queue import NOTHING_TO_FINISH_ON, QueryQueue
from rlhp.preferences.words import wish_in
from rlhp.runtime.machine import quoted
from rlhp.terms.given import TERMS
from rlhp.web import forms
from rlhp.web.media import clip_path
from rlhp.web.shown import Access, RunInfo

_QUERY_WAIT_SECONDS = 3
_QUERY_POLL_SECONDS = 0.03


class Api:
    def __init__(self, run: RunInfo, queue: QueryQueue, access: Access) -> None:
        self._run, self._queue, self._access = run, queue, access
        self.closing = False  # a request still waiting when the server stops would be cut off with a 500
        self.routes = [
            Route("/api/status", self._status),
            Route("/api/settings", lambda request: JSONResponse({"settings": run.settings})),
            Route("/api/query", self._query),
            Route("/api/control", self._control, methods=["POST"]),
        ]

    def _status(self, request: Request) -> Response:
        queue, run, access = self._queue, self._run, self._access
        progress = queue.progress
        counts = queue.database.counts() if progress.phase == "stored" else queue.counts
        next_round = {"step": progress.next_round_step, "seconds": progress.next_round_seconds}
        return JSONResponse(
            {
                "phase": progress.phase,
                "state": access.state,
                "steps": progress.steps,
                "labels": counts.new,
                "n_prefs": progress.n_prefs,
                "waiting_for": progress.waiting_for,
                "total_steps": progress.total_steps,
                "loaded_labels": counts.labels - counts.new,
                "revision": counts.revision,
                "next_round": next_round if queue.between_rounds else None,
                "result": asdict(progress.result) if progress.result else None,
                "warning": progress.warning,
                "read_only": access.read_only,
                "can_finish": queue.can_finish and queue.wants_labels,
                "can_resume": access.can_resume,
                "trains_policy": run.trains_policy,
                "asks_labels": run.asks_labels,
                "trains_reward": run.trains_reward,
                "has_terms": run.has_terms,
                "teacher": run.teacher,
                "own_learner": run.has_own_learner,
                "untrained_labels": access.untrained_labels,
                "env": run.env,
                "run": readable(run.folder.path.name),
                "run_id": run.id,
                "folder": readable(quoted(str(run.folder.path))),
                "instructions_id": run.instructions_id,
                "query_size": run.query_size,
                "task_reward_weight": run.task_reward_weight,
                "fps": run.fps,
                "pause_frames": run.person.n_pause_frames,
                "asks_people": run.asks_people,
                "marks": counts.marks,
                "can_change_view": run.can_change_view,
                "can_pose": run.can_pose,
                "redrawn": queue.redrawn,
                **self._words(),
            }
        )

    def _words(self) -> dict[str, Any]:
        """wants_words: no clip lately was what is wanted, and nothing has been said since."""
        queue, run, database = self._queue, self._run, self._queue.database
        wish, verdict = wish_in(database, run.person.instructions), database.standing_verdict()
        lately = database.labels("newest", limit=NEITHERS_IN_A_ROW) if queue.is_lost else []
        is_unsaid = lately and all(note.created < lately[-1].created for note in database.notes())
        has_own = bool(database.state(TERMS)) or not run.has_terms or run.asks_a_model
        model = queue.advice._asdict() | database.usage()._asdict()
        return {
            "instructions": database.wish() or run.person.instructions,
            "wish": wish,
            "asks_wish": run.asks_people and queue.wants_labels and not (queue.counts.labels or (wish and has_own)),
            "wants_words": bool(is_unsaid and queue.wants_labels),
            "model": model if run.asks_a_model else None,
            "verdict": asdict(verdict) if verdict else None,
        }

    def _check_reach(self) -> None:
        if self._access.state == "running":
            raise HTTPException(409, "The run is going, and serves no page that can be reached from here.")

    async def _query(self, request: Request) -> Response:
        asked = forms.parameters(request, forms.QueryParameters)
        self._check_reach()
        deadline = time.monotonic() + _QUERY_WAIT_SECONDS
        while self._queue.wants_labels:
            if query := await run_in_threadpool(self._queue.next_query, asked.labeller, asked.after):
                return JSONResponse(_described(query))
            if self.closing or time.monotonic() > deadline or await request.is_disconnected():
                return Response(status_code=204)
            await asyncio.sleep(_QUERY_POLL_SECONDS)
        raise HTTPException(410, "No more labels are wanted.")

    async def _control(self, request: Request) -> Response:
        control, queue, run = await forms.body(request, forms.Control), self._queue, self._run
        self._check_reach()
        if not (run.asks_labels or (run.trains_policy and control.action in ("pause", "unpause"))):
            raise HTTPException(409, f"This run asks for no labels, and cannot {control.action}.")
        if control.action == "finish" and not queue.can_finish:
            raise HTTPException(409, NOTHING_TO_FINISH_ON)
        await run_in_threadpool(queue.request, control.action, control.count)
        return JSONResponse({"action": control.action}, 202)


def readable(name: str) -> str:
    """A file's name may hold bytes that are no text."""
    return name.encode(errors="replace").decode()


def _described(query: Query) -> dict[str, Any]:
    """A larger query has no sides, so that a client which knows only pairs cannot take it for one."""
    clips = [clip_path(name) for name in query.clips]
    return {"id": query.id, "clips": clips} | ({"left": clips[0], "right": clips[1]} if len(clips) == 2 else {})
