"""What a run's page is given, besides its query queue."""

import contextlib
import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from rlhp.config.preferences import PersonSettings
from rlhp.storage.run_folder import RunFolder

READ_ONLY = "These labels cannot be changed here while the run is going. Stop it, or resume it with --ui web."


@dataclass(frozen=True)
class RunInfo:
    """teacher: None where a person labels. cuts_episodes: training's end early."""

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
    settings: dict[str, Any]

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
