"""Layers settings (defaults, preset, file, flags), and names what is wrong or would be ignored."""

import difflib
import math
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from rlhp.config.kinds import LEARNERS
from rlhp.config.modes import Group, Mode
from rlhp.config.settings import FLAT, Settings
from rlhp.core.errors import UsageError
from rlhp.core.imports import NOTHING, Supplied
from rlhp.storage.settings_file import Given

if TYPE_CHECKING:
    from rlhp.core.spec import EnvSpec

_TEACHERS_OWN = {
    "crowd_skill_gap": "crowd",
    "mistake_rate": "mistake",
    "stochastic_beta": "stochastic",
    "myopic_gamma": "myopic",
    "skip_share": "skip",
    "equal_margin": "equal",
}
_SECONDS_OF_FIRST_SEGMENTS, _LEAST_SEGMENTS = 1.5, 4
_LEAST_ROLLOUT_STEPS = 16
_ON_POLICY_ONLY = (
    *("gae_lambda", "ent_coef", "value_loss_coef", "max_grad_norm", "normalize_advantages", "scale_rewards"),
    *("input_sparsity", "initial_log_std"),
)
_NEURAL_ONLY = ("reward_hidden_sizes", "reward_bounded", "reward_game_actions")
_SPARSE_ONLY = (
    "reward_sparsity",
    "peaked_reward",
    "reward_dips",
    "reward_changes",
    "reward_change_share",
    "reward_inputs",
    "n_draws",
)


def nearest(name: str, names: Iterable[str], prefix: str = "") -> str:
    """A sentence to append to an error."""
    names = list(names)
    begun = [known for known in names if len(name) > 3 and known.startswith(name.lower())]
    near = difflib.get_close_matches(name.lower(), begun or names, n=1, cutoff=0 if begun else 0.5)
    return f"Did you mean {prefix}{near[0]}?" if near else "--help_all lists what there is."


def validate(given: Mapping[str, Given], under: Mapping[str, Any] | None = None) -> Settings:
    """The settings `given`, over those `under` them."""
    for name, setting in given.items():
        if name not in FLAT:
            raise UsageError(f"{setting.origin}: there is no setting {name!r}. {nearest(name, FLAT)}")
    try:
        return Settings.from_flat({**(under or {}), **{name: setting.value for name, setting in given.items()}})
    except ValidationError as error:
        problem = error.errors()[0]
        name = next(str(part) for part in problem["loc"][1:] if part in FLAT)
        reason = problem["msg"].replace("Input should", "it should").removeprefix("Value error, ")
        origin = given[name].origin if name in given else "The preset"
        raise UsageError(f"{origin}: {name} cannot be {str(problem['input'])[:60]!r}: {reason}.") from None


