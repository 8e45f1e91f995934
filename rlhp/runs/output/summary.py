"""`summary.json`."""

import contextlib
import platform
from dataclasses import asdict
from importlib import metadata
from typing import Any

from rlhp.core.version import VERSION
from rlhp.runs.job import Job
from rlhp.runtime.messages import Role
from rlhp.runtime.supervisor import Outcome
from rlhp.storage.database import Database
from rlhp.storage.word_tables import Usage

_PACKAGES = ("tensorflow", "jax", "gymnasium", "ale-py", "mujoco", "numpy")


def versions() -> dict[str, str]:
    found = {"rlhp": VERSION, "python": platform.python_version()}
    for name in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):  # an extra
            found[name] = metadata.version(name)
    return found


def answer_rates(database: Database) -> dict[str, float | None]:
    """`error` is the share of left and right answers that chose the lower true return; None if no two differ."""
    labels = database.labels()
    returns = {name: float(rewards.sum()) for name, rewards in database.true_rewards().items()}
    wrong = [
        (returns[label.left] > returns[label.right]) != (label.choice == "left")
        for label in labels
        if label.choice in ("left", "right")
        and label.left in returns
        and label.right in returns
        and returns[label.left] != returns[label.right]
    ]
    answers = {"error": wrong} | {
        name: [label.choice == name for label in labels] for name in ("equal", "neither", "skip")
    }
    return {name: sum(flags) / len(flags) if flags else None for name, flags in answers.items()}


def summarise(job: Job, outcome: Outcome) -> dict[str, Any]:
    policy = outcome.statuses.get(Role.POLICY)
    labels, marks, answers, verdict, usage = 0, 0, None, None, Usage(0, 0)
    if job.folder.database.exists():
        with job.folder.open_database() as database:
            labels, answers = database.counts().labels, answer_rates(database)
            marks, verdict, usage = database.counts().marks, database.standing_verdict(), database.usage()
    evaluation = outcome.evaluation
    return {
        "env": job.settings.env.id,
        "mode": job.mode,
        "status": outcome.status,
        "error": outcome.failure.cause if outcome.failure else None,
        "seed": job.settings.run.seed,
        "steps": policy.count if policy else 0,
        "env_steps": policy.env_steps if policy else 0,
        "labels": labels,
        "marks": marks,
        "answer_rates": answers,
        "verdict": asdict(verdict) if verdict else None,
        "model": usage._asdict() if usage.requests else None,
        "seconds": round(outcome.seconds, 2),
        "steps_per_second": round(policy.rate, 1) if policy else 0.0,
        "true_return": evaluation.mean if evaluation else None,
        "metrics": evaluation.metrics if evaluation else {},
        "evaluation": asdict(evaluation) if evaluation else None,
        "backend": job.backend,
        "gpu": job.gpu,
        "profile": {profile.process: asdict(profile) for profile in outcome.profiles} or None,
        "command": job.folder.record()["command"],
        "versions": versions(),
    }
