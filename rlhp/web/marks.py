"""The routes that store, list and change marks."""

import re
from dataclasses import asdict
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from rlhp.core.feedback import Span
from rlhp.core.marks import BAD, GOOD, Mark, marked_span, reach
from rlhp.core.segments import Recording
from rlhp.preferences.query_queue import QueryQueue
from rlhp.video.episodes import EpisodeClips
from rlhp.video.renderer import MakesClips
from rlhp.web import forms
from rlhp.web.media import clip_path
from rlhp.web.shown import Access

_EPISODE, _CLIP = re.compile(r"/stages/(\d{1,12})/(\d{1,4})\.mp4"), re.compile(r"/clips/(\w+)\.mp4")


class Marks:
    """source: of the environment's description."""

    def __init__(self, queue: QueryQueue, access: Access, source: MakesClips, episodes: EpisodeClips) -> None:
        self._queue, self._access, self._source, self._episodes = queue, access, source, episodes
        self.routes = [
            Route("/api/marks", self._list),
            Route("/api/marks", self._add, methods=["POST"]),
            Route("/api/marks/{id}", self._change, methods=["PATCH"]),
            Route("/api/marks/{id}", self._withdraw, methods=["DELETE"]),
        ]

    def _shown(self, asked: forms.NewMark) -> tuple[list[Span], Recording | None]:
        """The marked clip and then those beside it, and an episode's recording."""
        database, clip = self._queue.database, asked.clip
        if asked.query is not None:
            names = database.query(asked.query).clips
            places = {key: i for i, name in enumerate(names) for key in (i, name, clip_path(name))}
            if (place := (places | ({"left": 0, "right": 1} if len(names) == 2 else {})).get(clip)) is None:
                raise HTTPException(400, f"clip: give a place from 0 to {len(names) - 1}, or one of the query's paths.")
            return [Span(database.segment(name)) for name in (names[place], *names[:place], *names[place + 1 :])], None
        if stored := _CLIP.fullmatch(str(clip)):
            return [Span(database.segment(stored[1]))], None
        if not (found := _EPISODE.fullmatch(str(clip))):
            raise HTTPException(400, "clip: with no query, give the path of a clip or of a stage's episode.")
        if not (recording := self._episodes.recording(int(found[1]), int(found[2]))):
            raise HTTPException(404, "There is no such episode.")
        return [Span(recording.segment)], recording

    async def _add(self, request: Request) -> Response:
        asked = await forms.body(request, forms.NewMark)

        def store() -> tuple[int, bool]:
            ((whole, *beside), recording), fps = self._shown(asked), self._source.spec.fps
            spans = [marked_span(whole.segment, asked.start, asked.end, fps), *beside]
            first, stop = reach(spans[0], fps)
            if not (beside or first or stop < whole.segment.steps):
                raise HTTPException(400, "Mark only a part of it. A moment is good or bad beside the rest of its clip.")
            return self._queue.mark(spans, fps, asked.good, asked.labeller, asked.source, recording)

        number, is_new = await self._access.write(store)
        return JSONResponse({"id": number}, 201 if is_new else 200)

    def _mark(self, number: int) -> Mark:
        if not (found := self._queue.database.marks("all", number)):
            raise HTTPException(404, f"There is no mark {number}.")
        return found[0]

    def _changed(self, number: int, change: forms.MarkChange) -> Response:
        with self._queue.database.transaction():
            self._mark(number)
            if change.withdrawn is False:
                self._queue.set_withdrawn([number], False, change.labeller)
            if change.good is not None:
                self._queue.correct(number, GOOD if change.good else BAD, change.labeller)  # type: ignore[arg-type]
            if change.withdrawn:
                self._queue.set_withdrawn([number], True, change.labeller)
        return JSONResponse(_described(self._mark(number)))

    async def _change(self, request: Request) -> Response:
        number = forms.parameters(request, forms.LabelParameters).id
        return await self._access.write(self._changed, number, await forms.body(request, forms.MarkChange))

    async def _withdraw(self, request: Request) -> Response:
        asked = forms.parameters(request, forms.LabelParameters)
        change = forms.MarkChange(withdrawn=True, labeller=asked.labeller)
        return await self._access.write(self._changed, asked.id, change)

    def _list(self, request: Request) -> Response:
        page = forms.parameters(request, forms.PageParameters)
        every = [one for one in self._queue.database.marks(page.standing) if page.labeller in (None, one.labeller)]
        listed = (every if page.order == "oldest" else every[::-1])[page.offset : page.offset + page.limit]
        return JSONResponse({"marks": [*map(_described, listed)], "total": len(every)})


def _described(mark: Mark) -> dict[str, Any]:
    return asdict(mark) | {"clip": clip_path(mark.clip)}
