"""How many labels and steps each mode plans for: when a run begins, and when it is resumed."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from rlhp.config.modes import Mode
from rlhp.config.preferences import MODEL
from rlhp.config.reward import SparseSettings
from rlhp.config.settings import Settings
from rlhp.core.errors import UsageError
from rlhp.preferences.advisor import has_untold_words
from rlhp.preferences.schedule import Plan
from rlhp.reward.feedback.label_record import LabelRecord
from rlhp.reward.model.listing import fitted_with
from rlhp.storage.database import Database
from rlhp.storage.run_folder import RunFolder
from rlhp.terms.given import GivenTerm


def labels_of(folder: RunFolder, settings: Settings, create: bool = False) -> Database:
    """A baseline has none, which an empty scratch database stands for."""
    if settings.mode is Mode.ORIGINAL_REWARDS:
        return Database(None, create=True)
    return Database(folder.database, create=True) if create else folder.open_database()


def needs_true_reward(settings: Settings, wants_labels: bool) -> bool:
    """Whether the run learns from nothing else: directly, or through a built-in teacher."""
    judges_by_it = wants_labels and settings.teacher.is_built_in
    return judges_by_it or settings.mode is Mode.ORIGINAL_REWARDS


def check_plan(settings: Settings, has_guesses: bool | None = None) -> None:
    """That there will be something to learn from, and that the counts of labels agree.

    has_guesses: the user's terms have first guesses. Until their file is read, it is taken to have some.
    """
    has_guesses = bool(settings.flat()["terms"] or settings.model.url) if has_guesses is None else has_guesses
    mode, labels, loads = settings.mode, settings.labels, settings.loading.prefs_dirs
    if mode is Mode.PRETRAIN and not loads:
        raise UsageError(f"{mode} needs labels. Give --load_prefs_dir the folder of a run that has some.")
    if mode is Mode.GATHER and labels.initial == 0 and labels.n_initial_prefs is None:
        raise UsageError(f"{mode} would ask for no label. Give --n_initial_prefs.")
    if mode is not Mode.PREFERENCES or loads:
        return
    if labels.n_prefs == 0 and not (settings.reward.load_ckpt_dir or has_guesses):
        raise UsageError(
            "With --n_prefs 0 there is nothing to learn from. Add --load_prefs_dir, --load_reward_predictor_ckpt_dir, "
            "--model with --instructions, or --terms with a file in which terms have weights."
        )
    if labels.initial > labels.n_prefs > 0:
        raise UsageError(
            f"--n_initial_prefs {labels.initial} is more than --n_prefs {labels.n_prefs}, which includes them. "
            "Raise --n_prefs."
        )


def _checks(settings: Settings) -> int:
    """The labels that are planned beyond `n_prefs`."""
    return settings.teacher.checks if settings.mode is Mode.PREFERENCES else 0


def first_plan(settings: Settings, loaded: int = 0, exploration: int = 0) -> Plan:
    """loaded: labels from other runs. exploration: steps before the first label, if a policy is to learn from them."""
    steps, exploration = settings.training.total_steps, exploration if settings.mode is Mode.PREFERENCES else 0
    labels = settings.labels.model_copy(update={"n_prefs": settings.labels.n_prefs + _checks(settings)})
    return Plan.initial(labels, settings.schedule, steps, loaded, exploration, settings.mode is Mode.GATHER)


def next_plan(
    folder: RunFolder,
    database: Database,
    before: Settings,
    settings: Settings,
    given: Collection[str],
    terms: Sequence[GivenTerm],
) -> tuple[Plan, Settings, bool] | None:
    """The plan, the settings that would have asked for its totals from the start, and whether labels are wanted.

    None if the run is finished and nothing new is asked. given: the settings that may differ from those `before`.
    terms: the user's own, from now on.
    """
    mode, counts = settings.mode, database.counts()
    steps = (progress := folder.policy_checkpoints.progress()).get("steps", 0)
    plan = first_plan(before) if mode is Mode.ORIGINAL_REWARDS else Plan.stored(database)
    if mode is Mode.ORIGINAL_REWARDS and before.training.most_steps and (gain := progress.get("gain")):
        plan = replace(plan, total_steps=gain["total"] or plan.total_steps)
    n_prefs = min(plan.n_prefs, labels_planned(folder, database)) + max(0, _checks(settings) - _checks(before))
    n_prefs = settings.labels.n_prefs + _checks(settings) if "n_prefs" in given else n_prefs
    if "n_prefs" in given and n_prefs < counts.new:
        raise UsageError(f"--n_prefs is a total, and the run has {counts.new} labels already. Give at least that.")
    wants_labels = mode.asks_labels and counts.new < n_prefs
    has_news = wants_labels or (mode.trains_reward and untrained_labels(folder, settings))
    has_news = has_news or (mode.trains_reward and tuple(terms) != fitted_with(folder.reward_checkpoints.progress()))
    has_news = has_news or (mode.trains_reward and counts.trainable and _limits(settings) != _limits(before))
    has_news = has_news or _has_words_to_send(database, settings, n_prefs)
    starts_over = bool(wants_labels and steps and database.awaits_first_label(settings.instructions))

    total = plan.total_steps
    if "million_timesteps" in given:
        total = settings.training.total_steps
        if total < min(steps, plan.total_steps):
            raise UsageError(f"--million_timesteps is a total, and the run is at {steps / 1e6:g}. Give more.")
    may_grow = wants_labels or "million_timesteps" not in given
    if mode is Mode.PREFERENCES and has_news and steps >= total and may_grow:
        total = steps + (plan.total_steps - plan.began if starts_over else plan.steps_for(n_prefs - counts.new))
    if folder.is_finished and not has_news and (steps >= total or not mode.trains_policy):
        return None

    if mode is Mode.GATHER:
        plan = plan.in_one_round(n_prefs)
    elif starts_over or (n_prefs, total) != (plan.n_prefs, plan.total_steps):
        plan = plan.replanned(n_prefs, total, counts.new, steps, settings.schedule.n_rounds)
        plan = replace(plan, began=steps) if starts_over else plan
    asked = max(0, n_prefs - _checks(settings))
    asked = asked if "n_prefs" in given or mode is Mode.GATHER else max(asked, before.labels.n_prefs)
    changes: dict[str, Any] = {mode.budget: asked} if mode.asks_labels else {}
    if "million_timesteps" in given and "max_million_timesteps" not in given:
        changes["max_million_timesteps"] = None
    if mode.trains_policy and total != before.training.total_steps:
        changes["million_timesteps"] = total / 1e6
        if (lr_zero := settings.training.lr_zero_million_timesteps) is not None:
            changes["lr_zero_million_timesteps"] = lr_zero * total / before.training.total_steps
    return plan, settings.with_flat(**changes), wants_labels


def _has_words_to_send(database: Database, settings: Settings, n_prefs: int) -> bool:
    """That alone is no reason to change an agent that was accepted."""
    model, used, verdict = settings.model, database.usage(), database.standing_verdict()
    most = model.most_requests(n_prefs * (settings.teacher.name == MODEL))
    may_ask = settings.takes_words and model.url and used.requests < most and used.tokens < model.tokens
    return bool(
        may_ask and not (verdict and verdict.accepted) and has_untold_words(database, settings.person.instructions)
    )


def _limits(settings: Settings) -> list[str]:
    network = settings.reward.network
    return network.limits if isinstance(network, SparseSettings) else []


def labels_planned(folder: RunFolder, database: Database) -> int:
    """In all, unless more are asked for. A run that has finished training wants none in place of withdrawn ones."""
    given = database.counts().new
    if folder.mode is Mode.PREFERENCES and folder.is_finished:
        return given
    return max(given, int((database.state("plan") or {}).get("n_prefs", 0)))


def untrained_labels(folder: RunFolder, settings: Settings) -> int:
    """How many differ from the newest ensemble's, in any way: an older database may have been put back."""
    limit = settings.reward.max_prefs
    with folder.open_database() as database:
        revision, labels = database.training_labels(limit)
    trained = LabelRecord.stored(folder.reward_checkpoints.newest())
    return LabelRecord.of(revision, labels, limit).changes_since(trained) if labels else 0
