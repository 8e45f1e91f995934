"""The routes that store, list and change labels."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any
from urllib.parse import urlencode

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from rlhp.core.labels import Answer, BestWorst, Label, is_disputed
from rlhp.preferences import labellers
from rlhp.preferences.query_queue import QueryQueue
from rlhp.web import forms
from rlhp.web.media import clip_path
from rlhp.web.shown import Access, RunInfo


class Labels:
    def __init__(self, run: RunInfo, queue: QueryQueue, access: Access) -> None:
        self._run, self._queue, self._access = run, queue, access
        self.routes = [
            Route("/api/labels", self._list),
            Route("/api/labels", self._answer, methods=["POST"]),
            Route("/api/labels", self._set_withdrawn, methods=["PATCH"]),
            Route("/api/labels/{id}", self._correct, methods=["PATCH"]),
            Route("/api/labels/{id}", self._withdraw, methods=["DELETE"]),
            Route("/api/labellers", self._labellers),
        ]

    async def _answer(self, request: Request) -> Response:
        a = await forms.body(request, forms.NewLabel)

        def store() -> tuple[int, bool]:
            _check_clips(a.clips, self._queue.database.query(a.query).clips)
            if a.instructions_id not in (None, self._run.instructions_id):
                raise HTTPException(409, "The instructions have changed since you gave this answer.")
            return self._queue.answer(a.query, a.answer, a.labeller, a.source, a.seconds)

        label_id, is_new = await self._access.write(store)
        return JSONResponse({"id": label_id}, 201 if is_new else 200)

    async def _correct(self, request: Request) -> Response:
        label_id = forms.parameters(request, forms.LabelParameters).id
        given = await forms.body(request, forms.Correction)

        def correct() -> Label:
            self._refuse_marks([label_id])
            _check_clips(given.clips, self._queue.database.label(label_id).clips)
            return self._queue.correct(label_id, given.answer, given.labeller)

        return JSONResponse(described(await self._access.write(correct)))

    async def _withdraw(self, request: Request) -> Response:
        asked = forms.parameters(request, forms.LabelParameters)
        await run_in_threadpool(self._refuse_marks, [asked.id])
        await self._access.write(self._queue.withdraw, asked.id, asked.labeller)
        return JSONResponse({"id": asked.id})

    async def _set_withdrawn(self, request: Request) -> Response:
        asked = await forms.body(request, forms.Standing)
        await run_in_threadpool(self._refuse_marks, asked.ids)
        changed = await self._access.write(self._queue.set_withdrawn, asked.ids, asked.withdrawn, asked.labeller)
        return JSONResponse({"labels": [described(label) for label in changed]})

    def _refuse_marks(self, ids: Sequence[int]) -> None:
        for number in (number for number in ids if not self._queue.database.label(number, "all").query):
            raise HTTPException(404, f"There is no label {number}. That is a mark's number.")

    def _list(self, request: Request) -> Response:
        page = forms.parameters(request, forms.PageParameters)
        labels = [
            label for label in self._queue.database.labels(page.order, standing=page.standing) if _fits(label, page)
        ]
        if page.order == "disputed":  # a disputed tie may lie nearer to its prediction than an undisputed side does
            labels.sort(key=lambda label: not is_disputed(label.choice, label.latest_prediction))
        end, following = page.offset + page.limit, None
        if end < len(labels):
            following = f"/api/labels?{urlencode(page.model_dump(exclude_unset=True) | {'offset': end})}"
        listed = [described(label) for label in labels[page.offset : end]]
        return JSONResponse({"labels": listed, "total": len(labels), "next": following})

    def _labellers(self, request: Request) -> Response:
        database = self._queue.database
        people = labellers.describe_labellers(database.labels(), database.state(labellers.MODEL))
        names = sorted({label.labeller for label in database.labels(standing="all")})
        return JSONResponse({"labellers": [asdict(labeller) for labeller in people], "names": names})


def _check_clips(judged: list[str] | None, stored: Sequence[str]) -> None:
    """A number stands for other clips once a run's folder has been replaced by a copy."""
    if judged not in (None, [clip_path(name) for name in stored]):
        raise HTTPException(409, "The run has other clips under that number than those that you judged.")


def _fits(label: Label, page: forms.PageParameters) -> bool:
    return (
        page.id in (None, label.id)
        and page.labeller in (None, label.labeller)
        and page.choice in (None, label.choice)
        and page.disputed in (None, is_disputed(label.choice, label.latest_prediction))
        and page.changed in (None, bool(label.changes))
    )


def _as_sent(answer: Answer) -> dict[str, Any]:
    return asdict(answer) if isinstance(answer, BestWorst) else {"choice": answer}


def described(label: Label) -> dict[str, Any]:
    return {name: value for name, value in vars(label).items() if name != "answer"} | {
        "clips": [clip_path(name) for name in label.clips],
        "best": label.best,
        "worst": label.worst,
        "left": clip_path(label.left),
        "right": clip_path(label.right),
        "choice": label.choice,
        "loaded": bool(label.loaded),
        "disputed": is_disputed(label.choice, label.latest_prediction),
        "corrected_by": label.corrected_by,
        "changes": [vars(change) | {"old_answer": _as_sent(change.old_answer)} for change in label.changes],
    }
