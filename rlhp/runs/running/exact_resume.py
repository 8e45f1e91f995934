"""Carries a lockstep run's working state from a stop to the resume that follows it."""

import json
from collections.abc import Mapping

from rlhp.config.settings import RESUME_SETTINGS
from rlhp.core.errors import StorageError
from rlhp.core.version import VERSION
from rlhp.core.working_state import take_up, working_state
from rlhp.runs.job import Job
from rlhp.runs.running.journal import resume_steps
from rlhp.runtime.component import Component
from rlhp.runtime.messages import Message, Notice, Role
from rlhp.storage.working_state import WorkingStateFile

_INEXACT = "A resume begins new episodes, so it will differ from an unbroken run."


class ExactResume:
    """A resume that changes a setting, or finds other labels or checkpoints, goes on from the checkpoints alone."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._file = WorkingStateFile(job.folder.policy_checkpoints.path / "working_state.npz")

    def _standing(self) -> str:
        job, values = self._job, self._job.settings.flat()
        settings = {
            name: values[name] for name in RESUME_SETTINGS if name not in ("debug", "profile", "camera", "chart")
        }
        steps = resume_steps(job.folder, lambda text: None)
        return json.dumps([VERSION, settings, job.capture, job.spec.info_keys, steps], default=str)

    def save(self, components: Mapping[Role, Component]) -> list[Message]:
        try:
            self._file.write({str(role): working_state(one) for role, one in components.items()}, self._standing())
        except StorageError as error:
            return [Notice(f"{error} {_INEXACT}")]
        return []

    def restore(self, components: Mapping[Role, Component]) -> list[Message]:
        try:
            states = self._file.take(self._standing()) if self._file.path.exists() else None
        except StorageError as error:
            return [Notice(f"{error} {_INEXACT}")]
        for role, component in components.items():
            take_up(component, (states or {}).get(role, {}))
        return []
