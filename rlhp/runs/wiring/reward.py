"""Puts the reward component together."""

from rlhp.core.feedback import Feedback
from rlhp.core.seeding import generator
from rlhp.envs import scores
from rlhp.reward.component import RewardComponent
from rlhp.reward.diagnostics.stage_scores import Rescorer
from rlhp.reward.diagnostics.stall import StallMonitor
from rlhp.reward.feedback.dataset import Dataset
from rlhp.reward.feedback.kinds import demonstrations
from rlhp.reward.model.ensemble import Ensemble
from rlhp.reward.reporting import Reporter
from rlhp.reward.training.budget import BatchBudget
from rlhp.reward.training.networks import NetworkTraining
from rlhp.reward.training.terms import TermTraining
from rlhp.runs.job import Job
from rlhp.runs.setup.plugin_trials import try_in_training
from rlhp.runs.stored.reward_function import new_ensemble
from rlhp.runs.wiring.checkpoint_header import checkpoint_header
from rlhp.runs.wiring.plan import first_plan
from rlhp.runtime.logger import Logger
from rlhp.runtime.messages import Clearance, LabelNotice, Role
from rlhp.storage.run_folder import REWARD_CHECKPOINTS
from rlhp.storage.saver import Saver


def reward_component(job: Job) -> RewardComponent:
    settings, logger = job.settings, Logger(Role.REWARD)
    if settings.has_term_reward and not job.folder.memory_room.library:
        settings = settings.with_flat(no_memory=True)
    sees_task = settings.learner.task_reward_weight > 0
    dataset = Dataset(job.folder.open_database(), settings.reward.max_prefs, sees_task)
    ensemble, sample_size = new_ensemble(job.spec, settings), settings.selection.pool_sample
    # By the settings, and not by the stored plan, whose rounds take any size once a run is extended or cut short.
    plan = first_plan(settings)
    budget = BatchBudget(settings.reward, plan.round_size if plan.rounds and job.mode.asks_labels else None)
    header = checkpoint_header(REWARD_CHECKPOINTS, settings, job.spec.spaces()) | scores.record(job.spec)
    parts, horizon = (ensemble, dataset, budget, Reporter(logger)), 1 / (1 - settings.learner.gamma)
    implied = _implied(job)
    random_play = [one.right.steps for feedback in implied for one in demonstrations.likelihood(feedback, [])]
    stall = StallMonitor(dataset.first_segments() if job.plan_began else random_play)
    if settings.reward.network.plugin and isinstance(ensemble, Ensemble):
        try_in_training(ensemble)
    return RewardComponent(
        (TermTraining if settings.has_term_reward else NetworkTraining)(
            *parts, sample_size, settings.run.seed, horizon, implied
        ),
        Saver(job.folder.reward_checkpoints, settings.run, header, logger),
        Rescorer(job.folder.stages, eager=job.has_page),
        None if job.mode.asks_labels else LabelNotice(0, True, Clearance(1, 1, final=True)),
        None if sees_task or job.has_own_learner else stall,
    )


def _implied(job: Job) -> list[Feedback]:
    if not job.settings.acting.demonstrations:
        return []
    recorded, rng = job.folder.recorded, generator(job.settings.run.seed, "implied")
    shown, random = (recorded.read(kind, job.spec.info_keys) for kind in ("demonstrations", "random_play"))
    return [demonstrations.against_random_play(shown, random, job.settings.labels.segment_length, rng)]
