"""The routes for words: notes, the prompt for a chat and its answer, and the verdict on the agent."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from rlhp.core.remarks import NoteKind
from rlhp.language import proposals
from rlhp.language.prompts import for_mending
from rlhp.language.scene import Scene
from rlhp.preferences.query_queue import QueryQueue
from rlhp.preferences.words import Words
from rlhp.storage.kept_policies import KeptPolicies
from rlhp.terms.given import Weighed
from rlhp.video.episodes import EpisodeClips
from rlhp.video.renderer import MakesClips
from rlhp.web import forms
from rlhp.web.media import clip_path
from rlhp.web.shown import Access, RunInfo
from rlhp.web.terms import NO_TERMS

_MOST_EPISODES = 3
_STALE = "The agent has changed since those episodes. Watch the newest, and answer again."


class Notes:
    """source: of the environment's description. in_use: gives the reward's terms."""

    def __init__(
        self,
        run: RunInfo,
        queue: QueryQueue,
        access: Access,
        source: MakesClips,
        in_use: Callable[[], Sequence[Weighed]],
    ) -> None:
        self._run, self._queue, self._access, self._source, self._in_use = run, queue, access, source, in_use
        self.routes = [
            Route("/api/notes", self._list),
            Route("/api/notes", self._add, methods=["POST"]),
            Route("/api/prompt", self._prompt),
            Route("/api/suggestions", self._take, methods=["POST"]),
        ]

    def _list(self, request: Request) -> Response:
        notes = self._queue.database.notes()
        return JSONResponse({"notes": [asdict(note) | {"clips": [*map(clip_path, note.clips)]} for note in notes]})

    async def _add(self, request: Request) -> Response:
        note, database = await forms.body(request, forms.NewNote), self._queue.database

        def store() -> int:
            clips = () if note.query is None else database.query(note.query).clips
            return database.add_note(
                note.text, note.kind, note.labeller, note.source, clips, self._queue.progress.steps
            )

        return JSONResponse({"id": await self._access.write(store)}, 201)

    def _words(self) -> tuple[Words, Scene]:
        if not self._run.has_terms:
            raise HTTPException(400, NO_TERMS)
        words = Words(self._queue, self._source.spec, self._run.person.instructions, self._run.folder.memory_room)
        if not (scene := words.scene()):
            raise HTTPException(503, "The signals' ranges are not known until the agent has moved. Try again shortly.")
        return words, scene

    def _prompt(self, request: Request) -> Response:
        words, scene = self._words()
        if not (words.wish or self._queue.database.notes()):
            raise HTTPException(409, "Say first what you want.")
        return JSONResponse({"prompt": words.prompt(scene, self._in_use())})

    async def _take(self, request: Request) -> Response:
        pasted = await forms.body(request, forms.Suggestion)

        def take() -> Response:
            (words, scene), in_use = self._words(), self._in_use()
            terms, problems = proposals.read(pasted.text, scene, words.room, words.staying(in_use))
            mending = {"problems": problems, "send_back": for_mending(problems) if problems else None}
            if not terms:
                return JSONResponse({"error": problems[0], **mending}, 400)
            words.adopt(terms, in_use)
            names = scene.signals.names
            listed = [{"formula": one.formula.text(names), "weight": one.weight, "name": one.name} for one in terms]
            return JSONResponse({"terms": listed, **mending}, 201)

        return await self._access.write(take)


class Verdicts:
    def __init__(self, run: RunInfo, queue: QueryQueue, access: Access, episodes: EpisodeClips) -> None:
        self._run, self._queue, self._access, self._episodes = run, queue, access, episodes
        self.routes = [Route("/api/verdict", self._question), Route("/api/verdict", self._add, methods=["POST"])]

    @property
    def _is_over(self) -> bool:
        return self._queue.is_closed or self._queue.progress.phase == "stored"

    def _stage(self) -> int | None:
        """The one to judge by. Once training is over, only the last policy's will do."""
        progress, stages = self._queue.progress, self._run.folder.stages.steps()
        is_behind = progress.phase == "confirming" and stages and stages[-1] < progress.total_steps
        if not stages or not stages[-1] or is_behind or (self._is_over and not progress.result):
            return None
        return stages[-1] if self._can_be_handed_over(stages[-1]) else None

    def _can_be_handed_over(self, stage: int) -> bool:
        """A stage from before the run had a page has no policy beside it."""
        is_present = self._is_over or self._run.has_own_learner or stage >= self._queue.progress.steps
        return is_present or stage in KeptPolicies(self._run.folder.policy_checkpoints, {}, "shown")

    def _check(self, stage: int, version: str | None) -> None:
        stages = self._run.folder.stages
        is_current = stage == self._stage() if self._is_over else self._can_be_handed_over(stage)
        if not (stage in stages.steps() and is_current and version in (None, stages.version(stage))):
            raise HTTPException(409, _STALE)

    def _question(self, request: Request) -> Response:
        asked, stage = forms.parameters(request, forms.VerdictParameters), self._stage()
        if asked.watching and self._run.folder.stages.steps():
            self._queue.watched_at = time.monotonic()
        count = min(self._run.folder.stages.count(stage), _MOST_EPISODES) if stage else 0
        verdict = self._queue.database.standing_verdict()
        episodes: dict[str, Any] = {"stage": stage, "episodes": [f"/stages/{stage}/{i}.mp4" for i in range(count)]}
        episodes["stage_version"] = stage and self._run.folder.stages.version(stage)
        return JSONResponse(episodes | {"verdict": asdict(verdict) if verdict else None})

    async def _add(self, request: Request) -> Response:
        given, queue = await forms.body(request, forms.NewVerdict), self._queue
        if not self._run.trains_policy:
            raise HTTPException(409, "This run trains no agent.")

        def store() -> int:
            shown = None if given.stage is None else self._episodes.recording(given.stage, 0)
            with queue.database.transaction():
                if given.stage is not None:
                    self._check(given.stage, given.stage_version)
                if given.text:
                    clips = [queue.database.add_segment(shown)] if shown else []
                    kind: NoteKind = "note" if given.accepted else "objection"
                    queue.database.add_note(given.text, kind, given.labeller, given.source, clips, queue.progress.steps)
                return queue.give_verdict(given.accepted, given.labeller, given.source, given.stage)

        return JSONResponse({"id": await self._access.write(store)}, 201)