def resolve(
    given: Mapping[str, Given],
    supplied: Supplied = NOTHING,
    trial: Callable[["EnvSpec"], "EnvSpec"] | None = None,
    loaded_algo: Callable[[], str | None] = lambda: None,
) -> tuple[Settings, "EnvSpec"]:
    """trial: in place of `tried_out`. loaded_algo: finds the learner of a policy to start from."""
    first = validate(given)  # a typing slip is reported before anything slow is imported
    if supplied.own:
        return _for_own_learner(given, first, supplied.own.spec), supplied.own.spec

    from rlhp.config import presets
    from rlhp.envs import registry
    from rlhp.envs.describing import describe
    from rlhp.envs.trial import tried_out
    from rlhp.runtime.hangs import watched

    with watched(first.env.id, first.run.hang_timeout):  # this imports its module
        name = first.env.id if supplied.env else registry.full_name(first.env.id, first.env.entry_point)
    for_env = presets.for_making(name)
    given = {**given, "env_kwargs": Given(for_env.get("env_kwargs", {}) | first.env.kwargs, "--env_kwargs")}
    spec = describe(validate(given, for_env).env, supplied.env, first.run.hang_timeout)
    brings_steps = first.acting.clones or first.labels.dataset is not None  # which must keep their length
    is_free = "action_repeat" not in given and not first.run.is_published and not brings_steps
    if is_free and (repeat := presets.action_repeat(spec)) != spec.recipe.action_repeat:
        given["action_repeat"] = Given(repeat, "The preset")
        spec = describe(validate(given, for_env).env, supplied.env, first.run.hang_timeout)
    spec = (trial or tried_out)(spec)
    algo = first.learner.algo if "algo" in given else None
    if not (algo or spec.is_image) and not first.run.is_published:
        algo = _implied_algo(given, loaded_algo())
        algo = algo or ("sac" if brings_steps and presets.learner.can_replay(spec) else None)
    usual = presets.preset(spec, first.run, algo, _asked_network(given, first)) | presets.for_start(
        first.acting, first.labels
    )
    settings = validate(given, usual)
    # The preset's values give way where they would contradict what was given.
    if settings.labels.initial > settings.labels.n_prefs and not settings.loading.prefs_dirs:
        usual["n_prefs"] = settings.labels.initial + round(
            settings.labels.n_prefs * (1 - settings.labels.initial_share)
        )
    if (n_actors := settings.acting.n_actors or 0) > settings.acting.n_envs and "n_envs" not in given:
        steps = settings.acting.steps_per_update  # a rollout keeps its size, as far as it can
        shorter = max(steps * settings.acting.n_envs // n_actors, min(steps, _LEAST_ROLLOUT_STEPS))
        usual |= {"n_envs": n_actors, "steps_per_update": shorter}
    if cut := usual.get("train_episode_steps"):
        usual["train_episode_steps"] = math.ceil(cut / settings.labels.segment_length) * settings.labels.segment_length
    return fitted_to_instances(validate(given, usual), spec), spec


def _for_own_learner(given: Mapping[str, Given], first: Settings, spec: "EnvSpec") -> Settings:
    from rlhp.config import presets

    usual = presets.preset(spec, first.run, None, _asked_network(given, first))
    usual |= {"env": spec.id, "env_kwargs": spec.recipe.kwargs}
    settings = validate(given, usual)
    # With a reward or labels to start from, no step need go unpaid.
    waits = not (settings.reward.load_ckpt_dir or settings.loading.prefs_dirs)
    return validate(given, usual | presets.for_own_learner(settings.training, settings.labels, waits))


def _asked_network(given: Mapping[str, Given], first: Settings) -> str | None:
    return first.reward.network.kind if "reward_network" in given else None


def _implied_algo(given: Mapping[str, Given], loaded_algo: str | None) -> str | None:
    """SAC's policy has another shape than the others', and a flag that only they have keeps it from being picked."""
    if loaded_algo in LEARNERS and LEARNERS[loaded_algo].off_policy:
        return loaded_algo
    return "ppo" if loaded_algo or any(n in _ON_POLICY_ONLY or FLAT[n].group is Group.PPO for n in given) else None


def fitted_to_a_person(settings: Settings, spec: "EnvSpec") -> Settings:
    """A person waits for the first segments, so in a slow environment there are fewer of those."""
    affordable = int(_SECONDS_OF_FIRST_SEGMENTS / max(spec.traits.seconds * settings.labels.segment_length, 1e-6))
    return settings.with_flat(
        min_segments_to_test=min(settings.labels.min_segments_to_test, max(affordable, _LEAST_SEGMENTS))
    )


def fitted_to_instances(settings: Settings, spec: "EnvSpec") -> Settings:
    """Where there can only be few environments, each takes more steps, so that a rollout keeps its size."""
    from rlhp.envs.make import most_instances

    acting = settings.acting
    if (n_envs := most_instances(spec, acting.n_envs)) == acting.n_envs:
        return settings
    return settings.with_flat(n_envs=n_envs, steps_per_update=acting.steps_per_update * acting.n_envs // n_envs)


def ignored(
    given: Mapping[str, Given],
    mode: Mode,
    settings: Settings,
    spec: "EnvSpec",
    ui: str | None,
    has_own_learner: bool = False,
) -> list[str]:
    """A warning for each setting that was given and will have no effect.

    A file's values that equal the preset's are passed over, since a run's config.toml lists them all.
    """
    from rlhp.config.presets import for_start, preset

    network = settings.reward.network.kind
    chosen = preset(spec, settings.run, settings.learner.algo, network) | for_start(settings.acting, settings.labels)
    values, usual = settings.flat(), Settings.from_flat(chosen).flat()
    idle_groups = {
        Group.PPO: f"--algo is {settings.learner.algo}" if settings.learner.algo != "ppo" else "",
        Group.SAC: f"--algo is {settings.learner.algo}" if not settings.learner_kind.off_policy else "",
        Group.PERSON: "no person will be asked for labels" if ui is None else "",
        Group.WEB: "" if "web" in (ui, settings.web.ui) else "no page is served",
        Group.WINDOW: "no window is shown" if ui != "window" and not settings.acting.render_episodes else "",
    }
    idle_settings = {
        "max_n_noops": ""
        if spec.emulated
        else "noop_max in --env_kwargs sets it here"
        if spec.game
        else "this is not an Atari game",
        "initial_log_std": "" if spec.actions.amounts else "the actions are discrete",
        "input_sparsity": "observations have pictures" if spec.is_image else "",
        "varied_start": "observations have pictures" if spec.is_image else "",
        "reward_game_actions": "" if spec.is_game else "this is not a game",
        "reward_frames": "observations are not stacks of frames" if not spec.stack else "",
        **{
            name: f"--teacher is not {owner}"
            for name, owner in _TEACHERS_OWN.items()
            if settings.teacher.chosen != owner
        },
        **{name: "--reward_network is not sparse" for name in _SPARSE_ONLY if network != "sparse"},
        **{name: f"--algo is {settings.learner.algo}" for name in _ON_POLICY_ONLY if settings.learner_kind.off_policy},
        **{name: f"--reward_network is {network}" for name in _NEURAL_ONLY if network in ("sparse", "distances")},
        "teacher_source": "" if settings.teacher.is_users_own else "--teacher is not one of your own",
        "task_reward_weight": "that is all that this run trains on" if mode is Mode.ORIGINAL_REWARDS else "",
        "n_workers": "Atari steps in threads" if spec.emulated else "",
        "max_staleness": "" if settings.acting.has_actors else "there are no actors",
        "ray": "--n_actors is 0" if settings.acting.ray and not settings.acting.has_actors else "",
        "holdout": "--bootstrap is on" if settings.reward.bootstrap else "",
        "round_spacing": "--label_decay_million_timesteps is set"
        if settings.schedule.label_decay_million_timesteps
        else "",
        "n_candidates": "--query is uniform" if settings.selection.measure == "uniform" else "",
        "initial_share": "--n_initial_prefs is given" if settings.labels.n_initial_prefs is not None else "",
        "run_name": "--log_dir is given" if settings.run.log_dir else "",
    }
    used = [name for name in FLAT if FLAT[name].applies_to(mode)]
    warnings = []
    for name, setting in given.items():
        if not setting.origin.startswith("--") and values[name] == usual[name]:
            continue
        if name == "instructions" or (has_own_learner and name == "exploration_steps"):
            continue
        if name not in used:
            near = difflib.get_close_matches(name, used, n=1)
            hint = f" The nearest setting that it uses is {near[0]}." if near else ""
            warnings.append(f"{name} is ignored by {mode}.{hint}")
        elif name == "ui":
            warnings += [f"ui is ignored, because {idle_groups[Group.PERSON]}."] * (not ui and values[name] != "web")
        elif reason := idle_groups.get(FLAT[name].group) or idle_settings.get(name):
            warnings.append(f"{name} is ignored, because {reason}.")
    return warnings
