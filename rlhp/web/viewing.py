"""The routes that turn the camera, pick a chart's signals, and take poses."""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from rlhp.core.spec import EnvSpec
from rlhp.core.view import View, angles_in
from rlhp.envs import charts
from rlhp.storage.settings_file import read_view, write_view
from rlhp.terms.formula import Formula
from rlhp.terms.given import GivenTerm
from rlhp.terms.info import as_typed
from rlhp.terms.poses import Joint, terms_for, with_poses
from rlhp.terms.signals import Signals
from rlhp.video.stills import Stills
from rlhp.web import forms
from rlhp.web.shown import Access, RunInfo
from rlhp.web.terms import Terms

_NO_SCENE = "This environment has no MuJoCo scene."


def _posable(signals: Signals) -> dict[str, Formula]:
    """The recorded signals, by the scene's own names."""
    observed = {signals.names[one]: one for one in signals.observed if one in signals.names}
    same = {name: one for name, one in observed.items() if name not in signals.spec.scene}
    return same | {as_typed(one.value): one for one in signals.scene}


class Viewing:
    """spec: gives the environment's description, for which a stored run's page has to open the environment."""

    def __init__(self, run: RunInfo, access: Access, spec: Callable[[], EnvSpec], terms: Terms) -> None:
        self._run, self._access, self._spec, self._terms = run, access, spec, terms
        self._changing = threading.Lock()
        self.routes = [
            Route("/api/view", lambda request: JSONResponse(self._described())),
            Route("/api/view", self._change, methods=["POST"]),
            Route("/api/joints", lambda request: JSONResponse({"joints": [one._asdict() for one in self._joints()]})),
            Route("/api/pose.jpg", self._picture),
            Route("/api/poses", self._pose, methods=["POST"]),
        ]

    @cached_property
    def _stills(self) -> Stills:
        if not self._spec().has_physics:
            raise HTTPException(400, _NO_SCENE)
        return Stills(self._spec())

    def _joints(self) -> list[Joint]:
        """Those whose signals the run records."""
        known = _posable(Signals(self._spec()))
        return [joint for joint in self._stills.facts()[0] if joint.name in known]

    def _described(self) -> dict[str, Any]:
        spec = self._spec().seen_in(view := read_view(self._run.folder.config))
        angles = angles_in(view.camera) or self._stills.facts()[1] if spec.can_turn else None
        return {
            "camera": view.camera,
            "angles": angles and angles._asdict(),
            "chart": charts.shown(spec) if spec.is_charted else [],
            "signals": [] if spec.is_image else charts.Readings(spec).names,
            "has_picture": spec.has_picture,
        }

    async def _change(self, request: Request) -> Response:
        asked = await forms.body(request, forms.NewView)

        def change() -> Response:
            spec, changes = self._spec(), asked.model_dump(exclude_unset=True)
            if "camera" in changes and not spec.can_turn:
                raise HTTPException(
                    400, "The camera turns only in a MuJoCo scene whose picture the networks do not see."
                )
            known = {} if spec.is_image else charts.Readings(spec).columns
            for name in (name for name in asked.chart or () if name not in known):
                raise HTTPException(400, f"A chart cannot show {name!r:.60}. GET /api/view lists the signals.")
            with self._changing:
                camera, chart = read_view(self._run.folder.config)._replace(**changes)
                write_view(self._run.folder.config, View(camera, tuple(dict.fromkeys(chart or ())) or None))
            return JSONResponse(self._described())

        return await self._access.write(change)

    def _picture(self, request: Request) -> Response:
        asked = forms.parameters(request, forms.StillParameters)
        return Response(self._stills.jpeg(asked.camera, asked.pose), media_type="image/jpeg")

    async def _pose(self, request: Request) -> Response:
        asked, joints = await forms.body(request, forms.NewPoses), await run_in_threadpool(self._joints)
        if not joints:
            raise HTTPException(
                400, "This run records no joint that a pose could move. Start one with --scene_signals."
            )

        def posed(terms: Sequence[GivenTerm], signals: Signals) -> Sequence[GivenTerm]:
            found = terms_for(asked.poses, asked.order, asked.seconds, joints, _posable(signals))
            return with_poses(terms, found)

        return await self._terms.edited(posed, 201)

    def close(self) -> None:
        if "_stills" in vars(self):
            self._stills.close()
