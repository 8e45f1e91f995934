"""What a run's page is given, besides its query queue."""

import contextlib
import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from rlhp.config.preferences import PersonSettings
from rlhp.storage.run_folder import RunFolder

Outcome = TypeVar("Outcome")
_READ_ONLY = "Labels and terms cannot be changed here while the run is going. Stop it, or resume it with --ui web."


@dataclass(frozen=True)
class RunInfo:
    """teacher: None where a person labels. cuts_episodes: training's end early. has_terms: its reward sums terms."""

    folder: RunFolder
    id: str
    trains_policy: bool
    asks_labels: bool
    trains_reward: bool
    env: str
    fps: float
    person: PersonSettings
    teacher: str | None
    query_size: int
    task_reward_weight: float
    cuts_episodes: bool
    has_own_learner: bool
    has_terms: bool
    settings: dict[str, Any]
    asks_people: bool = True
    asks_a_model: bool = False
    can_change_view: bool = False
    can_pose: bool = False

    @property
    def instructions_id(self) -> str:
        return hashlib.sha256(self.person.instructions.encode(errors="replace")).hexdigest()[:16]


@dataclass
class Access:
    """state: of a run that is read from its folder, as `rlhp ui` lists it. writing: is held around each change."""

    read_only: bool = False
    state: str | None = None
    can_resume: bool = False
    untrained_labels: int = 0
    writing: Callable[[], AbstractContextManager[None]] = contextlib.nullcontext

    async def write(self, change: Callable[..., Outcome], *arguments: Any) -> Outcome:
        """In a worker thread, so that a slow disk stalls no other request."""

        def write() -> Outcome:
            if self.read_only:
                raise HTTPException(409, _READ_ONLY)
            with self.writing():
                return change(*arguments)

        return await run_in_threadpool(write)
