"""The routes that list the reward's terms, and edit them."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from rlhp.core.errors import UsageError
from rlhp.envs.signal_ranges import every_signal
from rlhp.preferences.query_queue import QueryQueue
from rlhp.reward.model.fit import Fit
from rlhp.reward.model.listing import fit_in, fitted_with, listing
from rlhp.storage.reports import basis_of
from rlhp.storage.terms import stored_terms
from rlhp.terms.formula import FUNCTIONS, Formula
from rlhp.terms.given import GivenTerm, Weighed, checked_weight, has_guesses, with_fixed, with_terms, written
from rlhp.terms.info import check_recorded
from rlhp.terms.parsing import parse
from rlhp.terms.signals import Signals
from rlhp.video.renderer import MakesClips
from rlhp.web import forms
from rlhp.web.shown import Access, RunInfo

Edit = Callable[[Sequence[GivenTerm], Signals], Sequence[GivenTerm]]
NO_TERMS = "This run has no reward that is a sum of terms. That takes observed numbers, and --reward_network sparse."
_LAST_GUESS = "There is no label, so the reward needs a term with a weight. Add another one first."


class Terms:
    """source: of the environment's description, for which a stored run's page has to open the environment."""

    def __init__(self, run: RunInfo, queue: QueryQueue, access: Access, source: MakesClips) -> None:
        self._run, self._queue, self._access, self._source = run, queue, access, source
        self._reading = threading.Lock()
        self._read: tuple[str | None, Fit, Sequence[GivenTerm]] = None, Fit(), ()
        self.routes = [
            Route("/api/terms", lambda request: JSONResponse(self._listed())),
            Route("/api/terms", self._add, methods=["POST"]),
            Route("/api/terms", self._fix, methods=["PATCH"]),
            Route("/api/terms", self._delete, methods=["DELETE"]),
        ]

    @cached_property
    def _signals(self) -> Signals:
        return Signals(self._source.spec)

    def _newest(self) -> tuple[Fit, Sequence[GivenTerm]]:
        """The newest checkpoint's fit, and the user's terms as they were for it."""
        version = basis_of(self._run.folder, self._queue.database)[
            "trained"
        ]  # an edit takes the two locks in this order
        with self._reading:
            if version != self._read[0]:
                checkpoint = self._run.folder.reward_checkpoints.newest()
                self._read = (
                    version,
                    fit_in(checkpoint, self._signals),
                    fitted_with(checkpoint.values.get("progress") if checkpoint else None),
                )
            return self._read[1:]

    def in_use(self) -> list[Weighed]:
        return [Weighed(term.formula, term.weight, term.is_sure) for term in self._newest()[0].terms]

    def _listed(self) -> dict[str, Any]:
        if not self._run.has_terms:
            return {"terms": []}
        found = listing(*self._newest(), stored_terms(self._queue.database), self._signals.names)
        names = [signal.text(self._signals.names) for signal in every_signal(self._signals)]
        is_over = self._queue.is_closed or self._queue.progress.phase == "stored"
        return asdict(found) | {
            "signals": names,
            "functions": [*FUNCTIONS],
            "edits_count": "on_resume" if is_over else "now",
        }

    async def edited(self, edit: Edit, status: int = 200) -> Response:
        if not self._run.has_terms:
            raise HTTPException(400, NO_TERMS)

        def checked(before: Sequence[GivenTerm], signals: Signals) -> Sequence[GivenTerm]:
            try:
                after = edit(before, signals)
                self._run.folder.memory_room.check(term.formula for term in after if term.is_own)
            except UsageError as error:
                raise HTTPException(400, str(error)) from None
            is_loaded = self._run.settings.get("load_reward_predictor_ckpt_dir")
            rests_on_guesses = has_guesses(before) and not (is_loaded or self._queue.database.counts().trainable)
            is_used = self._queue.began_with_ensemble or (self._queue.has_ensemble and not self._queue.wants_labels)
            if rests_on_guesses and not has_guesses(after) and (is_used or self._newest()[0].terms):
                raise HTTPException(409, _LAST_GUESS)
            return after

        def store() -> Response:
            signals = self._signals  # before the queue's lock, since it may take seconds
            self._queue.edit_terms(lambda before: checked(before, signals))
            return JSONResponse(self._listed(), status)

        return await self._access.write(store)

    async def _add(self, request: Request) -> Response:
        entry = (await forms.body(request, forms.NewTerm)).model_dump()

        def add(terms: Sequence[GivenTerm], signals: Signals) -> Sequence[GivenTerm]:
            new = written(entry, signals.by_name, "page")
            check_recorded(new.formula, signals.spec)
            is_removed = any(term.formula == new.formula and term.fixed == 0 for term in terms)
            return with_terms(with_fixed(terms, new.formula, None) if is_removed else terms, [new])

        return await self.edited(add, 201)

    async def _fix(self, request: Request) -> Response:
        asked = await forms.body(request, forms.FixedWeight)

        def fix(terms: Sequence[GivenTerm], signals: Signals) -> Sequence[GivenTerm]:
            weight = None if asked.fixed is None else checked_weight(asked.fixed)
            formula, fit = _formula(asked.formula, terms, signals), self._newest()[0]
            known = {term.formula for term in terms} | {term.formula for term in (*fit.terms, *fit.unpaid)}
            if formula not in known:
                raise HTTPException(404, "The reward does not have that term now. Add it first.")
            return with_fixed(terms, formula, weight)

        return await self.edited(fix)

    async def _delete(self, request: Request) -> Response:
        asked = forms.parameters(request, forms.TermParameters)

        def delete(terms: Sequence[GivenTerm], signals: Signals) -> Sequence[GivenTerm]:
            formula = _formula(asked.formula, terms, signals)
            if all(term.formula != formula for term in terms):
                raise HTTPException(
                    404, "That is none of your own terms. To remove the library's, fix its weight at 0."
                )
            return [term for term in terms if term.formula != formula]

        return await self.edited(delete)


def _formula(text: str, terms: Sequence[GivenTerm], signals: Signals) -> Formula:
    """A pose's term may be longer than one that a person could write."""
    listed = (term.formula for term in terms if term.formula.text(signals.names) == text)
    return next(listed, None) or parse(text, signals.by_name)
