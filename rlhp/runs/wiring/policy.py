"""Puts the policy component together. This is where the mode decides what the learner is paid."""

from dataclasses import replace
from functools import partial
from typing import Any

import cloudpickle

from rlhp.config.learners import OffPolicySettings, OnPolicySettings
from rlhp.config.modes import Mode
from rlhp.core.episodes import RecordedSegments
from rlhp.core.seeding import evaluation_seed, generator
from rlhp.policy.acting.held_actions import HeldActions
from rlhp.policy.acting.varied_behaviour import VariedBehaviour
from rlhp.policy.component import PolicyComponent, Start
from rlhp.policy.evaluation.best_policy import BestPolicy
from rlhp.policy.evaluation.episode_log import EpisodeLog
from rlhp.policy.evaluation.final import FinalEvaluation
from rlhp.policy.evaluation.gain import GainWatch
from rlhp.policy.evaluation.stages import StagePlan, StagePlayer
from rlhp.policy.learners.interface import make_learner
from rlhp.policy.memory.policy_memory import PolicyMemory
from rlhp.policy.memory.remembering import Remembering, as_learned
from rlhp.policy.pacing import Pacer
from rlhp.policy.reporting import Reporter
from rlhp.policy.rewards.sources import (
    ByReturnDeviation,
    EnsembleReward,
    RememberingReward,
    RewardSource,
    Scaled,
    Sign,
    TaskReward,
    WithTask,
)
from rlhp.policy.starts.cloning import Cloning
from rlhp.policy.starts.recorded_experience import as_transitions
from rlhp.policy.starts.start_policy import StartPolicy
from rlhp.policy.training import PolicyTraining
from rlhp.runs.job import Job
from rlhp.runs.stored.reward_function import new_ensemble
from rlhp.runs.wiring.acting import actor_pool, local_actor, scouts
from rlhp.runs.wiring.checkpoint_header import checkpoint_header
from rlhp.runtime import machine
from rlhp.runtime.logger import Logger
from rlhp.runtime.messages import Clearance, Orders, Role
from rlhp.storage.experience import ExperienceFolder
from rlhp.storage.kept_policies import KeptPolicies
from rlhp.storage.run_folder import POLICY_CHECKPOINTS
from rlhp.storage.saver import Saver
from rlhp.terms.slots import Slots

_WARM_UP_SHARE, _MOST_WARM_UP_STEPS = 0.05, 50_000


def policy_component(job: Job) -> PolicyComponent:
    spec, settings, baseline = job.spec, job.settings, job.mode is Mode.ORIGINAL_REWARDS
    acting, training, rng = settings.acting, settings.training, generator(settings.run.seed, "policy")
    threads = 1 if settings.run.lockstep else machine.cores()
    total = training.total_steps if job.mode.trains_policy else 0
    logger = Logger(Role.POLICY)
    header = checkpoint_header(POLICY_CHECKPOINTS, settings, spec.spaces())
    video = job.folder.video if training.video else None
    sees_task = baseline or settings.learner.task_reward_weight > 0
    size = job.folder.memory_room.slots or 0
    make = partial(make_learner, as_learned(spec, size), settings.learner, rng, settings.run.seed)
    learner, reward = make(), _reward(job, size)
    remembering = Remembering(learner.policy, spec, Slots(size))
    memory = PolicyMemory(remembering, reward.source.learned, settings.replay_steps, make) if size else None
    return PolicyComponent(
        actor_pool(job, rng, sees_task) if acting.has_actors else local_actor(job, rng, threads, sees_task),
        PolicyTraining(
            learner,
            reward,
            training,
            rng,
            spec.skip,
            not (settings.learner.off_policy or sees_task),
            _warm_up_steps(job),
            memory,
        ),
        Pacer(
            Clearance(total if baseline else 0, total, final=baseline),
            Orders(0, False, job.capture, may_finish=baseline),
            settings.exploration_steps,
        ),
        Reporter(
            logger, EpisodeLog(spec, acting, predicted=not baseline), training.log_interval, tells_phases=baseline
        ),
        Saver(job.folder.policy_checkpoints, settings.run, header, logger),
        ExperienceFolder(job.folder.experience, settings.replay_steps, len(spec.info_keys)),
        FinalEvaluation(
            spec,
            training.eval_episodes,
            evaluation_seed(settings.run.seed),
            acting.max_n_noops,
            job.workers,
            video,
            job.folder.config,
        ),
        _stage_player(job, logger, header),
        sends_episodes=job.watched,
        start=replace(_start(job), actor=local_actor(job, rng, threads) if acting.has_actors else None),
        hand_over=_hand_over(job, header, sees_task) if job.mode is Mode.PREFERENCES else None,
        scouts=scouts(job) if job.mode is Mode.PREFERENCES else None,
        gain=GainWatch(training.most_steps, acting.n_envs) if training.most_steps and total else None,
    )


