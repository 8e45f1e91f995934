"""`summary.json`."""

import platform
from dataclasses import asdict
from importlib import metadata
from typing import Any

from rlhp import __version__
from rlhp.job import Job
from rlhp.messages import Role
from rlhp.runtime.supervisor import Outcome

_PACKAGES = ("tensorflow", "keras", "gymnasium", "ale-py", "numpy")


def summarise(job: Job, outcome: Outcome) -> dict[str, Any]:
    policy = outcome.statuses.get(Role.POLICY)
    labels = 0
    if job.folder.database.exists():
        with job.folder.open_database() as database:
            labels = database.counts().labels
    evaluation = outcome.evaluation
    return {
        "env": job.settings.env,
        "mode": job.mode,
        "status": outcome.status,
        "error": outcome.failure.cause if outcome.failure else None,
        "seed": job.settings.seed,
        "steps": policy.count if policy else 0,
        "labels": labels,
        "seconds": round(outcome.seconds, 2),
        "steps_per_second": round(policy.rate, 1) if policy else 0.0,
        "true_return": evaluation.mean if evaluation else None,
        "evaluation": asdict(evaluation) if evaluation else None,
        "command": job.folder.record()["command"],
        "versions": {
            "rlhp": __version__,
            "python": platform.python_version(),
            **{name: metadata.version(name) for name in _PACKAGES},
        },
    }
