"""What can be known to fail before anything starts."""

import math
from typing import Literal

from rlhp.config.kinds import ENCODERS
from rlhp.config.learners import SACSettings
from rlhp.config.reward import REWARD_NETWORKS
from rlhp.config.settings import Settings
from rlhp.core.errors import UsageError, describe
from rlhp.core.spec import EnvSpec
from rlhp.runtime import cluster, machine

_BEST_DEFLATION = 100  # labelled pictures are kept deflated
_ACTOR_BYTES = 40 << 20
_WORKING_COPIES = 8  # of a batch of vectors, in a gradient step


def check_settings(settings: Settings, spec: EnvSpec) -> None:
    """Settings that are each valid, but not together."""
    networks = (
        ("policy_network", settings.policy_kind, ENCODERS),
        ("reward_network", settings.reward_kind, REWARD_NETWORKS),
    )
    for name, chosen, kinds in networks:
        if not chosen.reads(spec.is_image):
            fitting = " or ".join(key for key, kind in kinds.items() if kind.reads(spec.is_image))
            what = "images" if spec.is_image else "not images"
            raise UsageError(f"{spec.id}'s observations are {what}, so --{name} must be {fitting}.")
    _check_learner(settings, spec)
    if settings.acting.clones and settings.acting.load_policy_ckpt_dir:
        other = "--start_policy" if settings.acting.start_policy else "--demonstrations"
        raise UsageError(f"{other} and --load_policy_ckpt_dir each give the first policy. Leave one out.")
    length = settings.labels.segment_length
    limit = min(spec.max_episode_steps or math.inf, settings.acting.train_episode_steps or math.inf)
    if length > limit and settings.uses("segment_length"):
        mend = (
            "Lower it, or raise --train_episode_steps" if limit == settings.acting.train_episode_steps else "Lower it"
        )
        raise UsageError(
            f"--segment_length {length} is more than a training episode's {limit} steps, and no "
            f"clip spans a reset. {mend}."
        )


def _check_learner(settings: Settings, spec: EnvSpec) -> None:
    kind, algo = settings.learner.chosen_kind(), settings.learner.algo
    mend = "Leave out --preset pebble" if settings.run.preset == "pebble" else "Use --algo ppo"
    if spec.n_actions and not kind.discrete:
        raise UsageError(f"--algo {algo} needs continuous actions, and {spec.id} has {spec.actions.space}. {mend}.")
    if not kind.reads(spec.is_image):
        reads, has = ("numbers", "pictures") if spec.is_image else ("pictures", "none")
        raise UsageError(f"--algo {algo} reads {reads} only, and {spec.id}'s observations have {has}. {mend}.")
    if settings.exploration_steps >= settings.training.total_steps:
        raise UsageError(
            f"--exploration_steps {settings.exploration_steps} leaves none of the run's "
            f"{settings.training.total_steps:,} steps to learn in. Lower it, or raise --million_timesteps."
        )


def check_actors(settings: Settings, spec: EnvSpec) -> None:
    acting = settings.acting
    if not acting.has_actors:
        return
    if settings.run.lockstep:
        raise UsageError("--lockstep repeats a run exactly, and actors step at their own pace. Leave one of them out.")
    if (acting.n_actors or 0) > acting.n_envs:
        cause = f"{spec.id} allows" if spec.traits.instances != "many" else "--n_envs is"
        raise UsageError(f"Each actor needs an environment, and {cause} {acting.n_envs}. Lower --n_actors.")
    if acting.ray:
        try:
            cluster.reachable(acting.ray)
        except UsageError as error:
            raise UsageError(f"{error} With --ray '' the run stays on this machine.") from None


def check_memory(settings: Settings, spec: EnvSpec) -> None:
    """A lower bound on the large arrays, so that it refuses only what cannot fit."""
    observation = math.prod(spec.observation_shape) * spec.observations.dtype.itemsize
    segment = spec.segment_bytes(settings.labels.segment_length) + 500
    step, acting, labels = 2 * observation + 4 * spec.action_size, settings.acting, settings.labels
    kept = segment // _BEST_DEFLATION if spec.is_image else segment
    trained_on = min(settings.reward.max_prefs or labels.n_prefs, labels.n_prefs) * settings.uses("max_prefs")
    needs = {
        "--n_envs × --steps_per_update": acting.n_envs * acting.steps_per_update * (3 * observation + 100),
        "--n_actors": 0 if acting.ray else (acting.n_actors or 0) * _ACTOR_BYTES,
        "--replay_steps": min(settings.replay_steps, settings.training.total_steps) * step,
        "--max_segs × --segment_length": (labels.max_segs + acting.n_envs) * segment,
        "--n_prefs × --segment_length": 2 * trained_on * kept,
    }
    if isinstance(sac := settings.learner, SACSettings):
        batches = math.ceil(sac.replay_ratio * acting.n_envs * acting.steps_per_update)
        needs["--sac_batch_size × --replay_ratio × --steps_per_update"] = batches * sac.batch_size * step
    if not spec.is_image:
        needs["--reward_batch_size × --segment_length"] = 2 * settings.reward.batch_size * _WORKING_COPIES * segment
    steps = min(acting.train_episode_steps or spec.episode_steps or 0, settings.training.total_steps)
    if not spec.emulated:  # an episode's actions are kept, to replay it
        needs["--n_envs × --train_episode_steps"] = acting.n_envs * steps * 4 * math.prod(spec.actions.shape)
    needs = {flags: size for flags, size in needs.items() if settings.uses(flags.split()[0].removeprefix("--"))}
    if (total := sum(needs.values())) > machine.memory_bytes():
        raise UsageError(
            f"These settings need at least {total / 2**30:,.1f} GiB of memory, and there are "
            f"{machine.memory_bytes() / 2**30:.1f}. Lower {max(needs, key=lambda name: needs[name])}."
        )


def choose_ui(settings: Settings, wants_labels: bool) -> Literal["window", "web"] | None:
    if not (settings.asks_a_person and wants_labels):
        return None
    if settings.web.ui == "web" or (settings.web.ui == "auto" and machine.is_notebook()):
        return "web"
    problem = window_problem()
    if problem and settings.web.ui == "window":
        raise UsageError(f"{problem} Label in a browser with --ui web, or use --synthetic_prefs.")
    return "web" if problem else "window"


def window_problem() -> str | None:
    if not machine.has_display():
        return "There is no display for a window."
    try:
        from rlhp.video.window import check_display

        check_display()
    except Exception as error:  # pyglet can fail at import too, where OpenGL is missing
        return f"Cannot open a window ({describe(error)})."
    return None


def check_camera_can_change(spec: EnvSpec) -> None:
    if spec.recipe.draws:
        raise UsageError("--camera cannot change, since this run's networks see the picture.")