def _hand_over(job: Job, header: dict[str, Any], sees_task: bool) -> BestPolicy:
    settings, kept = job.settings, KeptPolicies(job.folder.policy_checkpoints, header)
    options = settings.learner.gamma, settings.run.seed, settings.acting.max_n_noops, job.workers, sees_task
    return BestPolicy(job.spec, kept, *options)


def _stage_player(job: Job, logger: Logger, header: dict[str, Any]) -> StagePlayer:
    spec, settings, folder = job.spec, job.settings, job.folder.stages
    is_cut, training = settings.acting.cuts(spec.episode_steps), settings.training
    teacher, is_taught = settings.teacher, job.mode is Mode.PREFERENCES
    accepts = is_taught and teacher.is_built_in and teacher.accept_return is not None
    plan = StagePlan.of(spec, training.total_steps, training.stage_episodes, folder, is_cut or accepts, job.workers)
    seed, shows = evaluation_seed(settings.run.seed), accepts or (is_taught and teacher.is_built_in and teacher.marks)
    policies = (
        KeptPolicies(job.folder.policy_checkpoints, header, "shown")
        if accepts or (is_taught and job.has_page)
        else None
    )
    own_logger = logger if is_cut else None
    return StagePlayer(spec, settings.acting, plan, folder, seed, job.workers, own_logger, policies, shows)


def _warm_up_steps(job: Job) -> int:
    settings = job.settings
    if not settings.acting.starts_skilled:
        return 0
    steps = min(round(_WARM_UP_SHARE * settings.training.total_steps), _MOST_WARM_UP_STEPS)
    return steps + (settings.learner.warm_up_steps if isinstance(settings.learner, OffPolicySettings) else 0)


def _start(job: Job) -> Start:
    spec, settings, acting = job.spec, job.settings, job.settings.acting
    length, rng = settings.labels.segment_length, generator(settings.run.seed, "start")
    demonstrations = job.folder.recorded.read("demonstrations", spec.info_keys) if acting.demonstrations else []
    dataset = job.folder.recorded.read("dataset", spec.info_keys) if settings.labels.dataset else []
    own = job.start_policy and StartPolicy(str(acting.start_policy), cloudpickle.loads(job.start_policy), spec)
    # Stored rewards reach no learner, so one that trains on the task's has nothing to pay these steps with.
    replays = job.mode is Mode.PREFERENCES and settings.replay_steps and not settings.learner.task_reward_weight
    episodes = demonstrations + dataset if replays else []
    varied = HeldActions if spec.is_image else VariedBehaviour
    return Start(
        varied(spec, length) if acting.varied_start and not acting.starts_skilled else None,
        RecordedSegments(dataset, length, rng) if dataset else None,
        Cloning(spec, own or None, demonstrations, rng) if own or demonstrations else None,
        settings.training.total_steps,
        as_transitions(episodes, spec, acting.n_envs, max(1, settings.replay_steps // 2)) if episodes else None,
        first_step=job.plan_began,
    )


def _reward(job: Job, slots: int) -> Scaled:
    learner, baseline = job.settings.learner, job.mode is Mode.ORIGINAL_REWARDS
    source = TaskReward() if baseline else RewardSource()
    if job.mode.trains_reward:
        kind = RememberingReward if slots else EnsembleReward
        source = kind(new_ensemble(job.spec, job.settings), job.spec.hides_ends)
    if weight := job.settings.learner.task_reward_weight:
        source = WithTask(source, weight * job.settings.reward.std)
    if baseline and job.spec.is_game:
        return Sign(source)
    is_scaled = (baseline and not learner.off_policy) or (
        isinstance(learner, OnPolicySettings) and learner.scale_rewards
    )
    return ByReturnDeviation(source, learner.gamma) if is_scaled else Scaled(source)
