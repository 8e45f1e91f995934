"""Which components a mode needs, and how each is made."""

import os
from dataclasses import replace
from functools import partial

from rlhp.config.modes import Mode
from rlhp.core.errors import UsageError
from rlhp.networks import backends
from rlhp.runs.job import Job
from rlhp.runs.output.terminal import say
from rlhp.runtime import machine
from rlhp.runtime.component import Component, Maker
from rlhp.runtime.messages import Role


def makers(job: Job) -> dict[Role, Maker]:
    needed = {
        Role.POLICY: job.mode is not Mode.PRETRAIN,
        Role.PREFERENCES: job.mode.asks_labels,
        Role.REWARD: job.mode.trains_reward,
        Role.VIEWER: job.viewer,
        Role.PAGE: job.has_page and not job.mode.asks_labels,
    }
    # Only the process that serves the page may hold its socket.
    jobs = {role: job if role in (Role.PREFERENCES, Role.PAGE) else replace(job, site=None) for role in needed}
    jobs |= {role: replace(jobs[role], start_policy=None) for role in needed if role is not Role.POLICY}
    return {role: partial(make, role, jobs[role]) for role, is_needed in needed.items() if is_needed}


def _cores(role: Role, job: Job) -> int:
    """The reward's process works for only a part of the run, so the policy's does not leave it any."""
    return max(1, machine.cores() // 2) if role is Role.REWARD and job.mode is Mode.PREFERENCES else machine.cores()


def load_backend(role: Role, job: Job, cores: int | None = None) -> None:
    """Only a process's first call has any effect. cores: by default, the role's share of them."""
    if not (job.spec.is_image and (job.settings.policy_kind.onednn or job.settings.reward_kind.onednn)):
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    backends.choose(job.backend)
    xp = backends.for_training()
    if not xp.use_gpu(job.gpu is not None) and job.gpu:
        cause = f"{xp.NAME} cannot use the {job.gpu}"
        if job.settings.run.device == "gpu":
            raise UsageError(f"{cause}. {xp.GPU_ADVICE}, or give --device cpu.")
        if role is (Role.REWARD if job.mode is Mode.PRETRAIN else Role.POLICY):  # one of the learners says so
            say(f"warning: {cause}, so this run uses the CPU. {xp.GPU_ADVICE}.", error=True)
    # Small networks only lose by threads, and lockstep must repeat exactly.
    kind = job.settings.policy_kind if role is Role.POLICY else job.settings.reward_kind
    xp.use_threads((cores or _cores(role, job)) if kind.convolutional and not job.settings.run.lockstep else 1)


def make(role: Role, job: Job) -> Component:
    """Imports here, so that only the two learners ever load a back end that trains."""
    if role is Role.PREFERENCES:
        from rlhp.runs.wiring.preferences import preference_component

        return preference_component(job)
    if role is Role.PAGE:
        from rlhp.runs.wiring.web import page_component

        return page_component(job)
    if role is Role.VIEWER:
        from rlhp.video.viewer import EpisodeViewer

        return EpisodeViewer(job.spec, job.settings.window)

    if role is Role.POLICY or not job.settings.has_term_reward:
        load_backend(role, job)
    if role is Role.POLICY:
        from rlhp.runs.wiring.policy import policy_component

        return policy_component(job)
    from rlhp.runs.wiring.reward import reward_component

    return reward_component(job)
